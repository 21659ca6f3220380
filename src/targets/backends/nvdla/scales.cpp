#include "targets/backends/nvdla/scales.h"

#include <fmt/format.h>

#include <algorithm>

namespace edgewise::nvdla {
namespace {

Result<float> scale_from_inputs(const ScaledLayer& layer, const std::vector<ScaledLayer>& layers) {
  using enum ScaledLayer::Bound;
  if (layer.bound == kNothing)
    return unsupported("node '{}' is in float, and NVDLA runs a whole network in one precision", layer.source)
        .hint("keep nothing in float, and cut off with --outputs what follows the last layer");
  float largest = 0;
  for (const size_t input : layer.inputs) largest = std::max(largest, *layers[input].scale);
  return layer.bound == kSum ? 2 * largest : layer.bound == kProduct ? kInt8Max * largest * largest : largest;
}

// Pooling and Concat pass quantized values on unchanged, and the two inputs of an Eltwise are taken to have
// one scale. Each such group gets its largest scale.
void tie_scales(std::vector<ScaledLayer>& layers) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (size_t i = 0; i < layers.size(); ++i) {
      std::vector<size_t> tied = layers[i].inputs;
      if (layers[i].type == "Pooling" || layers[i].type == "Concat") {
        tied.push_back(i);
      } else if (layers[i].type != "Eltwise") {
        continue;
      }
      float largest = 0;
      for (const size_t layer : tied) largest = std::max(largest, *layers[layer].scale);
      for (const size_t layer : tied) has_changed |= std::exchange(*layers[layer].scale, largest) != largest;
    }
  }
}

}  // namespace

Result<void> assign_scales(std::vector<ScaledLayer>& layers) {
  // A QDQ graph quantizes a layer and its ReLU once. What the ReLU drops may as well saturate.
  for (size_t i = layers.size(); i-- > 0;) {
    if (layers[i].type == "ReLU" && !layers[layers[i].inputs[0]].scale)
      layers[layers[i].inputs[0]].scale = layers[i].scale;
  }
  for (ScaledLayer& layer : layers) {
    if (layer.type == "Sigmoid" || layer.type == "TanH")
      return unsupported("node '{}': NVDLA has {} only in float16", layer.source, layer.type);
    if (!layer.scale) layer.scale = EW_TRY(scale_from_inputs(layer, layers));
  }
  tie_scales(layers);
  return {};
}

std::string calibration_table(const std::vector<ScaledLayer>& layers) {
  std::vector<std::string> entries(layers.size());
  std::ranges::transform(layers, entries.begin(), [](const ScaledLayer& layer) {
    return fmt::format(R"(  "{}": {{"scale": {:.9e}}})", layer.name, *layer.scale);
  });
  return fmt::format("{{\n{}\n}}\n", fmt::join(entries, ",\n"));
}

}  // namespace edgewise::nvdla
