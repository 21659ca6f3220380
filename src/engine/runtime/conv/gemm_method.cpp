// Dense and grouped convolution as an indirect GEMM, with a row for each output pixel and no im2col copy.
#include <numeric>

#include "engine/runtime/conv/lookahead.h"
#include "engine/runtime/conv/methods.h"
#include "engine/runtime/conv/weight_format.h"
#include "engine/runtime/panels.h"

namespace edgewise::runtime {
namespace {

// Where a pixel's patch lies, for one group, in rows of `width` pixels. Taps that touch are one segment.
std::vector<kernels::Segment> patch_segments(const ConvProblem& p, int64_t width, int64_t pitch) {
  std::vector<kernels::Segment> segments;
  for (int64_t y = 0; y < p.window.rows.size; ++y) {
    for (int64_t x = 0; x < p.window.columns.size; ++x) {
      const int64_t offset = (y * p.window.rows.dilation * width + x * p.window.columns.dilation) * pitch;
      if (segments.empty() || segments.back().offset + segments.back().length != offset)
        segments.push_back({offset, 0});
      segments.back().length += p.input.channels / p.groups;
    }
  }
  return segments;
}

// Panels of the best kernel, and then one last panel of the kernel that wastes the fewest columns.
template <class Input>
struct ColumnSplit {
  const kernels::GemmKernel<Input>*bulk, *last;
  int64_t bulk_panels;

  static ColumnSplit of(GemmKernels<Input> choices, int64_t columns) {
    const auto* bulk = &*std::min_element(choices.begin(), choices.end(), [](const auto& a, const auto& b) {
      return panel_cost(a) / a.nr < panel_cost(b) / b.nr;
    });
    const auto ending_in = [&](const auto& last) {
      return ColumnSplit{bulk, &last, divide_up(std::max<int64_t>(columns - last.nr, 0), bulk->nr)};
    };
    ColumnSplit best = ending_in(*bulk);
    for (const auto& last : choices) {
      // The bulk must be full panels, which fails if the last panel is narrower than the bulk's overshoot.
      const ColumnSplit split = ending_in(last);
      if (split.cost() < best.cost() && split.bulk_panels * bulk->nr < columns) best = split;
    }
    return best;
  }
  double cost() const { return bulk_panels * panel_cost(*bulk) + panel_cost(*last); }
  int64_t columns() const { return bulk_panels * bulk->nr + last->nr; }
};

template <class Input>
class GemmConv {
 public:
  using Weight = kernels::WeightOf<Input>;
  using Sum = kernels::SumOf<Input>;

  GemmConv(const ConvOf<Input>& op, const ConvProblem& p, int64_t weight_bits, GemmKernels<Input> choices,
           const kernels::Kernels& kernels, double band_scale)
      : op_(op),
        p_(p),
        stager_{kernels, input_zero(op)},
        format_(kernels, weight_bits, depth() * p.output.channels) {
    const auto split = ColumnSplit<Input>::of(choices, p.output.channels / p.groups);
    // A kernel reads whole groups of kr inputs, which at the very end of a tensor would not be there.
    const auto is_ragged = [kr = std::max(split.bulk->kr, split.last->kr)](const kernels::Segment& segment) {
      return segment.length % kr != 0;
    };
    is_staged_ = !std::is_same_v<Input, ActivationOf<Input>> || p.window.is_padded() ||
                 std::ranges::any_of(patch_segments(p, p.input.width, p.input_pitch), is_ragged);
    const int64_t width = is_staged_ ? p.padded_width() : p.input.width;
    const int64_t pitch = is_staged_ ? p.input.channels : p.input_pitch;
    band_rows_ =
        std::clamp<int64_t>(std::llround(band_scale * band_pixels()) / p.output.width, 1, p.output.height);
    // Staging leaves out the rows that a large dilation steps over.
    ConvProblem as_read = p;
    if (is_staged_)
      as_read.window.rows.dilation = std::min(p.window.rows.dilation, rows_under_a_tap(band_rows_));
    tap_spacing_ = as_read.window.rows.dilation;
    for (const auto* kernel : {split.bulk, split.last})
      panels_.emplace_back(*kernel, std::min(kernel->nr, p.output.channels / p.groups),
                           patch_segments(as_read, width, pitch));
    lay_out_strips(split.bulk_panels);
    for (int64_t y = 0; y < band_rows_; ++y) {
      for (int64_t x = 0; x < p.output.width; ++x)
        row_offsets_.push_back((y * p.window.rows.stride * width + x * p.window.columns.stride) * pitch);
    }
  }

  std::string name() const {
    return panels_[strips_[0].kind].name(arithmetic_name<Input>()) + format_.suffix();
  }
  // Each strip's initial sums, and then each strip's weights.
  int64_t packed_bytes() const { return initial_bytes() + format_.bytes(weight_count_); }
  // Partial sums, widened weights, and the staged input with slack for the last group of kr.
  int64_t scratch_bytes() const {
    const int64_t rows = (p_.window.rows.size - 1) * tap_spacing_ + rows_under_a_tap(band_rows_);
    const int64_t staged = rows * p_.padded_width() * p_.input.channels;
    return sums_bytes() + widened_bytes() + (is_staged_ ? staged * int64_t{sizeof(Input)} + kAlignment : 0);
  }

  RowWork row_work() const {
    constexpr int64_t kProductsWorthAThread = 1 << 15;
    RowWork work = p_.row_work();
    work.max_rows = band_rows_;
    work.min_rows = divide_up(band_rows_, 2);
    work.max_parts = std::min<int64_t>(
        std::ssize(strips_), divide_up(std::ssize(row_offsets_) * weight_count_, kProductsWorthAThread));
    work.prefers_parts = is_streamed();
    work.weight_bytes = packed_bytes();
    if (is_staged_ || p_.is_pointwise()) work.ring_inputs = {0};  // else rows must follow one another
    return work;
  }

  // `weights` are [outputs, inputs of a group, rows, columns]. Only float layers have a bias here.
  void pack(const Tensor& weights, const float* bias, std::byte* packed) const {
    std::vector<Weight> rows(widest() * depth());
    std::vector<Weight> panel(std::max(panels_[0].panel_elements(), panels_[1].panel_elements()));
    for (const Strip& strip : strips_) {
      convert(weights.bytes().data() + strip.channel * depth() * size_of(weights.dtype()), weights.dtype(),
              rows.data(), dtype_of<Weight>(), columns_of(strip) * depth());
      pack_strip(strip, rows.data(), bias, panel.data(), packed);
      format_.store(panel.data(), panels_[strip.kind].panel_elements(), packed + initial_bytes(),
                    strip.weights);
    }
  }

  // As pack(), without allocating, for weights that are neither converted nor narrowed.
  void pack_in_place(const Weight* weights, const float* bias, std::byte* packed) const {
    for (const Strip& strip : strips_) {
      pack_strip(strip, weights + strip.channel * depth(), bias,
                 reinterpret_cast<Weight*>(packed + initial_bytes()) + strip.weights, packed);
    }
  }

  void run(const Band& band, const std::byte* packed) const {
    const int64_t top = p_.window.rows.start(band.first % p_.output.height);
    auto* staged = reinterpret_cast<Input*>(band.scratch + sums_bytes() + widened_bytes());
    if (is_staged_) stage(band, top, staged);
    const Input* input = is_staged_ ? staged : p_.input_row<Input>(band, top);
    Lookahead ahead;
    if (!is_streamed())
      ahead = {p_, band, ConvOf<Input>::kResidual, sizeof(ActivationOf<Input>), output_size()};
    for (size_t i = first_strip(band.part, band.parts), end = first_strip(band.part + 1, band.parts); i < end;
         ++i)
      run_strip(strips_[i], band, input, packed, ahead);
  }

 private:
  // Some output channels of one group: a panel's worth, unless the group has fewer.
  struct Strip {
    size_t kind;  // of panels_
    int64_t input, channel;
    int64_t initial, weights;  // offsets in the packed arrays
    bool overlaps;             // the previous strip, to be full: faster than a masked store
  };

  int64_t depth() const { return p_.window.area() * p_.input.channels / p_.groups; }
  int64_t output_size() const {
    if constexpr (std::is_integral_v<Input>) return size_of(op_.output);
    return sizeof(float);
  }
  int64_t widest() const { return std::max(panels_[0].width(), panels_[1].width()); }
  int64_t columns_of(const Strip& strip) const { return panels_[strip.kind].columns_of(0); }
  int64_t initial_bytes() const { return round_up(initial_count_ * sizeof(Sum), kAlignment); }
  int64_t sums_bytes() const {
    return round_up(std::ssize(row_offsets_) * widest() * sizeof(Sum), kAlignment);
  }
  int64_t widened_bytes() const {
    return format_.is_narrow() ? round_up(Panels<Input>::kBlockDepth * widest() * sizeof(Weight), kAlignment)
                               : 0;
  }
  bool is_streamed() const { return format_.bytes(depth() * p_.output.channels) > (320 << 10); }
  int64_t rows_under_a_tap(int64_t output_rows) const {
    return (output_rows - 1) * p_.window.rows.stride + 1;
  }

  void stage(const Band& band, int64_t top, Input* staged) const {
    const auto padding = static_cast<Input>(std::is_same_v<Input, uint8_t> ? stager_.zero_point : 0);
    const ops::WindowAxis& rows = p_.window.rows;
    if (tap_spacing_ == rows.dilation)
      return p_.stage<ActivationOf<Input>>(band, top, p_.rows_under(band.count), staged, padding, stager_);
    for (int64_t tap = 0; tap < rows.size; ++tap) {
      p_.stage<ActivationOf<Input>>(band, top + tap * rows.dilation, rows_under_a_tap(band.count),
                                    staged + tap * tap_spacing_ * p_.padded_width() * p_.input.channels,
                                    padding, stager_);
    }
  }

  // Each band reads all the weights once. Small weights stay in cache, and then small bands keep their input
  // and output there too. Large weights come from memory, and need many pixels to amortize the load.
  int64_t band_pixels() const {
    const int64_t input_bytes =
        p_.input.channels * sizeof(Input) * p_.window.rows.stride * p_.window.columns.stride;
    if (is_streamed()) return std::clamp<int64_t>((320 << 10) / input_bytes, 112, 256);
    return std::clamp<int64_t>((48 << 10) / (input_bytes + p_.output.channels * sizeof(ActivationOf<Input>)),
                               112, 448);
  }

  void lay_out_strips(int64_t bulk_panels) {
    const int64_t outputs = p_.output.channels / p_.groups;
    for (int64_t group = 0; group < p_.groups; ++group) {
      for (int64_t panel = 0; panel <= bulk_panels; ++panel) {
        const size_t kind = panel == bulk_panels;
        const int64_t wanted = panel * panels_[0].width(),
                      first = std::min(wanted, outputs - panels_[kind].columns_of(0));
        strips_.push_back({kind, group * (p_.input.channels / p_.groups), group * outputs + first,
                           initial_count_, weight_count_, first < wanted});
        initial_count_ += panels_[kind].width();
        weight_count_ += panels_[kind].panel_elements();
      }
    }
  }

  // Strips that overlap go to one thread.
  size_t first_strip(int64_t part, int64_t parts) const {
    const size_t first = strips_.size() * part / parts;
    return first + (first < strips_.size() && strips_[first].overlaps);
  }

  void pack_strip(const Strip& strip, const Weight* rows, const float* bias, Weight* panel,
                  std::byte* packed) const {
    const Panels<Input>& panels = panels_[strip.kind];
    const int64_t area = p_.window.area(), inputs = p_.input.channels / p_.groups;
    panels.pack(
        0, [=](int64_t k) { return area == 1 ? rows + k : rows + k % inputs * area + k / inputs; }, depth(),
        panel);
    Sum* initial = reinterpret_cast<Sum*>(packed) + strip.initial;
    std::fill_n(initial, panels.width(), 0);
    for (int64_t column = 0; column < columns_of(strip); ++column, rows += depth()) {
      if constexpr (std::is_same_v<Input, uint8_t>) {
        const int64_t sum = std::accumulate(rows, rows + depth(), int64_t{0});
        initial[column] = static_cast<int32_t>(sum * (panels.kernel().input_offset - stager_.zero_point));
      } else if constexpr (!std::is_integral_v<Input>) {
        initial[column] = bias[strip.channel + column];
      }
    }
  }

  void run_strip(const Strip& strip, const Band& band, const Input* input, const std::byte* packed,
                 Lookahead& ahead) const {
    const Panels<Input>& panels = panels_[strip.kind];
    const int64_t pixel = band.first * p_.output.width, pixels = band.count * p_.output.width;
    auto* sums = reinterpret_cast<Sum*>(band.scratch);
    kernels::GemmArguments<Input> g{.input = input + strip.input,
                                    .row_offsets = row_offsets_.data(),
                                    .rows = pixels,
                                    .initial = reinterpret_cast<const Sum*>(packed) + strip.initial,
                                    .output = sums,
                                    .output_stride = panels.width(),
                                    .columns = panels.width()};
    const auto multiply = [&, weights = packed + initial_bytes()] {
      panels.multiply(g, sums, [&](int64_t first, int64_t count, auto& block) {
        block.weights = format_.fetch(weights, strip.weights + first, count,
                                      reinterpret_cast<Weight*>(band.scratch + sums_bytes()));
        block.upcoming = weights + format_.bytes(strip.weights + first + count);
        block.upcoming_bytes = format_.bytes(count);
        // A cache line for each step of each tile.
        const auto& kernel = panels.kernel();
        const auto rows = ahead.take(kAlignment * count * pixels / (kernel.mr * kernel.nr * kernel.kr));
        if (!rows.empty()) block.upcoming = rows.data(), block.upcoming_bytes = std::ssize(rows);
      });
    };
    if constexpr (std::is_integral_v<Input>) {
      if (op_.output != DType::kInt32) {
        const auto output = requantization(op_, p_, band, sums, panels.width(), pixel, pixels, strip.channel,
                                           columns_of(strip));
        if (panels.kernel().requantizes && output.is_plain() && output.columns == panels.width())
          g.requantization = &output;
        multiply();
        if (!g.requantization) stager_.kernels.requantize_i32(output);
        return;
      }
    } else {
      g.residual = band.input<float>(ops::Conv::kResidual, pixel * p_.residual_pitch + strip.channel);
      g.residual_stride = p_.residual_pitch;
      g.clamp = op_.clamp;
    }
    g.output = band.output<Sum>(pixel * p_.output_pitch + strip.channel);
    g.output_stride = p_.output_pitch;
    g.columns = columns_of(strip);
    multiply();
  }

  ConvOf<Input> op_;
  ConvProblem p_;
  Stager stager_;
  WeightFormat<Weight> format_;
  bool is_staged_;
  std::vector<Panels<Input>> panels_;  // the bulk's, and the last panel's
  std::vector<Strip> strips_;
  int64_t initial_count_ = 0, weight_count_ = 0, band_rows_;
  int64_t tap_spacing_;  // in rows of the input as the kernel reads it
  std::vector<int64_t> row_offsets_;
};

template <class Input>
Routine with_constant_weights(std::shared_ptr<const GemmConv<Input>> conv, const Tensor& weights,
                              const StepContext& step) {
  const Tensor packed = step.store.packed(conv->packed_bytes(), [&](std::byte* to) {
    conv->pack(weights,
               std::is_integral_v<Input> ? nullptr : step.constants[ops::Conv::kBias]->values<float>().data(),
               to);
  });
  RowWork work = conv->row_work();
  work.run = [conv, packed, data = packed.bytes().data()](const Band& band) { conv->run(band, data); };
  Routine routine = Routine::of_rows(step.kernel_name(conv->name()), std::move(work), conv->scratch_bytes());
  routine.packed_inputs = {ops::Conv::kWeights};
  return routine;
}

// If the weights or the bias are not constant, each run packs them.
Routine packing_in_each_run(const std::shared_ptr<const GemmConv<float>>& conv, const Tensor* weights,
                            const StepContext& step) {
  RowWork work = conv->row_work();
  work.run = [conv](const Band& band) { conv->run(band, band.workspace); };
  const auto run = [conv, work,
                    known = weights ? step.store.borrowed(*weights).converted(DType::kFloat32)
                                    : Tensor()](const Call& call) {
    conv->pack_in_place(
        known.elements() > 0 ? known.values<float>().data() : call.input<float>(ops::Conv::kWeights),
        call.input<float>(ops::Conv::kBias), call.workspace);
    run_in_bands(work, call);
  };
  return {step.kernel_name(conv->name()), run, conv->scratch_bytes(), conv->packed_bytes()};
}

}  // namespace

template <class Input>
ConvMethod gemm_method(const ConvOf<Input>& op, const ConvProblem& p, const ConvWeights& weights,
                       std::span<const kernels::GemmKernel<Input>> gemm, const StepContext& step) {
  gemm = kernels_for_rows(gemm, p.pixels(), p.output.channels / p.groups);
  const auto split = ColumnSplit<Input>::of(gemm, p.output.channels / p.groups);
  int64_t depth = 0;
  for (const kernels::Segment& segment : patch_segments(p, p.padded_width(), p.input.channels))
    depth += round_up(segment.length, split.bulk->kr);
  const double cost = static_cast<double>(depth) * split.columns() * p.groups *
                      cost_of_weight(step, p.pixels() / split.bulk->speed, weights.bits / 8.0);
  return {cost, [&, gemm](double band_scale) {
            const auto make = [&](int64_t bits) {
              return std::make_shared<const GemmConv<Input>>(op, p, bits, gemm, step.kernels, band_scale);
            };
            if constexpr (std::is_same_v<Input, float>) {
              if (!weights.values || !step.constants[ops::Conv::kBias])
                return packing_in_each_run(make(32), weights.values, step);
            }
            return with_constant_weights(make(weights.bits), *weights.values, step);
          }};
}

template ConvMethod gemm_method(const ops::Conv&, const ConvProblem&, const ConvWeights&, GemmKernels<float>,
                                const StepContext&);
template ConvMethod gemm_method(const ops::Conv&, const ConvProblem&, const ConvWeights&, GemmKernels<Half>,
                                const StepContext&);
template ConvMethod gemm_method(const ops::QuantizedConv&, const ConvProblem&, const ConvWeights&,
                                GemmKernels<int16_t>, const StepContext&);
template ConvMethod gemm_method(const ops::QuantizedConv&, const ConvProblem&, const ConvWeights&,
                                GemmKernels<uint8_t>, const StepContext&);

}  // namespace edgewise::runtime
