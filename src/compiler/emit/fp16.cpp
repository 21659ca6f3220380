#include "compiler/emit/fp16.h"

#include "compiler/graph/selection.h"
#include "engine/ops/convolution.h"
#include "engine/ops/elementwise.h"

namespace edgewise {
namespace {

const ops::Conv* as_fp16_layer(const Plan::Step& step) {
  const auto* conv = step.op.as<ops::Conv>();
  return conv && conv->in_halves ? conv : nullptr;
}

TensorId add_tensor(Plan& plan, TensorType type) {
  plan.tensors.push_back({std::move(type)});
  return static_cast<TensorId>(plan.tensors.size() - 1);
}

void add_rounding(Plan& plan, const std::string& name, TensorId from, TensorId to) {
  const TensorId narrow = add_tensor(plan, {DType::kFloat16, plan.tensors[from].type.shape});
  plan.steps.push_back({name, ops::Cast{DType::kFloat16}, {from}, {narrow}});
  plan.steps.push_back({name, ops::Cast{DType::kFloat32}, {narrow}, {to}});
}

}  // namespace

std::vector<bool> find_fp16_tensors(const Graph& model, const TracedPlan& traced) {
  // Where a rewrite drops a Cast or a move, one tensor stands for both values, and its origin is the later.
  std::vector<bool> holds_fp16(model.value_count());
  for (const Node& node : model.nodes()) {
    const bool copies = node.op.is<ops::Cast>() || only_selects_elements(node.op);
    for (const ValueId output : node.outputs)
      holds_fp16[output] =
          model.type(output).dtype == DType::kFloat16 || (copies && holds_fp16[node.inputs[0]]);
  }
  std::vector<bool> is_fp16(traced.origins.size());
  for (size_t id = 0; id < is_fp16.size(); ++id) {
    if (const std::optional<Origin>& origin = traced.origins[id]) is_fp16[id] = holds_fp16[origin->value];
  }
  return is_fp16;
}

void unmark_fused_with_float32(TracedPlan& traced, const std::vector<bool>& is_fp16) {
  for (Plan::Step& step : traced.plan.steps) {
    const ops::Conv* conv = as_fp16_layer(step);
    if (conv && traced.origins[step.outputs[0]] && !is_fp16[step.outputs[0]])
      step.op = ops::Conv{conv->geometry, conv->clamp};
  }
}

Plan with_fp16_emulated(const Plan& plan, std::vector<bool> is_fp16) {
  for (const Plan::Step& step : plan.steps) {
    if (as_fp16_layer(step)) is_fp16[step.inputs[ops::Conv::kInput]] = is_fp16[step.outputs[0]] = true;
  }
  // The copy has no fingerprint, or it would be given the original's cached packed weights.
  Plan emulated{.tensors = plan.tensors,
                .inputs = plan.inputs,
                .outputs = plan.outputs,
                .notes = plan.notes,
                .source = plan.source};
  for (const Plan::Step& step : plan.steps) {
    Plan::Step copy = step;
    if (const ops::Conv* conv = as_fp16_layer(step))
      copy.op = ops::Conv{conv->geometry, conv->clamp, /*in_halves=*/true, /*emulates_fp16=*/true};
    const bool widens = step.op.is<ops::Cast>() && plan.tensors[step.inputs[0]].type.dtype == DType::kFloat16;
    for (TensorId& id : copy.outputs) {
      const TensorType& type = plan.tensors[id].type;
      if (is_fp16[id] && type.dtype == DType::kFloat32 && !widens) id = add_tensor(emulated, type);
    }
    emulated.steps.push_back(copy);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (copy.outputs[i] != step.outputs[i])
        add_rounding(emulated, step.name, copy.outputs[i], step.outputs[i]);
    }
  }
  return emulated;
}

}  // namespace edgewise
