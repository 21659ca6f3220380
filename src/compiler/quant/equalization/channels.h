// Finds the channels that can be rescaled, and follows them from the node that produces them to their
// readers.
#pragma once

#include "compiler/quant/layers.h"
#include "compiler/quant/placement.h"

namespace edgewise {

// Channels are numbered across the whole graph. This one stands for any that cannot be rescaled.
inline constexpr int32_t kFixedChannel = 0;

// A node whose output channels can be rescaled.
struct ChannelSource {
  enum class Means {
    kWeights,  // its weights and bias take the factors
    kMul,      // a Mul after it does, which costs nothing in an epilogue or on a pooled tensor
    kGate,     // a Mul on its gate does
  };

  const Node* node;
  Means means;
  int64_t axis;
  int32_t first, count;  // its channels
  // An upper clip, as in ReLU6, does not commute with scaling. A channel may still grow to the tensor's peak,
  // where quantization would clip it anyway.
  bool has_upper_clip = false;
};

struct ChannelMap {
  // By value: each element's channel, as int32 that broadcasts to the value. Nothing where none is traced.
  std::vector<std::optional<Tensor>> channels;
  // The sources whose every reader can undo the scaling. Those in a group meet in a Concat, and so share a
  // scale.
  std::vector<std::vector<ChannelSource>> groups;
  int32_t count = 1;

  // `placement` is that of the graph under kAfterEpilogues, or null where only weights may take factors.
  static ChannelMap trace(const Graph& graph, const Placement* placement);

  // The channels of a value along one axis. Empty if they also vary along another.
  std::vector<int32_t> along(const Graph& graph, ValueId value, int64_t axis) const;
};

inline int64_t input_channel_axis(const Graph& graph, const Layer& layer) {
  return layer.is_dense() ? graph.type(layer.input()).rank() - 1 : 1;
}

}  // namespace edgewise
