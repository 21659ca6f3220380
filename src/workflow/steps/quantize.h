// The quantize step: applies a recipe to the float graph, and writes the variant as an ONNX file.
#pragma once

#include "workflow/results/records.h"
#include "workflow/steps/samples.h"
#include "workflow/steps/targets.h"

namespace edgewise {

struct QuantizeArgs {
  const ImportedModel& model;
  Samples& samples;
  const Config& config;
  const Recipe& recipe;
  const QuantTarget& quant_target;
  Path path;
  const StepTarget* cost_target;  // where a mixed-precision search times the layers; null for other recipes
};

struct QuantizedVariant {
  Quantized record;
  // The equalized float model, if the recipe made one. The variant's layers are comparable with its layers.
  std::optional<FileBytes> equalized;
};

// Both leave the variant at the given path. Recalling comes first, since a cached variant needs no
// calibration.
std::optional<QuantizedVariant> load_cached_variant(Step& step, const QuantizeArgs& args);
std::optional<QuantizedVariant> quantize(Step& step, const QuantizeArgs& args);

// Where a variant's weights go, if they are external data.
inline Path external_data_path(const Path& model) { return model.string() + ".data"; }

}  // namespace edgewise
