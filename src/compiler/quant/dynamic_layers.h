#pragma once

#include "compiler/quant/quantizer.h"

namespace edgewise {

struct DynamicLayers {
  std::vector<bool> is_dynamic;
  double share_of_time = 0;
};

// The layers whose inputs gain the most from dynamic quantization for the time that it takes. In late layers,
// and after a gate, one sample's range can be ten times another's.
DynamicLayers find_dynamic_candidates(const Quantizer& quantizer, double min_gain, double max_share_of_time);

}  // namespace edgewise
