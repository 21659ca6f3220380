#include "kernels/scalar/functions.h"
#include "runtime/any_type.h"
#include "runtime/routine.h"
#include "runtime/walk.h"

namespace edgewise::runtime {
namespace {

bool is_all_float32(const StepContext& step) {
  return step.inputs[0].dtype == DType::kFloat32 && step.outputs[0].dtype == DType::kFloat32;
}

template <class Wide>
Routine unary_of_any_type(const ops::Unary& op, const TensorType& input, DType result) {
  return {"unary_any", [=](const Call& call) {
            for_each_chunk(input.elements(), [&](int64_t done, int64_t count) {
              WideChunk<Wide> x;
              x.load(call.input(0), input.dtype, done, count);
              for (int64_t i = 0; i < count; ++i) x.values[i] = kernels::scalar::apply(op, x.values[i]);
              x.store(call.output(), result, done, count);
            });
          }};
}

template <class Wide>
Routine binary_of_any_type(const ops::Binary& op, const Walk<2>& walk, DType dtype, DType result) {
  return {"binary_any", [=](const Call& call) {
            walk.for_each_run(0, walk.elements(), [&](int64_t element, const auto& offsets, int64_t length) {
              for_each_chunk(length, [&](int64_t done, int64_t count) {
                WideChunk<Wide> a, b;
                a.load(call.input(0), dtype, offsets[0] + done * walk.steps()[0], count, walk.steps()[0]);
                b.load(call.input(1), dtype, offsets[1] + done * walk.steps()[1], count, walk.steps()[1]);
                for (int64_t i = 0; i < count; ++i)
                  a.values[i] = kernels::scalar::apply(op, a.values[i], b.values[i]);
                a.store(call.output(), result, element + done, count);
              });
            });
          }};
}

template <class From, class To>
Routine cast_with(void (*kernel)(const From*, To*, int64_t), const StepContext& step) {
  return {step.kernel_name("cast"), [kernel, count = step.inputs[0].elements()](const Call& call) {
            call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
              kernel(call.input<From>(0) + first, call.output<To>() + first, last - first);
            });
          }};
}

}  // namespace

Result<Routine> prepare(const ops::Unary& op, const StepContext& step) {
  const TensorType& input = step.inputs[0];
  if (!is_all_float32(step)) {
    return with_wide_type(input.dtype, [&](auto wide) {
      return unary_of_any_type<decltype(wide)>(op, input, step.outputs[0].dtype);
    });
  }
  const auto run = [op, count = input.elements(), kernel = step.kernels.unary](const Call& call) {
    call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernel(op, call.input<float>(0) + first, call.output<float>() + first, last - first);
    });
  };
  return Routine{step.kernel_name(name_of(op.kind)), run};
}

Result<Routine> prepare(const ops::Binary& op, const StepContext& step) {
  const auto walk = Walk<2>::broadcasting(step.outputs[0].shape, step.inputs);
  if (!is_all_float32(step)) {
    return with_wide_type(step.inputs[0].dtype, [&](auto wide) {
      return binary_of_any_type<decltype(wide)>(op, walk, step.inputs[0].dtype, step.outputs[0].dtype);
    });
  }
  const auto run = [op, walk, kernel = step.kernels.binary](const Call& call) {
    call.for_ranges(walk.elements(), 1, [&](int64_t first, int64_t last) {
      walk.for_each_run(first, last, [&](int64_t element, const auto& offsets, int64_t count) {
        kernel(op, {call.input<float>(0) + offsets[0], walk.steps()[0], call.input<float>(1) + offsets[1],
                    walk.steps()[1], call.output<float>() + element, count});
      });
    });
  };
  return Routine{step.kernel_name(name_of(op.kind)), run};
}

Result<Routine> prepare(const ops::Select& /*op*/, const StepContext& step) {
  const auto walk = Walk<3>::broadcasting(step.outputs[0].shape, step.inputs);
  return with_same_size(step.outputs[0].dtype, [&](auto zero) {
    using T = decltype(zero);
    return Routine{"select", [walk](const Call& call) {
                     const auto* condition = call.input<uint8_t>(0);
                     const T *a = call.input<T>(1), *b = call.input<T>(2);
                     T* output = call.output<T>();
                     walk.for_each_element(0, walk.elements(), [=](int64_t element, const auto& offsets) {
                       output[element] = condition[offsets[0]] ? a[offsets[1]] : b[offsets[2]];
                     });
                   }};
  });
}

Result<Routine> prepare(const ops::Cast& op, const StepContext& step) {
  const std::pair types{step.inputs[0].dtype, op.to};
  if (types == std::pair{DType::kFloat32, DType::kFloat16}) return cast_with(step.kernels.to_half, step);
  if (types == std::pair{DType::kFloat16, DType::kFloat32}) return cast_with(step.kernels.from_half, step);
  return Routine{"cast_any", [to = op.to, from = step.inputs[0]](const Call& call) {
                   call.for_ranges(from.elements(), 1, [&](int64_t first, int64_t last) {
                     convert(call.input(0) + first * size_of(from.dtype), from.dtype,
                             call.output() + first * size_of(to), to, last - first);
                   });
                 }};
}

}  // namespace edgewise::runtime
