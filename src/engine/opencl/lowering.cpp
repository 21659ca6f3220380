#include "engine/opencl/lowering.h"

#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {
namespace {

// The scales of dynamic quantization, and what is computed from them alone. They would underflow in fp16.
std::vector<bool> find_computed_scales(const Plan& plan) {
  std::vector<bool> is_scale(plan.tensors.size());
  for (const Plan::Step& step : plan.steps) {
    if (step.op.is<ops::DynamicQuantize>()) {
      is_scale[step.outputs[1]] = is_scale[step.outputs[2]] = true;
      continue;
    }
    is_scale[step.outputs[0]] = std::ranges::all_of(
        step.inputs, [&](TensorId id) { return is_scale[id] || plan.tensors[id].constant; });
  }
  return is_scale;
}

}  // namespace

LoweredPlan::LoweredPlan(const Plan& plan, const std::vector<bool>& on_cpu, const Context& context,
                         const Options& options)
    : plan_(plan),
      on_cpu_(on_cpu),
      context_(context),
      options_(options),
      views_(runtime::find_views(plan, on_cpu)) {
  const std::vector<bool> is_fp16 = find_fp16_owners();
  for (TensorId id = 0; id < plan.tensors.size(); ++id) {
    const TensorType& type = plan.tensors[id].type;
    const std::optional<Tensor>& constant = plan.tensors[id].constant;
    const bool is_narrowed = is_fp16[id] && type.dtype == DType::kFloat32;
    owners_.push_back(constant ? Operand::constant(*constant)
                               : Operand::dense({is_narrowed ? DType::kFloat16 : type.dtype, type.shape}));
  }
}

// Which owners are stored as fp16. Under kAuto, every tensor written into one must be fp16 in the model.
std::vector<bool> LoweredPlan::find_fp16_owners() const {
  std::vector<bool> may_be(plan_.tensors.size(), options_.precision == Precision::kFp16);
  for (const Plan::Step& step : plan_.steps) {
    const auto* conv = step.op.as<ops::Conv>();
    if (conv && conv->in_halves && options_.precision == Precision::kAuto)
      may_be[step.inputs[0]] = may_be[step.outputs[0]] = true;
  }
  const std::vector<bool> is_scale = find_computed_scales(plan_);
  std::vector<bool> is_fp16(plan_.tensors.size(), true);
  const auto keep_wide = [&](TensorId id) { is_fp16[views_.tensors[id].owner] = false; };
  for (const Plan::Binding& input : plan_.inputs) keep_wide(input.tensor);
  for (const Plan::Binding& output : plan_.outputs) keep_wide(output.tensor);
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Plan::Step& step = plan_.steps[i];
    if (on_cpu_[i]) std::for_each(step.inputs.begin(), step.inputs.end(), keep_wide);
    for (const TensorId id : step.outputs) {
      if (on_cpu_[i] || is_scale[id] || !(may_be[id] || views_.is_free(i))) keep_wide(id);
    }
  }
  return is_fp16;
}

// Whether the step is an activation that the convolution before it applies in its epilogue.
bool LoweredPlan::is_fused(size_t step) const {
  if (step >= plan_.steps.size() || !views_.fusible_input[step] || on_cpu_[step - 1] || on_cpu_[step])
    return false;
  const auto* quantized = plan_.steps[step - 1].op.as<ops::QuantizedConv>();
  if (quantized && !quantized->epilogue.empty()) return false;  // which has an activation of its own
  return plan_.steps[step].op.is<ops::Unary>() &&
         plan_.steps[step - 1].op.is<ops::Conv, ops::ConvTranspose, ops::QuantizedConv, ops::ScaledDense>();
}

Operand LoweredPlan::operand(TensorId id) const {
  const runtime::View& view = views_.tensors[id];
  const Operand& owner = owners_[view.owner];
  return {owner.memory, owner.storage, plan_.tensors[id].type.shape, view.strides, view.offset};
}

Candidates LoweredPlan::candidates(size_t step) const {
  if (is_fused(step) || views_.is_free(step)) return {{is_fused(step) ? "fused" : "view"}};
  const Plan::Step &own = plan_.steps[step], &last = plan_.steps[is_fused(step + 1) ? step + 1 : step];
  Step lowered{.device = context_.device,
               .options = options_,
               .dot_product = context_.dot_product,
               .output = operand(last.outputs[0]),
               .in_place = views_.in_place[step]};
  for (size_t i = 1; i < own.outputs.size(); ++i) lowered.other_outputs.push_back(operand(own.outputs[i]));
  if (is_fused(step + 1)) lowered.activation = *last.op.as<ops::Unary>();
  for (const TensorId id : own.inputs) {
    const std::optional<Tensor>& constant = plan_.tensors[id].constant;
    lowered.inputs.push_back(operand(id));
    lowered.constants.push_back(constant ? &*constant : nullptr);
  }
  return lowering_of(own.op)(own.op, lowered);
}

}  // namespace edgewise::opencl
