// A recipe makes one variant of a float model.
#pragma once

#include "compiler/quant/calibration/calibrator.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

struct Recipe {
  std::string_view name, summary;
  Scheme scheme;
  bool is_default = false;          // a sweep includes it by default
  bool is_mixed_precision = false;  // needs the mixed-precision search, which is in the workflow module

  bool needs_calibration() const {
    return (scheme.activations > QuantType::kFloat16 && !scheme.is_dynamic) || scheme.needs_moments();
  }
  // fp16 uses calibration data if there is any.
  bool uses_calibration() const { return needs_calibration() || scheme.activations == QuantType::kFloat16; }
};

// `fp32` comes first.
std::span<const Recipe> recipes();
std::span<const QuantTarget> quant_targets();
// The errors list the valid names.
Result<const Recipe*> find_recipe(std::string_view name);
Result<const QuantTarget*> find_quant_target(std::string_view name);
Result<void> check_target_supports(const Recipe& recipe, const QuantTarget& target);

inline constexpr int64_t kLongestBlock = 128;

// Each member but the last three is the flag of that name.
struct RecipeOptions {
  const QuantTarget* target = quant_targets().data();
  bool per_tensor = false;
  int64_t block = kLongestBlock;
  double percentile = 99.999;
  std::vector<std::string> keep_float, keep_float_types;
  Calibrator* calibrator = nullptr;
  int threads = 1;  // never changes the result
  Progress progress = ignore_progress;
};

struct Variant {
  Graph graph;  // ready for serialize_onnx()
  std::vector<std::string> notes;
  // The float graph after equalization, if any. Its intermediate values differ from the model's.
  std::shared_ptr<const Graph> equalized;
};

// Takes a graph as imported.
Result<Variant> apply_recipe(const Recipe& recipe, const Graph& graph, const RecipeOptions& options);

// Collects all the statistics that any recipe could need.
Result<void> calibrate_for_every_recipe(const Graph& graph, const RecipeOptions& options);

bool is_quantized(const Graph& graph);

// Only the `fp32` recipe accepts such a model, and leaves its quantized layers as they are. The other recipes
// dequantize a weight-only model and start from that.
bool has_quantized_activations(const Graph& graph);

}  // namespace edgewise
