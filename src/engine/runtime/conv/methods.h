// The convolution algorithms. Each estimates its cost, and steps/convolution.cpp picks among them.
#pragma once

#include <cmath>

#include "engine/runtime/conv/problem.h"

namespace edgewise::runtime {

// What is known of a convolution's weights.
struct ConvWeights {
  const Tensor* values;  // null if not constant
  int64_t bits;          // enough for any weight
};

struct ConvMethod {
  double cost;  // in the time of a float multiply-accumulate
  // `band_scale` multiplies the band size that the method would choose.
  std::function<Routine(double band_scale)> prepare;
};

using ConvMethods = std::vector<ConvMethod>;

// The cost of one weight: `products` fp32 multiply-accumulates, mostly overlapped with loading its `bytes`.
inline double cost_of_weight(const StepContext& step, double products, double bytes) {
  // Memory bandwidth barely depends on the vector width, so a byte costs more products under wide vectors.
  const bool is_wide = step.kernels.gemm_f32[0].nr > 32;
  const bool is_split = is_double_pumped() && is_wide == cpu_supports(Isa::kAvx512);
  const double cost_of_byte = (is_wide ? 4.4 : 2.2) / (is_split ? 2 : 1);
  return std::hypot(products, bytes * cost_of_byte);
}

// A ConvMethod keeps references to the arguments of the function that made it.
template <class Input>
ConvMethod gemm_method(const ConvOf<Input>& op, const ConvProblem& problem, const ConvWeights& weights,
                       std::span<const kernels::GemmKernel<Input>> gemm, const StepContext& step);
// Adds none where Winograd's method does not apply. Integer weights must be int8.
void add_winograd_methods(const ops::Conv& op, const ConvProblem& problem, const ConvWeights& weights,
                          const StepContext& step, ConvMethods& methods);
void add_winograd_methods(const ops::QuantizedConv& op, const ConvProblem& problem,
                          const ConvWeights& weights, const StepContext& step, ConvMethods& methods);
// Adds one where much of the window lies on padding. The weights must be constant, and the output not int32.
template <class Input>
void add_tap_method(const ConvOf<Input>& op, const ConvProblem& problem,
                    std::span<const kernels::GemmKernel<Input>> gemm, const StepContext& step,
                    ConvMethods& methods);
// For thin groups too. The weights must be constant. Quantized layers need sums below 2^24.
ConvMethod depthwise_method(const ops::Conv& op, const ConvProblem& problem, const StepContext& step);
ConvMethod depthwise_method(const ops::QuantizedConv& op, const ConvProblem& problem,
                            const StepContext& step);
bool suits_depthwise_dots(const ConvProblem& problem);
// For such a layer with int8 weights, where the kernels have `depthwise_dots`.
ConvMethod depthwise_dot_method(const ops::QuantizedConv& op, const ConvProblem& problem,
                                const StepContext& step);

}  // namespace edgewise::runtime
