// Each output pixel finds its taps once, and then blends all channels.
#include <array>

#include "engine/runtime/routine.h"
#include "engine/runtime/taps.h"

namespace edgewise::runtime {
namespace {

template <size_t kRoom>
struct FewTaps {
  std::array<Tap, kRoom> taps;
  size_t count = 0;

  void add(int64_t offset, float weight) { taps[count++] = {offset, weight}; }
  std::span<const Tap> all() const { return {taps.data(), count}; }
};

struct GridAxis {
  ops::GridSample op;
  int64_t size, stride;

  // Folds a position into the input, with mirrors at the places that -1 and 1 name.
  double reflected(double position) const {
    const double low = op.align_corners ? 0 : -0.5, range = size - 1 - 2 * low;
    if (range == 0) return 0;
    return low + range - std::abs(std::fmod(std::abs(position - low), 2 * range) - range);
  }

  FewTaps<4> taps_at(float coordinate) const {
    const auto length = static_cast<float>(size);
    double position =
        op.align_corners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    if (op.interpolation == ops::Interpolation::kNearest) position = std::nearbyint(position);
    if (op.outside == ops::Outside::kReflection) position = reflected(position);
    FewTaps<4> result;
    if (std::isnan(position)) {
      result.add(0, NAN);
      return result;
    }
    const bool is_cubic = op.interpolation == ops::Interpolation::kCubic;
    const int64_t reach = is_cubic ? 2 : 1;
    position = std::clamp<double>(position, -3, size + 2);  // further out, every tap is outside anyway
    const auto below = static_cast<int64_t>(std::floor(position));
    for (int64_t i = below + 1 - reach; i <= below + reach; ++i) {
      const auto distance = static_cast<float>(i - position);
      const float weight = is_cubic ? cubic_weight(distance, -0.75f) : linear_weight(distance);
      const bool is_outside = i < 0 || i >= size;
      if (weight == 0 || (is_outside && op.outside == ops::Outside::kZeros)) continue;
      const int64_t source =
          is_outside && op.outside == ops::Outside::kReflection ? std::llround(reflected(i)) : i;
      result.add(std::clamp<int64_t>(source, 0, size - 1) * stride, weight);
    }
    return result;
  }
};

void sample_pixel(const std::vector<GridAxis>& axes, const float* image, const float* coordinates, float* y,
                  int64_t channels) {
  static_assert(ops::GridSample::kMaxAxes == 3);
  std::array<FewTaps<4 * 4 * 4>, 2> products;
  products[0].add(0, 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const FewTaps<4> along = axes[i].taps_at(coordinates[i]);
    auto& next = products[(i + 1) % 2];
    next.count = 0;
    for (const Tap& a : products[i % 2].all()) {
      for (const Tap& b : along.all()) next.add(a.offset + b.offset, a.weight * b.weight);
    }
  }
  blend(image, products[axes.size() % 2].all(), 0, y, channels);
}

}  // namespace

Result<Routine> prepare(const ops::GridSample& op, const StepContext& step) {
  const TensorType &x = step.inputs[0], &grid = step.inputs[1];
  EW_TRY(step.expect_float32());
  if (op.layout != ops::Layout::kChannelsLast || grid.dtype != DType::kFloat32)
    return unsupported("only the channels-last (NHWC) layout with a float32 grid has a kernel");
  std::vector<GridAxis> axes;  // in the grid's order
  for (int64_t axis = x.rank() - 2; axis > 0; --axis)
    axes.push_back({op, x.shape[axis], x.extent(axis + 1, x.rank())});
  const int64_t batch = x.shape[0], channels = x.shape.back(), image_elements = x.extent(1, x.rank());
  const int64_t pixels = grid.extent(1, grid.rank() - 1);
  const auto run = [=](const Call& call) {
    call.for_ranges(batch * pixels, channels + 32, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        sample_pixel(axes, call.input<float>(0) + i / pixels * image_elements,
                     call.input<float>(1) + i * std::ssize(axes), call.output<float>() + i * channels,
                     channels);
      }
    });
  };
  return Routine{"grid_sample", run};
}

}  // namespace edgewise::runtime
