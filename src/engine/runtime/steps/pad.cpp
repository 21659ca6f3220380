#include "engine/runtime/any_type.h"
#include "engine/runtime/axis_taps.h"
#include "engine/runtime/routine.h"

namespace edgewise::runtime {
namespace {

// A line runs along the last padded axis. Its items are blocks: everything that the later axes hold.
template <class T>
struct LinePadder {
  ops::Pad op;
  Shape input, output, input_strides;
  int64_t axis;

  // Null where the whole line is padding.
  const T* source_of(const T* data, int64_t line) const {
    for (int64_t outer = axis - 1; outer >= 0; line /= output[outer--]) {
      const int64_t source = pad_source(op.mode, line % output[outer] - op.before[outer], input[outer]);
      if (source < 0) return nullptr;
      data += source * input_strides[outer];
    }
    return data;
  }

  void write(const T* from, T fill, T* to) const {
    const int64_t block = input_strides[axis], size = input[axis];
    if (!from) return void(std::fill_n(to, output[axis] * block, fill));
    const auto pad = [&](int64_t first, int64_t last) {
      if (op.mode == ops::PadMode::kConstant) return void(to = std::fill_n(to, (last - first) * block, fill));
      for (int64_t i = first; i < last; ++i)
        to = std::copy_n(from + pad_source(op.mode, i, size) * block, block, to);
    };
    pad(-op.before[axis], 0);
    to = std::copy_n(from, size * block, to);
    pad(size, size + op.after[axis]);
  }

  void operator()(const Call& call) const {
    const int64_t length = output[axis] * input_strides[axis];
    call.for_ranges(product(output) / length, length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        write(source_of(call.input<T>(0), line), *call.input<T>(1), call.output<T>() + line * length);
      }
    });
  }
};

}  // namespace

int64_t pad_source(ops::PadMode mode, int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  const auto modulo = [&](int64_t period) { return (position % period + period) % period; };
  switch (mode) {
    case ops::PadMode::kConstant: return -1;
    case ops::PadMode::kEdge: return position < 0 ? 0 : size - 1;
    case ops::PadMode::kWrap: return modulo(size);
    default: return size == 1 ? 0 : size - 1 - std::abs(modulo(2 * size - 2) - (size - 1));
  }
}

Result<Routine> prepare(const ops::Pad& op, const StepContext& step) {
  const TensorType& input = step.inputs[0];
  if (input.rank() == 0) return prepare(ops::Expand{}, step);
  int64_t axis = input.rank() - 1;
  while (axis > 0 && op.before[axis] == 0 && op.after[axis] == 0) --axis;
  return with_same_size(input.dtype, [&](auto zero) {
    return Routine{"pad", LinePadder<decltype(zero)>{op, input.shape, step.outputs[0].shape,
                                                     strides_of(input.shape), axis}};
  });
}

}  // namespace edgewise::runtime
