// 3x3 convolution by Winograd's method (see kernels.h), in floats and, bit for bit, in integers.
#include "runtime/bands.h"
#include "runtime/panels.h"

namespace edgewise::runtime {
namespace {

using kernels::WinogradKernels;

// The same input, seen as a convolution whose output pixels are the tiles.
ConvProblem in_tiles(ConvProblem p, int64_t tile) {
  const auto cover = [&](ops::Slide& slide, int64_t& extent) {
    slide = {tile + 2, tile, 1, slide.pad_before, slide.pad_after + round_up(extent, tile) - extent};
    extent = divide_up(extent, tile);
  };
  cover(p.window.rows, p.output.height);
  cover(p.window.columns, p.output.width);
  return p;
}

// The quickest tile size, or null where the plain product is quicker. Larger tiles save products, but have
// more weights to fetch from memory, which a small image cannot hide. Costs are in multiply-accumulates.
const WinogradKernels* choose_winograd(const ConvProblem& p, const StepContext& step, int64_t element_bytes,
                                       int64_t largest_sum) {
  constexpr double kCostOfWeightByte = 4, kCostOfTransformedValue = 16;
  const auto is_plain_three = [](const ops::Slide& s) {
    return s.size == 3 && s.stride == 1 && s.dilation == 1;
  };
  if (p.groups != 1 || !is_plain_three(p.window.rows) || !is_plain_three(p.window.columns)) return nullptr;
  const auto inputs = static_cast<double>(p.input.channels), outputs = static_cast<double>(p.output.channels);
  const auto product_cost = [&](int64_t rows) {
    return inputs * outputs * std::max<double>(rows, element_bytes * kCostOfWeightByte);
  };
  const WinogradKernels* best = nullptr;
  double least =
      0.85 * 9 * product_cost(p.output.height * p.output.width);  // a near tie is not worth the memory
  for (const WinogradKernels& w : step.kernels.winograd) {
    const int64_t tiles = divide_up(p.output.height, w.tile) * divide_up(p.output.width, w.tile);
    const double cost = (w.tile + 2) * (w.tile + 2) *
                        (product_cost(tiles) + tiles * (inputs + outputs) * kCostOfTransformedValue);
    if (cost < least && largest_sum < w.integer_limit) std::tie(best, least) = std::pair(&w, cost);
  }
  return best;
}

// A bound on the magnitude of any output's sum, whatever the input.
int64_t largest_integer_sum(const Tensor& weights, int64_t input_zero) {
  const int64_t length = weights.elements() / weights.shape()[0];
  int64_t largest = 0;
  for (int64_t start = 0; start < weights.elements(); start += length) {
    int64_t positive = 0, negative = 0;
    for (const int8_t weight : weights.values<int8_t>().subspan(start, length))
      (weight > 0 ? positive : negative) += std::abs(weight);
    const int64_t above = 255 - input_zero, below = input_zero;
    largest = std::max({largest, positive * above + negative * below, positive * below + negative * above});
  }
  return largest;
}

template <class Input, class Sum>
class WinogradConv {
 public:
  // Some channels of one row of tiles, ready for the output transform.
  struct Row {
    kernels::WinogradOutput<Sum> transform;  // as if it wrote straight to the output, which it lacks
    int64_t first_channel, output_offset;
    Sum* spare;  // room for the row's pixels x the panel's width
  };

  WinogradConv(const ConvProblem& problem, const WinogradKernels& winograd,
               std::span<const kernels::GemmKernel<Input>> choices, const StepContext& step)
      : problem_(problem),
        tiled_(in_tiles(problem, winograd.tile)),
        tile_(winograd.tile),
        panels_(choices, problem.output.channels, {{0, problem.input.channels}}),
        bands_(tiled_, bands_per_image(step.threads)),
        splits_(std::min(panels_.count(), divide_up(step.threads, bands_.count()))),
        zeros_(panels_.width()),
        weights_({dtype_of<Input>(), {panels_.count(), positions(), panels_.panel_elements()}}) {
    for (int64_t tile = 0; tile < bands_.tallest() * tiled_.output.width; ++tile)
      row_offsets_.push_back(tile * problem.input.channels);
    pack(winograd, step.constants[1]->converted(DType::kFloat32));
  }

  std::string name(std::string_view type) const {
    return fmt::format("winograd_f{}_{}", tile_, panels_.name(type));
  }
  int64_t scratch_bytes() const {
    return (positions() * sums_stride() + tile_ * problem_.output.width * panels_.width()) *
               int64_t{sizeof(Sum)} +
           (positions() * values_stride() + (tile_ + 2) * tiled_.padded_width() * problem_.input.channels) *
               int64_t{sizeof(Input)};
  }

  // stage(from, to, count) converts a band's input, and finish(row) runs the output transform.
  template <class From, class Stage, class Finish>
  void run(const Call& call, void (*transform)(const kernels::WinogradInput<Input>&), const Stage& stage,
           const Finish& finish) const {
    call.for_each(bands_.count() * splits_, [&](int64_t task, std::byte* scratch) {
      const Band band = bands_[task / splits_];
      auto* sums = reinterpret_cast<Sum*>(scratch);
      Sum* spare = sums + positions() * sums_stride();
      auto* values = reinterpret_cast<Input*>(spare + tile_ * problem_.output.width * panels_.width());
      Input* staged = values + positions() * values_stride();
      const int64_t channels = problem_.input.channels, across = tiled_.output.width;
      for (int64_t row = 0; row < band.rows; ++row) {
        bands_.stage({band.image, band.first_row + row, 1}, call.input<From>(0), staged, stage);
        transform({staged, tiled_.padded_width() * channels, channels, across,
                   values + row * across * channels, values_stride()});
      }
      const int64_t split = task % splits_;
      for (int64_t panel = panels_.count() * split / splits_; panel < panels_.count() * (split + 1) / splits_;
           ++panel) {
        multiply(panel, band.rows * across, values, sums);
        for (int64_t row = 0; row < band.rows; ++row) finish(row_of(band, row, panel, sums, spare));
      }
    });
  }

 private:
  int64_t positions() const { return (tile_ + 2) * (tile_ + 2); }
  // An odd number of cache lines apart, so that a tile's positions do not all fall in one set of the cache.
  template <class T>
  static int64_t spread(int64_t elements) {
    constexpr int64_t kLine = kAlignment / sizeof(T);
    return (divide_up(elements + 1, kLine) | 1) * kLine;
  }
  int64_t values_stride() const { return spread<Input>(std::ssize(row_offsets_) * problem_.input.channels); }
  int64_t sums_stride() const { return spread<Sum>(std::ssize(row_offsets_) * panels_.width()); }

  // A band's transformed inputs and sums should stay in cache, yet be enough to pay for streaming the
  // weights.
  int64_t bands_per_image(int threads) const {
    const int64_t tile_bytes =
        positions() * (problem_.input.channels * sizeof(Input) + panels_.width() * sizeof(Sum));
    const int64_t weight_bytes = positions() * panels_.count() * panels_.panel_elements() * sizeof(Input);
    const int64_t tiles = std::max<int64_t>((384 << 10) / tile_bytes, weight_bytes > (1 << 20) ? 56 : 24);
    const int64_t bands = divide_up(tiled_.output.height * tiled_.output.width, tiles);
    return bands >= threads ? round_up(bands, threads) : bands;
  }

  // Whole-number weights are transformed exactly, since floats hold every step.
  void pack(const WinogradKernels& winograd, const Tensor& weights) {
    const int64_t inputs = problem_.input.channels, width = panels_.width(), side = tile_ + 2;
    const float gain = std::is_integral_v<Input> ? 1 : static_cast<float>(winograd.gain);
    const auto dot = [](const std::array<int, 3>& g, const float* w, int64_t step) {
      return g[0] * w[0] + g[1] * w[step] + g[2] * w[2 * step];
    };
    const float* all = weights.values<float>().data();
    std::vector<Input> block(inputs * positions() * width);
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      for (int64_t i = 0; i < inputs; ++i) {
        for (int64_t column = 0; column < panels_.columns_of(panel); ++column) {
          const float* w = all + ((panel * width + column) * inputs + i) * 9;
          for (int64_t y = 0; y < side; ++y) {
            const float line[] = {dot(winograd.g[y], w, 3) / gain, dot(winograd.g[y], w + 1, 3) / gain,
                                  dot(winograd.g[y], w + 2, 3) / gain};
            for (int64_t x = 0; x < side; ++x)
              block[(i * positions() + y * side + x) * width + column] =
                  static_cast<Input>(dot(winograd.g[x], line, 1));
          }
        }
      }
      for (int64_t position = 0; position < positions(); ++position) {
        panels_.pack(
            panel, [&](int64_t k) { return &block[(k * positions() + position) * width]; }, 1,
            weights_.values<Input>().data() + (panel * positions() + position) * panels_.panel_elements());
      }
    }
  }

  void multiply(int64_t panel, int64_t tiles, const Input* values, Sum* sums) const {
    const Input* weights = weights_.values<Input>().data() + panel * positions() * panels_.panel_elements();
    for (int64_t position = 0; position < positions();
         ++position, values += values_stride(), sums += sums_stride()) {
      panels_.multiply({.input = values,
                        .row_offsets = row_offsets_.data(),
                        .rows = tiles,
                        .weights = weights + position * panels_.panel_elements(),
                        .initial = zeros_.data(),
                        .output = sums,
                        .output_stride = panels_.width(),
                        .columns = panels_.width()},
                       sums);
    }
  }

  Row row_of(const Band& band, int64_t row, int64_t panel, const Sum* sums, Sum* spare) const {
    const ops::ImageShape& output = problem_.output;
    const int64_t top = (band.first_row + row) * tile_, channel = panel * panels_.width();
    return {{.sums = sums + row * tiled_.output.width * panels_.width(),
             .position_stride = sums_stride(),
             .tile_stride = panels_.width(),
             .channels = panels_.columns_of(panel),
             .rows = std::min(tile_, output.height - top),
             .width = output.width,
             .row_stride = output.width * output.channels,
             .pixel_stride = output.channels},
            channel,
            (band.image * output.height + top) * output.width * output.channels + channel,
            spare};
  }

  ConvProblem problem_, tiled_;
  int64_t tile_;
  Panels<Input, Sum> panels_;
  Bands bands_;
  int64_t splits_;  // of the panels, where bands alone would leave threads idle
  std::vector<Sum> zeros_;
  std::vector<int64_t> row_offsets_;
  Tensor weights_;
};

}  // namespace

std::optional<Routine> prepare_winograd(const ops::Conv& op, const ConvProblem& problem,
                                        const StepContext& step) {
  const WinogradKernels* winograd = choose_winograd(problem, step, sizeof(float), 0);
  if (!winograd) return std::nullopt;
  const WinogradConv<float, float> conv(problem, *winograd, step.kernels.gemm_f32, step);
  const auto run = [conv, winograd, op](const Call& call) {
    const auto* residual = call.input<float>(ops::Conv::kResidual);
    const auto copy = [](const float* from, float* to, int64_t count) { std::copy_n(from, count, to); };
    conv.run<float>(call, winograd->input_f32, copy, [&](auto row) {
      row.transform.output = call.output<float>() + row.output_offset;
      row.transform.bias = call.input<float>(ops::Conv::kBias) + row.first_channel;
      row.transform.residual = residual ? residual + row.output_offset : nullptr;
      row.transform.clamp = op.clamp;
      winograd->output_f32(row.transform);
    });
  };
  return Routine{step.kernel_name(conv.name("f32")), run, conv.scratch_bytes(), 0, ops::Conv::kWeights};
}

std::optional<Routine> prepare_winograd(const ops::QuantizedConv& op, const ConvProblem& problem,
                                        const StepContext& step) {
  const Tensor& weights = *step.constants[ops::QuantizedConv::kWeights];
  if (weights.dtype() != DType::kInt8 || op.output == DType::kInt32 || problem.window.area() != 9)
    return std::nullopt;
  const WinogradKernels* winograd =
      choose_winograd(problem, step, sizeof(int16_t), largest_integer_sum(weights, op.input_zero));
  if (!winograd) return std::nullopt;
  const WinogradConv<int16_t, int32_t> conv(problem, *winograd, step.kernels.gemm_i16, step);
  const auto run = [conv, winograd, op, &kernels = step.kernels](const Call& call) {
    const auto widen = [&](const uint8_t* from, int16_t* to, int64_t count) {
      kernels.widen(from, to, count, static_cast<int32_t>(op.input_zero));
    };
    conv.run<uint8_t>(call, winograd->input_i16, widen, [&](auto row) {
      kernels::WinogradOutput<int32_t>& t = row.transform;
      const int64_t output_channels = std::exchange(t.pixel_stride, t.tile_stride);
      t.row_stride = t.width * t.pixel_stride;
      t.output = row.spare;
      winograd->output_i32(t);
      kernels.requantize_i32(requantization(op, call, row.spare, t.pixel_stride, t.rows * t.width, t.channels,
                                            row.output_offset, row.first_channel, output_channels));
    });
  };
  return Routine{step.kernel_name(conv.name("i16")), run, conv.scratch_bytes(), 0,
                 ops::QuantizedConv::kWeights};
}

}  // namespace edgewise::runtime
