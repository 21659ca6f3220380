#include <cmath>

#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

// Cuts a pooling into runs of windows that have the same taps inside the input.
class PoolWalk {
 public:
  static Result<PoolWalk> create(const ops::PoolGeometry& geometry, const StepContext& step) {
    if (geometry.layout != ops::Layout::kChannelsLast)
      return unsupported("only the channels-last (NHWC) layout has a kernel");
    PoolWalk walk;
    walk.geometry_ = geometry;
    walk.input_ = EW_TRY(ops::ImageShape::of(step.inputs[0], geometry.layout));
    walk.output_ = EW_TRY(ops::ImageShape::of(step.outputs[0], geometry.layout));
    walk.input_pitch_ = step.input_pitch(0);
    walk.output_pitch_ = step.output_pitch();
    for (int64_t x = 0; x < walk.output_.width; ++x) {
      const Span span = walk.span_at(geometry.window.columns, x, walk.input_.width);
      if (walk.runs_.empty() || walk.runs_.back().span != span) walk.runs_.push_back({x, 0, span});
      ++walk.runs_.back().pixels;
    }
    return walk;
  }

  int64_t row_elements() const { return output_.width * output_.channels; }

  // visit(run, divisor, scratch) gets `scratch_bytes` of its own.
  template <class Input, class Output, class Visitor>
  Routine routine(const std::string& kernel, Visitor visit, int64_t scratch_bytes = 0) const {
    constexpr int64_t kTapsWorthAThread = 1 << 16;
    const int64_t tap_rows = std::min(geometry_.window.rows.size, input_.height);
    const int64_t taps =
        saturating_multiply(row_elements(), tap_rows * std::min(geometry_.window.columns.size, input_.width));
    const int64_t rows = divide_up(kTapsWorthAThread, std::clamp<int64_t>(taps, 1, kTapsWorthAThread));
    scratch_bytes = round_up(scratch_bytes, kAlignment);
    const auto run = [walk = *this, visit, scratch_bytes](const Band& band) {
      for (int64_t row = band.first; row < band.first + band.count; ++row)
        walk.visit_row<Input, Output>(band, row,
                                      reinterpret_cast<const Input**>(band.scratch + scratch_bytes), visit);
    };
    return Routine::of_rows(
        kernel,
        {.images = output_.batch,
         .height = output_.height,
         .window = RowWork::Window{geometry_.window.rows, input_.height},
         .min_rows = 1,
         .max_rows = 4 * rows,
         .max_parts = taps < kTapsWorthAThread ? 1 : divide_up(input_.channels, kPartChannels),
         .prefers_parts = taps * output_.height < kTapsWorthAThread,
         .ring_inputs = {0},
         .run = run},
        scratch_bytes + tap_rows * int64_t{sizeof(void*)});
  }

 private:
  struct Span {
    ops::WindowAxis::Taps taps;
    int64_t divisor;
    bool operator==(const Span&) const = default;
  };
  struct Run {
    int64_t first, pixels;
    Span span;
  };

  Span span_at(const ops::WindowAxis& slide, int64_t position, int64_t extent) const {
    const ops::WindowAxis::Taps taps = slide.taps_within(position, 0, extent);
    if (!geometry_.count_padding) return {taps, taps.count};
    return {taps, slide.taps_within(position, -slide.pad_before, extent + slide.pad_after).count};
  }

  // A dilated window may have no tap inside; its run then has none either.
  template <class Input, class Output, class Visitor>
  void visit_row(const Band& band, int64_t row, const Input** taps, const Visitor& visit) const {
    const ops::WindowAxis &rows = geometry_.window.rows, &columns = geometry_.window.columns;
    const auto [channel, end] = band.channel_range(input_.channels);
    const int64_t y = row % output_.height;
    const Span vertical = span_at(rows, y, input_.height);
    const int64_t top =
        row / output_.height * input_.height + rows.start(y) + vertical.taps.first * rows.dilation;
    for (int64_t tap = 0; tap < vertical.taps.count; ++tap)
      taps[tap] = band.input<Input>(0, (top + tap * rows.dilation) * input_.width * input_pitch_ + channel);
    Output* output = band.output<Output>(row * output_.width * output_pitch_ + channel);
    for (const Run& run : runs_) {
      const int64_t left = columns.start(run.first) + run.span.taps.first * columns.dilation;
      visit(kernels::PoolRun<Input, Output>{taps, run.span.taps.count ? vertical.taps.count : 0,
                                            left * input_pitch_, run.span.taps.count,
                                            columns.dilation * input_pitch_, run.pixels,
                                            columns.stride * input_pitch_, end - channel,
                                            output + run.first * output_pitch_, output_pitch_},
            static_cast<float>(std::max<int64_t>(vertical.divisor * run.span.divisor, 1)), band.scratch);
    }
  }

  ops::PoolGeometry geometry_;
  ops::ImageShape input_{}, output_{};
  int64_t input_pitch_ = 0, output_pitch_ = 0;
  std::vector<Run> runs_;
};

template <class T>
Routine max_pool(const std::string& name, const PoolWalk& walk,
                 void (*kernel)(const kernels::PoolRun<T, T>&)) {
  return walk.routine<T, T>(
      name, [kernel](const auto& run, float /*divisor*/, std::byte* /*scratch*/) { kernel(run); });
}

template <class Output>
Routine quantized_average(const ops::QuantizedAveragePool& op, const PoolWalk& walk,
                          const StepContext& step) {
  const auto average = [op, &kernels = step.kernels](const auto& p, float divisor, std::byte* scratch) {
    auto* scales = reinterpret_cast<float*>(scratch);
    float* offsets = std::fill_n(scales, p.channels, op.scale / divisor);
    auto* sums = reinterpret_cast<int32_t*>(std::fill_n(offsets, p.channels, 0.0f));
    kernels.sum_pool_u8({p.rows, p.tap_rows, p.offset, p.tap_columns, p.column_stride, p.pixels,
                         p.pixel_stride, p.channels, sums, p.channels},
                        static_cast<int32_t>(-op.input_zero * p.tap_rows * p.tap_columns));
    kernels::Requantization<int32_t> block{sums,   p.channels, p.pixels,   p.channels,
                                           scales, offsets,    op.rounding};
    block.output_stride = p.output_pitch;
    if constexpr (std::is_same_v<Output, float>) {
      block.real_output = p.output;
      block.rounding.clamp = {};
    } else {
      block.output = p.output;
    }
    kernels.requantize_i32(block);
  };
  return walk.routine<uint8_t, Output>(step.kernel_name("average_pool_u8"), average,
                                       (2 * step.inputs[0].shape.back() + walk.row_elements()) * 4);
}

}  // namespace

Result<Routine> prepare(const ops::Pool& op, const StepContext& step) {
  const PoolWalk walk = EW_TRY(PoolWalk::create(op.geometry, step));
  if (step.inputs[0].dtype == DType::kUint8)
    return max_pool(step.kernel_name("max_pool_u8"), walk, step.kernels.max_pool_u8);
  EW_TRY(step.expect_float32());
  if (op.kind == ops::PoolKind::kMax)
    return max_pool(step.kernel_name("max_pool_f32"), walk, step.kernels.max_pool_f32);
  const auto average = [kernel = step.kernels.average_pool_f32](const auto& run, float divisor,
                                                                std::byte* /*scratch*/) {
    kernel(run, 1 / divisor);
  };
  return walk.routine<float, float>(step.kernel_name("average_pool_f32"), average);
}

Result<Routine> prepare(const ops::QuantizedAveragePool& op, const StepContext& step) {
  const PoolWalk walk = EW_TRY(PoolWalk::create(op.geometry, step));
  return op.output == DType::kUint8 ? quantized_average<uint8_t>(op, walk, step)
                                    : quantized_average<float>(op, walk, step);
}

}  // namespace edgewise::runtime
