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
  find_fusions();
  const std::vector<bool> halves = find_halves();
  for (TensorId id = 0; id < plan.tensors.size(); ++id) {
    const auto& [type, constant] = plan.tensors[id];
    const bool is_narrowed = halves[id] && type.dtype == DType::kFloat32;
    owners_.push_back(constant ? Operand::constant(*constant)
                               : Operand::dense({is_narrowed ? DType::kFloat16 : type.dtype, type.shape}));
  }
}

// By owner. Under kAuto, all that is written into one must be a tensor that the model has in float16.
std::vector<bool> LoweredPlan::find_halves() const {
  std::vector<bool> may_be(plan_.tensors.size(), options_.precision == Precision::kFp16);
  for (const Plan::Step& step : plan_.steps) {
    const auto* conv = step.op.as<ops::Conv>();
    if (conv && conv->in_halves && options_.precision == Precision::kAuto)
      may_be[step.inputs[0]] = may_be[step.outputs[0]] = true;
  }
  std::vector<bool> halves(plan_.tensors.size(), true);
  const auto keep = [&](TensorId id) { halves[views_.tensors[id].owner] = false; };
  for (const Plan::Binding& input : plan_.inputs) keep(input.tensor);
  for (const Plan::Binding& output : plan_.outputs) keep(output.tensor);
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Plan::Step& step = plan_.steps[i];
    if (on_cpu_[i]) std::for_each(step.inputs.begin(), step.inputs.end(), keep);
    for (const TensorId id : step.outputs) {
      if (on_cpu_[i] || !(may_be[id] || views_.is_free(i))) keep(id);
    }
  }
  return halves;
}

void LoweredPlan::find_fusions() {
  std::vector<int64_t> readers(plan_.tensors.size());
  for (const Plan::Binding& output : plan_.outputs) ++readers[output.tensor];
  for (const Plan::Step& step : plan_.steps) {
    for (const TensorId id : step.inputs) ++readers[id];
  }
  is_fused_.resize(plan_.steps.size() + 1);
  for (size_t i = 1; i < plan_.steps.size(); ++i) {
    const Plan::Step &before = plan_.steps[i - 1], &step = plan_.steps[i];
    const TensorId passed = before.outputs[0];
    const bool has_epilogue = before.op.is<ops::Conv>() || before.op.is<ops::ConvTranspose>() ||
                              before.op.is<ops::QuantizedConv>() || before.op.is<ops::ScaledDense>();
    is_fused_[i] = has_epilogue && step.op.is<ops::Unary>() && !on_cpu_[i - 1] && !on_cpu_[i] &&
                   step.inputs[0] == passed && readers[passed] == 1;
  }
}

Operand LoweredPlan::operand(TensorId id) const {
  const runtime::View& view = views_.tensors[id];
  const Operand& owner = owners_[view.owner];
  return {owner.memory, owner.storage, plan_.tensors[id].type.shape, view.strides, view.offset};
}

Ways LoweredPlan::ways(size_t step) const {
  if (is_fused_[step] || views_.is_free(step)) return {{is_fused_[step] ? "fused" : "view"}};
  const Plan::Step &own = plan_.steps[step], &last = plan_.steps[is_fused_[step + 1] ? step + 1 : step];
  Step context{.device = device_,
               .options = options_,
               .output = operand(last.outputs[0]),
               .in_place = views_.in_place[step]};
  if (is_fused_[step + 1]) context.activation = *last.op.as<ops::Unary>();
  for (const TensorId id : own.inputs) {
    const std::optional<Tensor>& constant = plan_.tensors[id].constant;
    context.inputs.push_back(operand(id));
    context.constants.push_back(constant ? &*constant : nullptr);
  }
  return lowering_of(own.op)(own.op, context);
}

}  // namespace edgewise::opencl
