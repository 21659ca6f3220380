// Which inputs make each output position is worked out once for each axis. Arithmetic on positions is float32
// and in the standard's order, so that a position on the border between two elements falls as it does in ONNX
// Runtime.
#include "engine/runtime/any_type.h"
#include "engine/runtime/routine.h"
#include "engine/runtime/taps.h"

namespace edgewise::runtime {
namespace {

using ops::Coordinates;

// Nothing where a crop leaves the input.
std::optional<float> source_position(const ops::Resize& op, int64_t axis, int64_t input_size,
                                     int64_t output) {
  const auto x = static_cast<float>(output), from = static_cast<float>(input_size);
  const auto to = static_cast<float>(op.shape[axis]);
  const float scale = op.scales[axis], start = op.starts[axis], end = op.ends[axis];
  switch (op.method.coordinates) {
    case Coordinates::kHalfPixel: return (x + 0.5f) / scale - 0.5f;
    case Coordinates::kHalfPixelSymmetric:
      return static_cast<float>(from / 2 * (1 - to / (scale * from)) + (x + 0.5) / scale - 0.5);
    case Coordinates::kPytorchHalfPixel: return to > 1 ? (x + 0.5f) / scale - 0.5f : 0;
    case Coordinates::kAlignCorners: return to > 1 ? x * (from - 1) / (to - 1) : 0;
    case Coordinates::kAsymmetric: return x / scale;
    case Coordinates::kCrop: break;
  }
  const float position = to > 1 ? start * (from - 1) + x * (end - start) * (from - 1) / (to - 1)
                                : 0.5f * (start + end) * (from - 1);
  return position >= 0 && position <= from - 1 ? std::optional(position) : std::nullopt;
}

int64_t nearest_element(ops::Nearest rule, double position, int64_t size) {
  constexpr double kTie = 1e-6;  // this near to halfway is halfway, but for the scale's rounding
  switch (rule) {
    case ops::Nearest::kRoundPreferFloor: position = std::ceil(position - 0.5 - kTie); break;
    case ops::Nearest::kRoundPreferCeil: position = std::floor(position + 0.5 + kTie); break;
    case ops::Nearest::kFloor: position = std::floor(position); break;
    case ops::Nearest::kCeil: position = std::ceil(position); break;
  }
  return std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1);
}

// A line runs along the last resized axis. Its items are blocks: everything that the later axes hold.
template <class T>
class NearestResizer {
 public:
  NearestResizer(const ops::Resize& op, const TensorType& input, int64_t last_axis)
      : shape_(op.shape.begin(), op.shape.begin() + last_axis + 1),
        strides_(strides_of(input.shape)),
        sources_(shape_.size()) {
    convert(&op.method.fill, DType::kFloat32, &fill_, input.dtype, 1);
    for (int64_t axis = 0; axis <= last_axis; ++axis) {
      for (int64_t i = 0; op.changes(axis) && i < shape_[axis]; ++i) {
        const std::optional<float> position = source_position(op, axis, input.shape[axis], i);
        sources_[axis].push_back(position ? nearest_element(op.method.nearest, *position, input.shape[axis])
                                          : -1);
      }
    }
  }

  void operator()(const Call& call) const {
    const int64_t length = shape_.back() * strides_[shape_.size() - 1];
    call.for_ranges(product(shape_) / shape_.back(), length, [&](int64_t first, int64_t last) {
      const T* previous = nullptr;
      for (int64_t line = first; line < last; ++line) {
        const T* from = source_of(call.input<T>(0), line);
        T* to = call.output<T>() + line * length;
        if (!from) {
          std::fill_n(to, length, fill_);
        } else if (from == previous) {
          std::copy_n(to - length, length, to);
        } else {
          write(from, to);
        }
        previous = from;
      }
    });
  }

 private:
  // Null where the whole line is fill.
  const T* source_of(const T* data, int64_t line) const {
    for (int64_t axis = std::ssize(shape_) - 2; axis >= 0; line /= shape_[axis--]) {
      const int64_t position = line % shape_[axis];
      const int64_t source = sources_[axis].empty() ? position : sources_[axis][position];
      if (source < 0) return nullptr;
      data += source * strides_[axis];
    }
    return data;
  }

  void write(const T* from, T* to) const {
    const int64_t block = strides_[shape_.size() - 1];
    for (const int64_t source : sources_.back()) {
      if (block == 1) {
        *to++ = source < 0 ? fill_ : from[source];
      } else {
        to = source < 0 ? std::fill_n(to, block, fill_) : std::copy_n(from + source * block, block, to);
      }
    }
  }

  Shape shape_, strides_;       // of the output and of the input
  std::vector<Shape> sources_;  // for each axis that changes; -1 for the fill
  T fill_{};
};

// Interpolates along one axis: [outer, from, inner] becomes [outer, to, inner].
class ResizePass {
 public:
  ResizePass(const ops::Resize& op, const TensorType& input, int64_t axis)
      : outer_(input.extent(0, axis)),
        from_(input.shape[axis]),
        to_(op.shape[axis]),
        inner_(input.extent(axis + 1, input.rank())),
        fill_(op.method.fill),
        table_(resize_taps(op, axis, from_)) {
    for (Tap& tap : table_.taps) tap.offset *= inner_;
  }

  void run(const Call& call, const float* x, float* y) const {
    call.for_ranges(outer_ * to_, inner_, [&](int64_t first, int64_t last) {
      const float* line = x + first / to_ * from_ * inner_;
      for (int64_t item = first, i = first % to_; item < last; ++item) {
        blend(line, table_.of(i), fill_, y + item * inner_, inner_);
        if (++i < to_) continue;
        i = 0;
        line += from_ * inner_;
      }
    });
  }

 private:
  int64_t outer_, from_, to_, inner_;
  float fill_;
  AxisTaps table_;
};

// Adds the taps of the table's last position, on an axis of `size`. The filter is wider by 1 / `sharpness`.
void add_taps(const ops::Resize::Method& method, double position, double sharpness, int64_t size,
              AxisTaps& table) {
  const bool is_cubic = method.interpolation == ops::Interpolation::kCubic;
  const double reach = (is_cubic ? 2 : 1) / sharpness;
  std::vector<Tap>& taps = table.taps;
  double total = 0;
  for (auto i = static_cast<int64_t>(std::floor(position - reach)) + 1; i < position + reach; ++i) {
    const auto distance = static_cast<float>((i - position) * sharpness);
    const float weight =
        is_cubic ? cubic_weight(distance, method.cubic_coefficient) : linear_weight(distance);
    const int64_t source = std::clamp<int64_t>(i, 0, size - 1);
    if (weight == 0 || (method.exclude_outside && source != i)) continue;
    if (std::ssize(taps) == table.bounds.back() || taps.back().offset != source) taps.push_back({source, 0});
    taps.back().weight += weight;
    total += weight;
  }
  for (Tap& tap : std::span(taps).subspan(table.bounds.back()))
    tap.weight = static_cast<float>(tap.weight / total);
}

Routine interpolating_resize(const ops::Resize& op, TensorType type, const Axes& axes) {
  std::vector<ResizePass> passes;
  int64_t between = 0;
  for (const int64_t axis : axes) {
    if (!passes.empty()) between = std::max(between, type.elements());
    passes.emplace_back(op, type, axis);
    type.shape[axis] = op.shape[axis];
  }
  const auto run = [passes = std::move(passes), between](const Call& call) {
    const auto* x = call.input<float>(0);
    for (size_t i = 0; i < passes.size(); ++i) {
      float* y = i + 1 == passes.size() ? call.output<float>()
                                        : reinterpret_cast<float*>(call.workspace) + i % 2 * between;
      passes[i].run(call, x, y);
      x = y;
    }
  };
  return {.kernel = "resize", .run = run, .workspace_bytes = (axes.size() > 2 ? 2 : 1) * between * 4};
}

}  // namespace

AxisTaps resize_taps(const ops::Resize& op, int64_t axis, int64_t input_size) {
  const ops::Resize::Method& method = op.method;
  AxisTaps table;
  for (int64_t i = 0; i < op.shape[axis]; ++i) {
    const std::optional<float> position = source_position(op, axis, input_size, i);
    if (position && method.interpolation == ops::Interpolation::kNearest) {
      table.taps.push_back({nearest_element(method.nearest, *position, input_size), 1});
    } else if (position) {
      add_taps(method, *position, method.antialias ? std::min(op.scales[axis], 1.0f) : 1, input_size, table);
    }
    table.bounds.push_back(std::ssize(table.taps));
  }
  return table;
}

Axes resize_order(const ops::Resize& op, const Shape& input) {
  Axes axes = ops::identity_order(std::ssize(input));
  std::erase_if(axes, [&](int64_t axis) { return !op.changes(axis); });
  const auto growth = [&](int64_t axis) {
    return std::pair{static_cast<double>(op.shape[axis]) / input[axis], -axis};
  };
  std::sort(axes.begin(), axes.end(), [&](int64_t a, int64_t b) { return growth(a) < growth(b); });
  return axes;
}

Result<Routine> prepare(const ops::Resize& op, const StepContext& step) {
  const TensorType& input = step.inputs[0];
  const Axes axes = resize_order(op, input.shape);
  if (axes.empty()) return prepare(ops::Expand{op.shape}, step);
  if (op.method.interpolation != ops::Interpolation::kNearest) {
    EW_TRY(step.expect_float32());
    return interpolating_resize(op, input, axes);
  }
  return with_same_size(input.dtype, [&](auto zero) {
    return Routine{"resize_nearest", NearestResizer<decltype(zero)>(op, input, std::ranges::max(axes))};
  });
}

}  // namespace edgewise::runtime
