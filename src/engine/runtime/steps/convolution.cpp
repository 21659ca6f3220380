// Picks, for each convolution, one of the methods in conv/.
#include "engine/runtime/conv/methods.h"
#include "engine/runtime/conv/weight_bounds.h"

namespace edgewise::runtime {
namespace {

// The choices are the methods that could well be fastest, and then the cheapest method with other band sizes.
Routine prepare_chosen(ConvMethods methods, const StepContext& step) {
  constexpr double kBandScales[] = {2, 0.5}, kHopelessCost = 1.7;
  std::stable_sort(methods.begin(), methods.end(),
                   [](const auto& a, const auto& b) { return a.cost < b.cost; });
  while (methods.back().cost > kHopelessCost * methods.front().cost) methods.pop_back();
  const size_t choices = methods.size() + std::size(kBandScales),
               choice = static_cast<size_t>(step.choice) % choices;
  Routine routine = choice < methods.size() ? methods[choice].prepare(1)
                                            : methods[0].prepare(kBandScales[choice - methods.size()]);
  routine.choices = static_cast<int64_t>(choices);
  return routine;
}

// A depthwise kernel gives each channel a lane, and is several times slower if they do not fill a vector. So
// a layer that is too thin for AVX-512 takes AVX2's kernels.
StepContext with_full_vectors(const ConvProblem& p, const StepContext& step) {
  constexpr int64_t kAvx512Lanes = 16;
  const Isa isa = step.kernels.isa;
  if ((isa != Isa::kAvx512 && isa != Isa::kAvx512Vnni) || p.output.channels >= kAvx512Lanes ||
      !p.is_depthwise())
    return step;
  return {kernels::kernels_for(Isa::kAvx2),
          step.threads,
          step.store,
          step.inputs,
          step.outputs,
          step.constants,
          step.input_strides,
          step.output_strides,
          step.in_place,
          step.choice};
}

}  // namespace

Result<Routine> prepare(const ops::Conv& op, const StepContext& given) {
  EW_TRY(given.expect_float32());
  const ConvProblem problem = EW_TRY(ConvProblem::of(op.geometry, ops::Conv::kResidual, given));
  const StepContext step = with_full_vectors(problem, given);
  const DType dtype = step.inputs[ops::Conv::kWeights].dtype;
  const ConvWeights weights{step.constants[ops::Conv::kWeights], 8 * size_of(dtype)};
  if (!weights.values && dtype != DType::kFloat32)
    return unsupported("weights that are not constant must be float32");
  if (weights.values && problem.is_depthwise())
    return prepare_chosen({depthwise_method(op, problem, step)}, step);

  const bool may_sum_in_fp16 = op.in_halves && dtype == DType::kFloat16 && step.constants[ops::Conv::kBias];
  if (may_sum_in_fp16 && op.emulates_fp16)
    return prepare_chosen({gemm_method<Half>(op, problem, weights, step.kernels.gemm_f16_or_emulated, step)},
                          step);

  ConvMethods methods = {gemm_method<float>(op, problem, weights, step.kernels.gemm_f32, step)};
  if (weights.values) add_winograd_methods(op, problem, weights, step, methods);
  if (weights.values) add_tap_method(op, problem, step.kernels.gemm_f32, step, methods);
  if (weights.values && problem.has_thin_groups()) methods.push_back(depthwise_method(op, problem, step));
  if (may_sum_in_fp16 && !step.kernels.gemm_f16.empty())
    methods.push_back(gemm_method<Half>(op, problem, weights, step.kernels.gemm_f16, step));
  return prepare_chosen(std::move(methods), step);
}

Result<Routine> prepare(const ops::QuantizedConv& op, const StepContext& given) {
  const ConvProblem problem = EW_TRY(ConvProblem::of(op.geometry, ops::QuantizedConv::kResidual, given));
  const StepContext step = with_full_vectors(problem, given);
  const Tensor* values = step.constants[ops::QuantizedConv::kWeights];
  if (!values) return unsupported("the weights must be constant");
  const ConvWeights weights{values, integer_weight_bits(*values, step.store)};
  ConvMethods methods;
  if ((problem.is_depthwise() || problem.has_thin_groups()) && op.output != DType::kInt32) {
    if (largest_integer_sum(op, step) <= 1 << 24) methods.push_back(depthwise_method(op, problem, step));
    if (suits_depthwise_dots(problem) && weights.bits <= 8 && step.kernels.depthwise_dots)
      methods.push_back(depthwise_dot_method(op, problem, step));
    if (problem.is_depthwise() && !methods.empty()) return prepare_chosen(std::move(methods), step);
  }

  methods.push_back(gemm_method<int16_t>(op, problem, weights, step.kernels.gemm_i16, step));
  if (weights.bits > 8) return prepare_chosen(std::move(methods), step);
  add_winograd_methods(op, problem, weights, step, methods);
  const bool has_narrow_sums = weights.bits == 4 && !step.kernels.gemm_u8_w4.empty();
  if (const auto bytes = has_narrow_sums ? step.kernels.gemm_u8_w4 : step.kernels.gemm_u8;
      !bytes.empty() && (!bytes[0].needs_small_pairs || has_small_pairs(step))) {
    methods.push_back(gemm_method<uint8_t>(op, problem, weights, bytes, step));
    if (bytes[0].needs_small_pairs && has_one_vector_multiplier()) methods.back().cost *= 2;
    if (op.output != DType::kInt32) add_tap_method(op, problem, bytes, step, methods);
  }
  return prepare_chosen(std::move(methods), step);
}

}  // namespace edgewise::runtime
