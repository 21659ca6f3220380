// A recipe makes one variant of a float model.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "graph/graph.h"

namespace edgewise {

// Inputs to calibrate on, made one at a time so that memory does not grow with their number.
struct CalibrationData {
  int64_t batches = 0;
  // A tensor for each of the graph's inputs. It is called with 0, 1, 2 and so on, from one thread.
  std::function<Result<std::vector<Tensor>>(int64_t batch)> load;
};

struct RecipeOptions {
  CalibrationData calibration;
  int threads = 1;  // it never changes the result
  Progress progress = ignore_progress;
};

struct Recipe {
  std::string_view name;
  std::string_view summary;
  bool needs_calibration;
  // Takes a graph as imported. The result is ready for serialize_onnx().
  Result<Graph> (*apply)(const Graph& graph, const RecipeOptions& options);
};

// Only `fp32` takes such a model, and leaves its integers as they are.
bool is_quantized(const Graph& graph);

// `fp32` comes first.
std::span<const Recipe> recipes();
// The error lists the names that there are.
Result<const Recipe*> find_recipe(std::string_view name);

}  // namespace edgewise
