#include "engine/opencl/lowering.h"

#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {

LoweredPlan::LoweredPlan(const Plan& plan, const std::vector<bool>& on_cpu, const DeviceInfo& device,
                         const Options& options)
    : plan_(plan),
      on_cpu_(on_cpu),
      device_(device),
      options_(options),
      views_(runtime::find_views(plan, on_cpu)) {
  const std::vector<bool> is_fp16 = find_fp16_owners();
  for (TensorId id = 0; id < plan.tensors.size(); ++id) {
    const auto& [type, constant] = plan.tensors[id];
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
  std::vector<bool> is_fp16(plan_.tensors.size(), true);
  const auto keep_wide = [&](TensorId id) { is_fp16[views_.tensors[id].owner] = false; };
  for (const Plan::Binding& input : plan_.inputs) keep_wide(input.tensor);
  for (const Plan::Binding& output : plan_.outputs) keep_wide(output.tensor);
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Plan::Step& step = plan_.steps[i];
    if (on_cpu_[i]) std::for_each(step.inputs.begin(), step.inputs.end(), keep_wide);
    for (const TensorId id : step.outputs) {
      if (on_cpu_[i] || !(may_be[id] || views_.is_free(i))) keep_wide(id);
    }
  }
  return is_fp16;
}

// Whether the step is an activation that the convolution before it applies in its epilogue.
bool LoweredPlan::is_fused(size_t step) const {
  if (step >= plan_.steps.size() || !views_.fusible_input[step] || on_cpu_[step - 1] || on_cpu_[step])
    return false;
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
  Step context{.device = device_,
               .options = options_,
               .output = operand(last.outputs[0]),
               .in_place = views_.in_place[step]};
  if (is_fused(step + 1)) context.activation = *last.op.as<ops::Unary>();
  for (const TensorId id : own.inputs) {
    const std::optional<Tensor>& constant = plan_.tensors[id].constant;
    context.inputs.push_back(operand(id));
    context.constants.push_back(constant ? &*constant : nullptr);
  }
  return lowering_of(own.op)(own.op, context);
}

}  // namespace edgewise::opencl
