#include <cmath>
#include <limits>

#include "engine/runtime/any_type.h"
#include "engine/runtime/elementwise.h"

namespace edgewise::runtime {
namespace {

// What the kernels take: uint8, with one scale and one zero point.
bool is_per_tensor_uint8(const StepContext& step) {
  return step.inputs[1].elements() == 1 && step.inputs[2].dtype == DType::kUint8;
}

Result<void> expect_float32_scale(const StepContext& step) {
  if (step.inputs[1].dtype != DType::kFloat32) return unsupported("the scale must be float32");
  return {};
}

// Calls make(zero) with the integer type of the quantized values.
template <class Make>
Routine for_quantized_type(DType dtype, const Make& make) {
  return with_storage_type(dtype, [&](auto zero) -> Routine {
    if constexpr (std::is_integral_v<decltype(zero)> && sizeof zero <= 4) return make(zero);
    return {};  // the shape rule lets no other type through
  });
}

template <class Quantized>
Routine quantize_any(const StepContext& step) {
  return elementwise_routine("quantize_any", step, 3, [](const ElementRun& run) {
    using Limits = std::numeric_limits<Quantized>;
    for (int64_t i = 0; i < run.count; ++i) {
      const float scaled = run.operand<float>(0)[i] / run.operand<float>(1)[i * run.steps[1]];
      const double quantized = double{std::nearbyint(scaled)} + run.operand<Quantized>(2)[i * run.steps[2]];
      run.output<Quantized>()[i] =
          static_cast<Quantized>(std::fmin(std::fmax(quantized, Limits::min()), Limits::max()));
    }
  });
}

template <class Quantized>
Routine dequantize_any(const StepContext& step) {
  return elementwise_routine("dequantize_any", step, 3, [](const ElementRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      const int64_t minus_zero =
          int64_t{run.operand<Quantized>(0)[i]} - run.operand<Quantized>(2)[i * run.steps[2]];
      run.output<float>()[i] = static_cast<float>(minus_zero) * run.operand<float>(1)[i * run.steps[1]];
    }
  });
}

}  // namespace

Result<Routine> prepare(const ops::Quantize& /*op*/, const StepContext& step) {
  EW_TRY(step.expect_float32());
  EW_TRY(expect_float32_scale(step));
  if (!is_per_tensor_uint8(step))
    return for_quantized_type(step.inputs[2].dtype,
                              [&](auto zero) { return quantize_any<decltype(zero)>(step); });
  const auto apply = [kernel = step.kernels.quantize](const ElementRun& run) {
    kernel(run.operand<float>(0), run.output<uint8_t>(), run.count, *run.band.input<float>(1),
           ops::Rounding::to_uint8(*run.band.input<uint8_t>(2)));
  };
  return elementwise_routine(step.kernel_name("quantize"), step, 1, apply);
}

Result<Routine> prepare(const ops::Dequantize& /*op*/, const StepContext& step) {
  EW_TRY(expect_float32_scale(step));
  if (!is_per_tensor_uint8(step))
    return for_quantized_type(step.inputs[2].dtype,
                              [&](auto zero) { return dequantize_any<decltype(zero)>(step); });
  const auto apply = [kernel = step.kernels.dequantize](const ElementRun& run) {
    kernel(run.operand<uint8_t>(0), run.output<float>(), run.count, *run.band.input<float>(1),
           *run.band.input<uint8_t>(2));
  };
  return elementwise_routine(step.kernel_name("dequantize"), step, 1, apply);
}

Result<Routine> prepare(const ops::DynamicQuantize& /*op*/, const StepContext& step) {
  const auto run = [&kernels = step.kernels, count = step.inputs[0].elements()](const Call& call) {
    const auto* x = call.input<float>(0);
    const auto [low, high] = count > 0 ? kernels.range_with_zero(x, count) : ops::Clamp{0, 0};
    const float scale = *call.output<float>(1) = (low == high ? 1 : high - low) / 255, offset = 0 - low;
    kernels.quantize(&offset, call.output<uint8_t>(2), 1, scale, {});
    const auto rounding = ops::Rounding::to_uint8(*call.output<uint8_t>(2));
    call.for_ranges(count, 1, [&](int64_t first, int64_t last) {
      kernels.quantize(x + first, call.output<uint8_t>() + first, last - first, scale, rounding);
    });
  };
  return Routine{step.kernel_name("dynamic_quantize"), run};
}

Result<Routine> prepare(const ops::ToFloat8& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  EW_TRY(expect_float32_scale(step));
  return elementwise_routine("to_float8", step, 2, [op](const ElementRun& run) {
    for (int64_t i = 0; i < run.count; ++i)
      run.output<uint8_t>()[i] =
          ops::Float8::from(run.operand<float>(0)[i] / run.operand<float>(1)[i * run.steps[1]], op.saturates);
  });
}

Result<Routine> prepare(const ops::FromFloat8& /*op*/, const StepContext& step) {
  EW_TRY(expect_float32_scale(step));
  std::array<float, 256> values{};
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = ops::Float8::value_of(bits);
  return elementwise_routine("from_float8", step, 2, [values](const ElementRun& run) {
    for (int64_t i = 0; i < run.count; ++i)
      run.output<float>()[i] = values[run.operand<uint8_t>(0)[i]] * run.operand<float>(1)[i * run.steps[1]];
  });
}

Result<Routine> prepare(const ops::QuantizedAdd& op, const StepContext& step) {
  const auto apply = [op, kernel = step.kernels.add_u8](const ElementRun& run) {
    kernel(op, run.operand<uint8_t>(0), run.operand<uint8_t>(1), run.output<uint8_t>(), run.count);
  };
  return elementwise_routine(step.kernel_name("add_u8"), step, 2, apply);
}

Result<Routine> prepare(const ops::QuantizedMul& op, const StepContext& step) {
  if (step.inputs[1].dtype == DType::kFloat32) {
    return elementwise_routine(step.kernel_name("gate_u8"), step, 2,
                               [op, kernel = step.kernels.gate_u8](const ElementRun& run) {
                                 kernel(op, run.operand<uint8_t>(0), run.operand<float>(1), run.steps[1],
                                        run.output<uint8_t>(), run.count);
                               });
  }
  const auto apply = [op, kernel = step.kernels.multiply_u8](const ElementRun& run) {
    const uint8_t *a = run.operand<uint8_t>(0), *b = run.operand<uint8_t>(1);
    if (run.steps[0] == run.steps[1]) return kernel(op, a, b, run.output<uint8_t>(), run.count);
    std::array<uint8_t, 512> repeated;
    repeated.fill(run.steps[0] ? *b : *a);
    for (int64_t done = 0; done < run.count; done += std::ssize(repeated)) {
      kernel(op, run.steps[0] ? a + done : repeated.data(), run.steps[1] ? b + done : repeated.data(),
             run.output<uint8_t>() + done, std::min<int64_t>(run.count - done, repeated.size()));
    }
  };
  return elementwise_routine(step.kernel_name("multiply_u8"), step, 2, apply);
}

Result<Routine> prepare(const ops::Lookup& /*op*/, const StepContext& step) {
  const auto apply = [kernel = step.kernels.lookup](const ElementRun& run) {
    kernel(run.band.input<uint8_t>(1), run.operand<uint8_t>(0), run.output<uint8_t>(), run.count);
  };
  return elementwise_routine(step.kernel_name("lookup"), step, 1, apply);
}

}  // namespace edgewise::runtime
