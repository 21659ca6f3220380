// The calibration table. NVDLA can change a tensor's scale only in some layers, and its compiler does not
// check that the table asks for no more.
#pragma once

#include "compiler/formats/caffe/caffemodel.h"

namespace edgewise::nvdla {

inline constexpr float kInt8Max = 127;

struct ScaledLayer : caffe::WrittenLayer {
  std::string source;          // the node that it stands for
  std::vector<size_t> inputs;  // earlier layers
  std::optional<float> scale;  // of its output
  // What bounds its output, where the graph gave that no scale.
  enum class Bound { kNothing, kInput, kSum, kProduct } bound = Bound::kNothing;
  bool is_spatial = true;  // its output has more than one pixel
};

// Gives every layer a scale that the hardware can keep to.
Result<void> assign_scales(std::vector<ScaledLayer>& layers);

std::string calibration_table(const std::vector<ScaledLayer>& layers);

}  // namespace edgewise::nvdla
