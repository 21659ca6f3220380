// 3x3 convolution by Winograd's method (see kernels.h), in floats and, bit-exactly, in integers.
//
// Transformed weights are up to four times as many, and cannot be narrow. So they are transformed either
// once, when packed, or lazily: a block at a time, just before use. Lazy transforms pay where an image has so
// few tiles that loading the weights would take longer than using them.
//
// A row of tiles with outliers among its float inputs is convolved directly, so float layers also keep their
// untransformed weights (taps).
#include <cmath>

#include "engine/runtime/conv/methods.h"
#include "engine/runtime/conv/outliers.h"
#include "engine/runtime/conv/weight_bounds.h"
#include "engine/runtime/conv/weight_format.h"
#include "engine/runtime/panels.h"

namespace edgewise::runtime {
namespace {

using kernels::WinogradKernels;

// The same input, seen as a convolution whose output pixels are the tiles.
ConvProblem in_tiles(ConvProblem p, int64_t tile) {
  const auto cover = [&](ops::WindowAxis& slide, int64_t& extent) {
    slide = {tile + 2, tile, 1, slide.pad_before, slide.pad_after + round_up(extent, tile) - extent};
    extent = divide_up(extent, tile);
  };
  cover(p.window.rows, p.output.height);
  cover(p.window.columns, p.output.width);
  return p;
}

// Enough tiles in a band to pay for a pass over large weights.
constexpr int64_t kTilesForLargeWeights = 60;

template <class Input>
class WinogradConv {
 public:
  using Sum = kernels::SumOf<Input>;

  WinogradConv(const ConvOf<Input>& op, const ConvProblem& p, const WinogradKernels<Input>& winograd,
               const kernels::GemmKernel<Input>& gemm, const WeightFormat<Input>& format, bool is_lazy,
               const kernels::Kernels& kernels, double band_scale)
      : op_(op),
        p_(p),
        tiled_(in_tiles(p, winograd.tile)),
        winograd_(winograd),
        gemm_(gemm),
        format_(format),
        stager_{kernels, input_zero(op)},
        is_lazy_(is_lazy),
        depth_(round_up(p.input.channels, gemm.kr)),
        panels_(divide_up(p.output.channels, gemm.nr)),
        group_(std::min(panels_, divide_up(kChannelsAtOnce, gemm.nr))),
        zeros_(gemm.nr) {
    const int64_t max_depth = Panels<Input>::kBlockDepth / (is_lazy ? 2 : 1);
    block_ = round_up(divide_up(depth_, divide_up(depth_, max_depth)), gemm.kr);
    const int64_t tile_bytes = positions() * (depth_ * sizeof(Input) + group_ * gemm.nr * sizeof(Sum));
    const int64_t tiles =
        std::max<int64_t>((320 << 10) / tile_bytes, is_streamed() ? kTilesForLargeWeights : 24);
    band_rows_ =
        std::clamp<int64_t>(std::llround(band_scale * tiles / tiled_.output.width), 1, tiled_.output.height);
    for (int64_t tile = 0; tile < std::max(band_tiles(), p.output.width); ++tile)
      row_offsets_.push_back(tile * p.input.channels);
  }

  std::string name() const {
    return fmt::format("winograd_f{}{}_{}_{}x{}{}", winograd_.tile, is_lazy_ ? "_lazy" : "",
                       arithmetic_name<Input>(), gemm_.mr, gemm_.nr, is_lazy_ ? format_.suffix() : "");
  }
  // The transformed weights, and then the taps.
  int64_t packed_bytes() const {
    return transformed_bytes() + (keeps_taps() ? format_.bytes(taps_offset(panels_, 0)) : 0);
  }
  int64_t scratch_bytes() const { return layout().end; }

  RowWork row_work() const {
    RowWork work = tiled_.row_work();
    work.max_rows = band_rows_;
    work.min_rows = divide_up(band_rows_, 4);
    work.max_parts = divide_up(panels_, group_);
    work.prefers_parts = is_streamed();
    return work;
  }

  void pack(const Tensor& weights, std::byte* packed) const {
    const int64_t inputs = p_.input.channels;
    std::vector<Input> rows(gemm_.nr * inputs * 9), taps(9 * run_stride(block_)),
        line(side() * run_stride(block_));
    for (int64_t panel = 0; panel < panels_; ++panel) {
      const int64_t columns = std::min(gemm_.nr, p_.output.channels - panel * gemm_.nr);
      convert(weights.bytes().data() + panel * gemm_.nr * inputs * 9 * size_of(weights.dtype()),
              weights.dtype(), rows.data(), dtype_of<Input>(), columns * inputs * 9);
      for (int64_t first = 0; first < depth_; first += block_) {
        const Panels<Input> block(gemm_, columns, {{first, std::min(block_, inputs - first)}});
        const int64_t count = block.panel_elements(), stride = count + kGap;
        for (int64_t tap = 0; tap < 9; ++tap)
          block.pack(
              0, [&](int64_t k) { return &rows[(first + k) * 9 + tap]; }, inputs * 9, &taps[tap * stride]);
        if (keeps_taps())
          format_.store(taps.data(), 9 * stride, packed + transformed_bytes(), taps_offset(panel, first));
        for (int64_t y = 0; y < side() && !is_lazy_; ++y) {
          winograd_.weights(taps.data(), count, stride, y, line.data());
          for (int64_t x = 0; x < side(); ++x)
            std::copy_n(&line[x * stride], count,
                        reinterpret_cast<Input*>(packed) + offset(panel, first, y * side() + x));
        }
      }
    }
  }

  void run(const Band& band, const std::byte* packed) const {
    const Layout at = layout();
    auto *values = reinterpret_cast<Input*>(band.scratch + at.values),
         *staged = reinterpret_cast<Input*>(band.scratch + at.staged);
    const int64_t channels = p_.input.channels, across = tiled_.output.width;
    auto* is_done = reinterpret_cast<bool*>(band.scratch + at.is_done);
    for (int64_t row = 0; row < band.count; ++row) {
      is_done[row] = stage(band, row, staged);
      if constexpr (kIsFloat) {
        if (is_done[row]) convolve_directly(band, row, packed + transformed_bytes());
      }
      winograd_.input({staged, tiled_.padded_width() * channels, channels, across,
                       values + row * across * channels, values_stride()});
    }
    const int64_t end = first_panel(band.part + 1, band.parts);
    for (int64_t panel = first_panel(band.part, band.parts); panel < end; panel += group_) {
      const Products products{values, reinterpret_cast<Sum*>(band.scratch), band.count * across, panel,
                              std::min(end, panel + group_)};
      if (is_lazy_) {
        multiply_lazily(products, packed, reinterpret_cast<Input*>(band.scratch + at.taps),
                        reinterpret_cast<Input*>(band.scratch + at.line));
      } else {
        multiply(products, reinterpret_cast<const Input*>(packed));
      }
      for (int64_t row = 0; row < band.count; ++row) {
        if (!is_done[row]) finish(band, row, products, reinterpret_cast<Sum*>(band.scratch + at.spare));
      }
    }
  }

 private:
  static constexpr bool kIsFloat = !std::is_integral_v<Input>;
  // Several panels share each pass over the transformed inputs, and fill cache lines of the output.
  static constexpr int64_t kChannelsAtOnce = 64;
  // A cache line between the runs that the transform of weights reads and writes, which would otherwise all
  // fall in one set of the cache.
  static constexpr int64_t kGap = kAlignment / sizeof(Input);

  // Byte offsets in scratch memory, after the sums.
  struct Layout {
    int64_t values, staged, spare, taps, line, is_done, end;
  };
  // The operands of one band's products with a group of panels.
  struct Products {
    const Input* values;
    Sum* sums;
    int64_t tiles, first_panel, end_panel;
  };

  int64_t side() const { return winograd_.tile + 2; }
  int64_t positions() const { return side() * side(); }
  int64_t band_tiles() const { return band_rows_ * tiled_.output.width; }
  bool keeps_taps() const { return is_lazy_ || kIsFloat; }
  int64_t transformed_bytes() const {
    return is_lazy_ ? 0 : positions() * panels_ * gemm_.nr * depth_ * int64_t{sizeof(Input)};
  }
  bool is_streamed() const { return is_lazy_ || transformed_bytes() > (768 << 10); }
  // Threads take whole groups of panels.
  int64_t first_panel(int64_t part, int64_t parts) const {
    return std::min(panels_, divide_up(panels_, group_) * part / parts * group_);
  }
  int64_t sums_pitch() const { return group_ * gemm_.nr; }
  // An odd number of cache lines apart, so that a tile's positions do not all fall in one set of the cache.
  template <class T>
  static int64_t spread(int64_t elements) {
    constexpr int64_t kLine = kAlignment / sizeof(T);
    return (divide_up(elements + 1, kLine) | 1) * kLine;
  }
  int64_t values_stride() const { return spread<Input>(band_tiles() * p_.input.channels); }
  int64_t sums_stride() const { return spread<Sum>(band_tiles() * sums_pitch()); }

  Layout layout() const {
    int64_t end = 0;
    const auto after = [&](int64_t elements, size_t size) {
      return end += round_up(elements * size, kAlignment);
    };
    const int64_t block = is_lazy_ ? run_stride(block_) : 0;
    return {.values = after(positions() * sums_stride(), sizeof(Sum)),
            .staged = after(positions() * values_stride(), sizeof(Input)),
            .spare = after(side() * tiled_.padded_width() * p_.input.channels, sizeof(Input)),
            .taps = after(winograd_.tile * p_.output.width * sums_pitch(), sizeof(Sum)),
            .line = after(9 * block, sizeof(Input)),
            .is_done = after(side() * block, sizeof(Input)),
            .end = after(band_rows_, sizeof(bool))};
  }

  int64_t run_stride(int64_t depth) const { return depth * gemm_.nr + kGap; }
  // Packed weights lie in the order that they are used. `first` is the first input of a block.
  int64_t taps_offset(int64_t panel, int64_t first) const {
    return 9 * (panel * (depth_ * gemm_.nr + divide_up(depth_, block_) * kGap) +
                first / block_ * run_stride(block_));
  }
  int64_t offset(int64_t panel, int64_t first, int64_t position) const {
    const int64_t leader = panel - panel % group_, members = std::min(group_, panels_ - leader);
    const int64_t depth = std::min(block_, depth_ - first);
    return ((leader * positions() + position * members) * depth_ + first * members +
            (panel - leader) * depth) *
           gemm_.nr;
  }

  // The output under a row of the band's tiles: its first pixel, and how many rows of pixels it has.
  std::pair<int64_t, int64_t> pixels_under(const Band& band, int64_t row) const {
    const int64_t top = (band.first % tiled_.output.height + row) * winograd_.tile;
    return {(band.first / tiled_.output.height * p_.output.height + top) * p_.output.width,
            std::min(winograd_.tile, p_.output.height - top)};
  }

  // Copies the input of a row of tiles, and says whether it has outliers.
  bool stage(const Band& band, int64_t row, Input* staged) const {
    const int64_t top = tiled_.window.rows.start(band.first % tiled_.output.height + row);
    if constexpr (kIsFloat) {
      float max_abs = 0;
      tiled_.stage<float>(band, top, side(), staged, 0.0f, [&](const kernels::Block<float, float>& block) {
        const float own = stager_.kernels.copy_with_max_abs(block);
        if (own > max_abs || std::isnan(own)) max_abs = own;
      });
      return has_outliers({staged, tiled_.padded_width() * p_.input.channels, p_.input.channels,
                           pixels_under(band, row).second, p_.output.width, max_abs});
    } else {
      tiled_.stage<uint8_t>(band, top, side(), staged, Input{0}, stager_);
      return false;
    }
  }

  // The staged row of tiles, as a matrix product for each tap.
  void convolve_directly(const Band& band, int64_t row, const std::byte* packed_taps) const {
    const Layout at = layout();
    const auto* staged = reinterpret_cast<const Input*>(band.scratch + at.staged);
    auto* partial = reinterpret_cast<Sum*>(band.scratch + at.spare);
    const auto [top_left, rows] = pixels_under(band, row);
    const int64_t width = p_.output.width, end = first_panel(band.part + 1, band.parts);
    for (int64_t panel = first_panel(band.part, band.parts); panel < end; ++panel) {
      const int64_t channel = panel * gemm_.nr, columns = std::min(gemm_.nr, p_.output.channels - channel);
      for (int64_t i = 0; i < rows * width; ++i) {
        std::fill_n(partial + i * gemm_.nr, gemm_.nr, 0);
        std::copy_n(band.input<Sum>(ops::Conv::kBias, channel), columns, partial + i * gemm_.nr);
      }
      for (int64_t first = 0; first < depth_; first += block_) {
        const kernels::Segment block{first, std::min(block_, depth_ - first)};
        const int64_t stride = run_stride(block.length);
        const Input* taps = format_.fetch(packed_taps, taps_offset(panel, first), 9 * stride,
                                          reinterpret_cast<Input*>(band.scratch + at.taps));
        for (int64_t i = 0; i < rows * 9; ++i) {
          const int64_t y = i / 9, tap = i % 9, pixel = top_left + y * width;
          kernels::GemmArguments<Input> g{
              .input = staged + ((y + tap / 3) * tiled_.padded_width() + tap % 3) * p_.input.channels,
              .row_offsets = row_offsets_.data(),
              .rows = width,
              .segments = &block,
              .segment_count = 1,
              .weights = taps + tap * stride,
              .initial = partial + y * width * gemm_.nr,
              .initial_stride = gemm_.nr,
              .output = partial + y * width * gemm_.nr,
              .output_stride = gemm_.nr,
              .columns = columns};
          if (tap == 8 && first + block_ >= depth_) {
            g.output = band.output<Sum>(pixel * p_.output_pitch + channel);
            g.output_stride = p_.output_pitch;
            g.residual = band.input<Sum>(ops::Conv::kResidual, pixel * p_.residual_pitch + channel);
            g.residual_stride = p_.residual_pitch;
            g.clamp = op_.clamp;
          }
          gemm_.run(g);
        }
      }
    }
  }

  void multiply_block(const Products& m, int64_t panel, int64_t position, const kernels::Segment& block,
                      const Input* weights, const void* upcoming, int64_t upcoming_bytes) const {
    Sum* sums = m.sums + position * sums_stride() + (panel - m.first_panel) * gemm_.nr;
    gemm_.run({.input = m.values + position * values_stride(),
               .row_offsets = row_offsets_.data(),
               .rows = m.tiles,
               .segments = &block,
               .segment_count = 1,
               .weights = weights,
               .initial = block.offset == 0 ? zeros_.data() : sums,
               .initial_stride = block.offset == 0 ? 0 : sums_pitch(),
               .output = sums,
               .output_stride = sums_pitch(),
               .columns = gemm_.nr,
               .upcoming = upcoming,
               .upcoming_bytes = upcoming_bytes});
  }

  void multiply(const Products& m, const Input* weights) const {
    weights += offset(m.first_panel, 0, 0);
    for (int64_t position = 0; position < positions(); ++position) {
      for (int64_t first = 0; first < depth_; first += block_) {
        const kernels::Segment block{first, std::min(block_, depth_ - first)};
        const int64_t count = block.length * gemm_.nr;
        for (int64_t panel = m.first_panel; panel < m.end_panel; ++panel, weights += count)
          multiply_block(m, panel, position, block, weights, weights + count, count * sizeof(Input));
      }
    }
  }

  void multiply_lazily(const Products& m, const std::byte* packed, Input* widened, Input* line) const {
    for (int64_t panel = m.first_panel; panel < m.end_panel; ++panel) {
      for (int64_t first = 0; first < depth_; first += block_) {
        const kernels::Segment block{first, std::min(block_, depth_ - first)};
        const int64_t stride = run_stride(block.length);
        const Input* taps = format_.fetch(packed, taps_offset(panel, first), 9 * stride, widened);
        // Each product prefetches its share of the next block, if there is one.
        const int64_t next = format_.bytes(taps_offset(panel, first) + 9 * stride);
        const int64_t share = std::min(format_.bytes(9 * stride), packed_bytes() - next) / positions();
        for (int64_t y = 0, position = 0; y < side(); ++y) {
          winograd_.weights(taps, block.length * gemm_.nr, stride, y, line);
          for (int64_t x = 0; x < side(); ++x, ++position)
            multiply_block(m, panel, position, block, line + x * stride, packed + next + position * share,
                           share);
        }
      }
    }
  }

  void finish(const Band& band, int64_t row, const Products& m, Sum* spare) const {
    const ops::ImageShape& output = p_.output;
    const int64_t channel = m.first_panel * gemm_.nr;
    const auto [pixel, rows] = pixels_under(band, row);
    kernels::WinogradOutput<Sum> t{.sums = m.sums + row * tiled_.output.width * sums_pitch(),
                                   .position_stride = sums_stride(),
                                   .tile_stride = sums_pitch(),
                                   .channels = std::min(sums_pitch(), output.channels - channel),
                                   .rows = rows,
                                   .width = output.width};
    if constexpr (std::is_integral_v<Input>) {
      const int64_t channels = std::exchange(t.channels, (m.end_panel - m.first_panel) * gemm_.nr);
      t.output = spare;
      t.output_pitch = sums_pitch();
      winograd_.output(t);
      stager_.kernels.requantize_i32(
          requantization(op_, p_, band, spare, sums_pitch(), pixel, t.rows * t.width, channel, channels));
    } else {
      t.output = band.output<float>(pixel * p_.output_pitch + channel);
      t.output_pitch = p_.output_pitch;
      t.bias = band.input<float>(ops::Conv::kBias, channel);
      t.residual = band.input<float>(ops::Conv::kResidual, pixel * p_.residual_pitch + channel);
      t.residual_pitch = p_.residual_pitch;
      t.clamp = op_.clamp;
      winograd_.output(t);
    }
  }

  ConvOf<Input> op_;
  ConvProblem p_, tiled_;
  WinogradKernels<Input> winograd_;
  kernels::GemmKernel<Input> gemm_;
  WeightFormat<Input> format_;
  Stager stager_;
  bool is_lazy_;
  int64_t depth_, panels_, group_, block_, band_rows_;
  std::vector<Sum> zeros_;
  std::vector<int64_t> row_offsets_;
};

template <class Input>
Routine winograd_routine(std::shared_ptr<const WinogradConv<Input>> conv, const Tensor& weights,
                         const StepContext& step) {
  const Tensor packed = step.store.shared(weights, conv->name(), conv->packed_bytes(),
                                          [&](std::byte* to) { conv->pack(weights, to); });
  RowWork work = conv->row_work();
  work.run = [conv, packed, data = packed.bytes().data()](const Band& band) { conv->run(band, data); };
  // The rows here are rows of tiles, which no other step shares, so the step joins no chain.
  return {.kernel = step.kernel_name(conv->name()),
          .run = [work](const Call& call) { run_in_bands(work, call); },
          .scratch_bytes = conv->scratch_bytes(),
          .packed_inputs = {ops::Conv::kWeights}};
}

bool suits_winograd(const ConvProblem& p) { return p.groups == 1 && p.window.suits_winograd(); }

template <class Input>
void add_methods(const ConvOf<Input>& op, const ConvProblem& p, const ConvWeights& weights,
                 const WinogradKernels<Input>& winograd, GemmKernels<Input> choices, const StepContext& step,
                 ConvMethods& methods) {
  // Half as many bytes go in for integers, and their vectors hold twice as many.
  constexpr double kCostOfTransformedValue = std::is_integral_v<Input> ? 7 : 16;
  constexpr double kCostOfTransformedByte = 1.25, kCostOfRoom = 1.03;
  const auto& gemm = cheapest_kernel(choices, p.output.channels);
  const WeightFormat<Input> format(step.kernels, weights.bits, weights.values->elements());
  const double tiles = in_tiles(p, winograd.tile).pixels(),
               positions = (winograd.tile + 2) * (winograd.tile + 2);
  const double pairs = static_cast<double>(p.input.channels) * round_up(p.output.channels, gemm.nr);
  const double transforms = tiles * (p.input.channels + p.output.channels) * kCostOfTransformedValue;
  // A wide integer kernel waits for its weights to load for as long as a few more tiles would take.
  constexpr double kTilesOfWaiting = 3;
  const bool waits = std::is_integral_v<Input> && gemm.nr > 32;
  const double products = (tiles + (waits ? kTilesOfWaiting : 0)) / gemm.speed;
  for (const bool is_lazy : {false, true}) {
    // fp16 and int4 weights were chosen to save memory, which transformed weights would not.
    if (!is_lazy && format.is_narrow() && weights.bits != 8) continue;
    const double passes = std::ceil(tiles / kTilesForLargeWeights);
    const double cost = is_lazy
                            ? cost_of_weight(step, products + passes * sizeof(Input) * kCostOfTransformedByte,
                                             weights.bits / 8.0 * 9 / positions)
                            : cost_of_weight(step, products, sizeof(Input)) * kCostOfRoom;
    methods.push_back({positions * (pairs * cost + transforms), [&, format, is_lazy](double band_scale) {
                         return winograd_routine(
                             std::make_shared<const WinogradConv<Input>>(op, p, winograd, gemm, format,
                                                                         is_lazy, step.kernels, band_scale),
                             *weights.values, step);
                       }});
  }
}

}  // namespace

void add_winograd_methods(const ops::Conv& op, const ConvProblem& p, const ConvWeights& weights,
                          const StepContext& step, ConvMethods& methods) {
  if (!suits_winograd(p)) return;
  for (const auto& winograd : step.kernels.winograd_f32)
    add_methods(op, p, weights, winograd, step.kernels.gemm_f32, step, methods);
}

void add_winograd_methods(const ops::QuantizedConv& op, const ConvProblem& p, const ConvWeights& weights,
                          const StepContext& step, ConvMethods& methods) {
  if (!suits_winograd(p) || op.output == DType::kInt32 || step.kernels.winograd_i16.empty()) return;
  const int64_t largest_sum = largest_integer_sum(op, step);
  for (const auto& winograd : step.kernels.winograd_i16) {
    if (largest_sum < winograd.sum_limit)
      add_methods(op, p, weights, winograd, step.kernels.gemm_i16, step, methods);
  }
}

}  // namespace edgewise::runtime
