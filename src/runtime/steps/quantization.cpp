#include <cmath>
#include <limits>

#include "runtime/any_type.h"
#include "runtime/routine.h"
#include "runtime/walk.h"

namespace edgewise::runtime {
namespace {

// What the kernels take: uint8, with one scale and one zero point.
bool is_per_tensor_uint8(const StepContext& step) {
  return step.inputs[1].elements() == 1 && step.inputs[2].dtype == DType::kUint8;
}

Result<void> expect_float32_scale(const StepContext& step) {
  if (step.inputs[1].dtype != DType::kFloat32) return unsupported("it has no kernel for such a scale");
  return {};
}

// Calls make(zero) with the integer type of the levels.
template <class Make>
Routine for_level_type(DType dtype, const Make& make) {
  return with_storage_type(dtype, [&](auto zero) -> Routine {
    if constexpr (std::is_integral_v<decltype(zero)> && sizeof zero <= 4) return make(zero);
    return {};  // the shape rule lets no other type through
  });
}

template <class Level>
Routine quantize_any(const Walk<3>& walk) {
  return {"quantize_any", [walk](const Call& call) {
            walk.for_each_element(0, walk.elements(), [&](int64_t element, const auto& at) {
              using Limits = std::numeric_limits<Level>;
              const double level =
                  double{std::nearbyint(call.input<float>(0)[at[0]] / call.input<float>(1)[at[1]])} +
                  call.input<Level>(2)[at[2]];
              call.output<Level>()[element] =
                  static_cast<Level>(std::fmin(std::fmax(level, Limits::min()), Limits::max()));
            });
          }};
}

template <class Level>
Routine dequantize_any(const Walk<3>& walk) {
  return {"dequantize_any", [walk](const Call& call) {
            walk.for_each_element(0, walk.elements(), [&](int64_t element, const auto& at) {
              const int64_t centred = int64_t{call.input<Level>(0)[at[0]]} - call.input<Level>(2)[at[2]];
              call.output<float>()[element] = static_cast<float>(centred) * call.input<float>(1)[at[1]];
            });
          }};
}

}  // namespace

Result<Routine> prepare(const ops::Quantize& /*op*/, const StepContext& step) {
  EW_TRY(step.expect_float32());
  EW_TRY(expect_float32_scale(step));
  if (!is_per_tensor_uint8(step)) {
    const auto walk = Walk<3>::broadcasting(step.outputs[0].shape, step.inputs);
    return for_level_type(step.inputs[2].dtype,
                          [&](auto zero) { return quantize_any<decltype(zero)>(walk); });
  }
  const auto run = [count = step.inputs[0].elements(), kernel = step.kernels.quantize](const Call& call) {
    const auto rounding = ops::Rounding::to_uint8(*call.input<uint8_t>(2));
    call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernel(call.input<float>(0) + first, call.output<uint8_t>() + first, last - first,
             *call.input<float>(1), rounding);
    });
  };
  return Routine{step.kernel_name("quantize"), run};
}

Result<Routine> prepare(const ops::Dequantize& /*op*/, const StepContext& step) {
  EW_TRY(expect_float32_scale(step));
  if (!is_per_tensor_uint8(step)) {
    const auto walk = Walk<3>::broadcasting(step.outputs[0].shape, step.inputs);
    return for_level_type(step.inputs[2].dtype,
                          [&](auto zero) { return dequantize_any<decltype(zero)>(walk); });
  }
  const auto run = [count = step.inputs[0].elements(), kernel = step.kernels.dequantize](const Call& call) {
    call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernel(call.input<uint8_t>(0) + first, call.output<float>() + first, last - first,
             *call.input<float>(1), *call.input<uint8_t>(2));
    });
  };
  return Routine{step.kernel_name("dequantize"), run};
}

Result<Routine> prepare(const ops::QuantizedAdd& op, const StepContext& step) {
  const auto run = [op, count = step.inputs[0].elements(), kernel = step.kernels.add_u8](const Call& call) {
    call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernel(op, call.input<uint8_t>(0) + first, call.input<uint8_t>(1) + first,
             call.output<uint8_t>() + first, last - first);
    });
  };
  return Routine{step.kernel_name("add_u8"), run};
}

Result<Routine> prepare(const ops::QuantizedMul& op, const StepContext& step) {
  const auto run = [op, walk = Walk<2>::broadcasting(step.outputs[0].shape, step.inputs)](const Call& call) {
    walk.for_each_element(0, walk.elements(), [&](int64_t element, const auto& at) {
      const int64_t product =
          (call.input<uint8_t>(0)[at[0]] - op.a_zero) * (call.input<uint8_t>(1)[at[1]] - op.b_zero);
      const float real = std::fmax(static_cast<float>(product) * op.scale, op.rounding.clamp.low);
      call.output<uint8_t>()[element] =
          static_cast<uint8_t>(std::lrint(op.rounding.clamp(real)) + op.rounding.zero_point);
    });
  };
  return Routine{"multiply_u8", run};
}

Result<Routine> prepare(const ops::Lookup& /*op*/, const StepContext& step) {
  return Routine{"lookup", [count = step.inputs[0].elements()](const Call& call) {
                   call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
                     const uint8_t *x = call.input<uint8_t>(0), *table = call.input<uint8_t>(1);
                     std::transform(x + first, x + last, call.output<uint8_t>() + first,
                                    [table](uint8_t level) { return table[level]; });
                   });
                 }};
}

}  // namespace edgewise::runtime
