#include <cmath>

#include "runtime/routine.h"

namespace edgewise::runtime {
namespace {

// Cuts a pooling into runs of windows that have the same taps inside the input.
class PoolWalk {
 public:
  static Result<PoolWalk> create(const ops::PoolGeometry& geometry, const StepContext& step) {
    if (geometry.layout != ops::Layout::kChannelsLast) return unsupported("it runs only channels last");
    PoolWalk walk;
    walk.geometry_ = geometry;
    walk.input_ = EW_TRY(ops::ImageShape::of(step.inputs[0], geometry.layout));
    walk.output_ = EW_TRY(ops::ImageShape::of(step.outputs[0], geometry.layout));
    for (int64_t x = 0; x < walk.output_.width; ++x) {
      const Span span = walk.span_at(geometry.window.columns, x, walk.input_.width);
      if (walk.runs_.empty() || walk.runs_.back().span != span) walk.runs_.push_back({x, 0, span});
      ++walk.runs_.back().pixels;
    }
    return walk;
  }

  int64_t row_elements() const { return output_.width * output_.channels; }

  // Calls visit(run, divisor, scratch). A dilated window may have no tap inside; its run then has none
  // either.
  template <class Input, class Output, class Visit>
  void for_each_run(const Call& call, const Visit& visit) const {
    const ops::Slide &rows = geometry_.window.rows, &columns = geometry_.window.columns;
    const int64_t channels = input_.channels, row_stride = input_.width * channels;
    call.for_each(output_.batch * output_.height, [&](int64_t row, std::byte* scratch) {
      const int64_t image = row / output_.height, y = row % output_.height;
      const Span vertical = span_at(rows, y, input_.height);
      const int64_t top = image * input_.height + rows.start(y) + vertical.taps.first * rows.dilation;
      for (const Run& run : runs_) {
        const int64_t left = columns.start(run.first) + run.span.taps.first * columns.dilation;
        const bool is_empty = vertical.taps.count == 0 || run.span.taps.count == 0;
        visit(
            kernels::PoolRun<Input, Output>{
                call.input<Input>(0) + (is_empty ? 0 : top * row_stride + left * channels),
                is_empty ? 0 : vertical.taps.count, rows.dilation * row_stride, run.span.taps.count,
                columns.dilation * channels, run.pixels, columns.stride * channels, channels,
                call.output<Output>() + (row * output_.width + run.first) * channels},
            static_cast<float>(std::max<int64_t>(vertical.divisor * run.span.divisor, 1)), scratch);
      }
    });
  }

 private:
  struct Span {
    ops::Slide::Taps taps;
    int64_t divisor;
    bool operator==(const Span&) const = default;
  };
  struct Run {
    int64_t first, pixels;
    Span span;
  };

  Span span_at(const ops::Slide& slide, int64_t position, int64_t extent) const {
    const ops::Slide::Taps taps = slide.taps_within(position, 0, extent);
    if (!geometry_.count_padding) return {taps, taps.count};
    return {taps, slide.taps_within(position, -slide.pad_before, extent + slide.pad_after).count};
  }

  ops::PoolGeometry geometry_;
  ops::ImageShape input_{}, output_{};
  std::vector<Run> runs_;
};

template <class T>
Routine max_pool(std::string name, const PoolWalk& walk, void (*kernel)(const kernels::PoolRun<T, T>&)) {
  return {std::move(name), [=](const Call& call) {
            walk.for_each_run<T, T>(
                call, [&](const auto& run, float /*divisor*/, std::byte* /*scratch*/) { kernel(run); });
          }};
}

}  // namespace

Result<Routine> prepare(const ops::Pool& op, const StepContext& step) {
  const PoolWalk walk = EW_TRY(PoolWalk::create(op.geometry, step));
  if (step.inputs[0].dtype == DType::kUint8)
    return max_pool(step.kernel_name("max_pool_u8"), walk, step.kernels.max_pool_u8);
  EW_TRY(step.expect_float32());
  if (op.kind == ops::PoolKind::kMax)
    return max_pool(step.kernel_name("max_pool_f32"), walk, step.kernels.max_pool_f32);
  return Routine{
      step.kernel_name("average_pool_f32"), [walk, kernel = step.kernels.average_pool_f32](const Call& call) {
        walk.for_each_run<float, float>(
            call, [&](const auto& run, float divisor, std::byte* /*scratch*/) { kernel(run, divisor); });
      }};
}

Result<Routine> prepare(const ops::QuantizedAveragePool& op, const StepContext& step) {
  const PoolWalk walk = EW_TRY(PoolWalk::create(op.geometry, step));
  const int64_t channels = step.inputs[0].shape.back();
  const auto run = [op, walk, channels, &kernels = step.kernels](const Call& call) {
    walk.for_each_run<uint8_t, uint8_t>(call, [&](const auto& p, float divisor, std::byte* scratch) {
      auto* scales = reinterpret_cast<float*>(scratch);
      float* offsets = std::fill_n(scales, channels, op.scale / divisor);
      auto* sums = reinterpret_cast<int32_t*>(std::fill_n(offsets, channels, 0.0f));
      kernels.sum_pool_u8({p.input, p.tap_rows, p.row_stride, p.tap_columns, p.column_stride, p.pixels,
                           p.pixel_stride, channels, sums},
                          static_cast<int32_t>(-op.input_zero * p.tap_rows * p.tap_columns));
      kernels.requantize_i32(
          {sums, channels, p.pixels, channels, scales, offsets, op.rounding, p.output, nullptr, channels});
    });
  };
  return Routine{step.kernel_name("average_pool_u8"), run, (2 * channels + walk.row_elements()) * 4};
}

}  // namespace edgewise::runtime
