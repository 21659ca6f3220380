#include "evaluation/tasks/final_softmax.h"

#include <algorithm>

#include "engine/ops/all.h"

namespace edgewise {
namespace {

bool keeps_values(const Op& op) {
  return op.is<ops::Reshape>() || op.is<ops::Transpose>() || op.is<ops::Cast>() || op.is<ops::Quantize>() ||
         op.is<ops::Dequantize>();
}

// For a graph's nodes or a plan's steps.
template <class Steps>
std::vector<bool> find_softmax_results(const Steps& steps, size_t values) {
  std::vector<bool> is_result(values);
  for (const auto& step : steps)
    is_result[step.outputs[0]] =
        step.op.template is<ops::Softmax>() || (keeps_values(step.op) && is_result[step.inputs[0]]);
  return is_result;
}

}  // namespace

bool ends_in_softmax(const Graph& graph) {
  const std::vector<bool> is_softmax = find_softmax_results(graph.nodes(), graph.value_count());
  return std::ranges::any_of(graph.outputs(),
                             [&](const NamedValue& output) { return is_softmax[output.value]; });
}

bool ends_in_softmax(const Plan& plan) {
  const std::vector<bool> is_softmax = find_softmax_results(plan.steps, plan.tensors.size());
  return std::ranges::any_of(plan.outputs,
                             [&](const Plan::Binding& output) { return is_softmax[output.tensor]; });
}

}  // namespace edgewise
