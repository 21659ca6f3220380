// Chooses the factor by which each channel is multiplied.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/equalization/channels.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

using Factors = std::vector<float>;

struct ChannelFactors {
  Factors by_channel;
  std::vector<std::optional<Range>> ranges;  // by channel, before scaling; nothing where calibration lacks it
  // By layer: the factors of a Mul that the layer's input gets in float, since nothing else can scale it.
  // Empty for most layers.
  std::vector<Factors> of_own_mul;

  // The factors of a value's channels along an axis.
  Factors along(const Graph& graph, const ChannelMap& map, ValueId value, int64_t axis) const;
};

ChannelFactors choose_factors(const Graph& graph, const Statistics& statistics, const ChannelMap& map,
                              const QuantTarget& target, bool per_tensor);

}  // namespace edgewise
