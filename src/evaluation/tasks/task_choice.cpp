#include "evaluation/tasks/task_choice.h"

#include <algorithm>

#include "base/text.h"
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

bool declares_classification(const ModelPorts& model) {
  // Ultralytics writes "classify", and Hugging Face's tools the likes of "image-classification".
  for (const auto& [key, value] : model.metadata) {
    if (key == "task") return lower_case(value).find("classif") != std::string::npos;
  }
  return model.ends_in_softmax;
}

Error lacks_task_metric() {
  return invalid("the model is not known to classify or to detect, so it has no score")
      .hint("give labels, --task classification or a --decoder; `validate` compares any model's outputs");
}

}  // namespace edgewise
