// Transpose, Slice and Expand all read their input with strides and write it densely.
#include "runtime/any_type.h"
#include "runtime/routine.h"
#include "runtime/walk.h"

namespace edgewise::runtime {
namespace {

template <class T>
Routine copy_runs(const Walk<1>& walk, int64_t start) {
  return {"copy", [=](const Call& call) {
            const int64_t step = walk.steps()[0];
            call.for_ranges(walk.elements(), 1, [&](int64_t first, int64_t last) {
              walk.for_each_run(first, last, [&](int64_t element, const auto& offsets, int64_t count) {
                const T* from = call.input<T>(0) + start + offsets[0];
                T* to = call.output<T>() + element;
                if (step == 1) return void(std::copy_n(from, count, to));
                for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
              });
            });
          }};
}

// One plane of a true transposition: `rows` are consecutive in the input, and `columns` in the output.
struct Plane {
  int64_t rows, output_stride, columns, input_stride;
  static constexpr int64_t kTile = 16;
};

// In tiles, so that each cache line of either side is used whole while it is near. The plane comes by value,
// since stores of bytes could alias a reference.
template <class T>
void copy_plane_rows(const Plane p, const T* from, T* to, int64_t first_row, int64_t last_row) {
  if (p.columns == 3) {  // a colour picture on its way in
    for (int64_t r = first_row; r < last_row; ++r) {
      T* pixel = to + r * p.output_stride;
      pixel[0] = from[r], pixel[1] = from[p.input_stride + r], pixel[2] = from[2 * p.input_stride + r];
    }
    return;
  }
  for (int64_t left = 0; left < p.columns; left += Plane::kTile) {
    const int64_t right = std::min(p.columns, left + Plane::kTile);
    for (int64_t r = first_row; r < last_row; ++r) {
      for (int64_t c = left; c < right; ++c) to[r * p.output_stride + c] = from[c * p.input_stride + r];
    }
  }
}

template <class T>
Routine copy_planes(const Walk<1>& walk, size_t row_axis, int64_t start) {
  Shape shape, input_strides;
  for (const auto& axis : walk.axes()) {
    shape.push_back(axis.size);
    input_strides.push_back(axis.strides[0]);
  }
  const Shape output_strides = strides_of(shape);
  const Plane plane{shape[row_axis], output_strides[row_axis], shape.back(), input_strides.back()};
  shape[row_axis] = shape.back() = 1;
  const Walk<2> planes(shape, {input_strides, output_strides});
  const int64_t band = Plane::kTile * divide_up(4 * Plane::kTile, plane.columns);
  const int64_t bands = divide_up(plane.rows, band);
  return {
      "transpose", [=](const Call& call) {
        call.for_ranges(planes.elements() * bands, band * plane.columns, [&](int64_t first, int64_t last) {
          planes.for_each_element(first / bands, divide_up(last, bands), [&](int64_t index, const auto& at) {
            for (int64_t b = std::max<int64_t>(first - index * bands, 0);
                 b < std::min(last - index * bands, bands); ++b) {
              copy_plane_rows(plane, call.input<T>(0) + start + at[0], call.output<T>() + at[1], b * band,
                              std::min(plane.rows, (b + 1) * band));
            }
          });
        });
      }};
}

Routine strided_copy(const TensorType& output, const Shape& input_strides, int64_t start) {
  const Walk<1> walk(output.shape, {input_strides});
  return with_same_size(output.dtype, [&](auto zero) {
    using T = decltype(zero);
    for (size_t axis = 0; axis + 1 < walk.axes().size(); ++axis) {
      if (walk.axes()[axis].strides[0] == 1 && walk.steps()[0] > 1) return copy_planes<T>(walk, axis, start);
    }
    return copy_runs<T>(walk, start);
  });
}

}  // namespace

Result<Routine> prepare(const ops::Reshape& /*op*/, const StepContext& /*step*/) { return Routine{"view"}; }

Result<Routine> prepare(const ops::Transpose& op, const StepContext& step) {
  return strided_copy(step.outputs[0], ops::permuted(strides_of(step.inputs[0].shape), op.order), 0);
}

Result<Routine> prepare(const ops::Slice& op, const StepContext& step) {
  Shape strides = strides_of(step.inputs[0].shape);
  int64_t start = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    start += op.starts[axis] * strides[axis];
    strides[axis] *= op.steps[axis];
  }
  return strided_copy(step.outputs[0], strides, start);
}

Result<Routine> prepare(const ops::Expand& op, const StepContext& step) {
  return strided_copy(step.outputs[0], broadcast_strides(step.inputs[0].shape, op.shape.size()), 0);
}

}  // namespace edgewise::runtime
