// Whether a model has a task metric. Any vector has a largest element, so an output's shape alone does not
// show that the model classifies.
#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"
#include "evaluation/inference/data_loader.h"

namespace edgewise {

enum class TaskKind { kNone, kClassification, kDetection };

inline std::span<const std::string_view> names_of(TaskKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"none", "classification", "detection"};
  return kNames;
}

bool ends_in_softmax(const Graph& graph);
bool ends_in_softmax(const Plan& plan);

// By the model's own word: its metadata, or else a final Softmax.
bool declares_classification(const ModelPorts& model);

// For a job that needs a metric.
Error lacks_task_metric();

}  // namespace edgewise
