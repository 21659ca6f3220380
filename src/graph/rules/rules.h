#pragma once

#include "graph/rewriter.h"

namespace edgewise::rules {

// movement.cpp
Rewrite drop_identity(Rewriter& r, const Node& node);
Rewrite merge_movements(Rewriter& r, const Node& node);

// fusion.cpp
Rewrite fold_affine_into_conv(Rewriter& r, const Node& node);
Rewrite fold_pad_into_conv(Rewriter& r, const Node& node);
Rewrite fuse_clamp(Rewriter& r, const Node& node);
Rewrite fuse_residual(Rewriter& r, const Node& node);
Rewrite mean_to_pool(Rewriter& r, const Node& node);

// levels.cpp: these move Quantize and Dequantize, and change no result.
Rewrite dequantize_bias(Rewriter& r, const Node& node);
Rewrite dequantize_constant(Rewriter& r, const Node& node);
Rewrite prefer_unsigned(Rewriter& r, const Node& node);
Rewrite sink_dequantize(Rewriter& r, const Node& node);
Rewrite hoist_quantize(Rewriter& r, const Node& node);
Rewrite tabulate(Rewriter& r, const Node& node);
Rewrite merge_lookups(Rewriter& r, const Node& node);

// integer.cpp: these make integer steps, each within one level of what it replaces.
Rewrite integer_conv(Rewriter& r, const Node& node);
Rewrite round_in_conv(Rewriter& r, const Node& node);
Rewrite integer_add(Rewriter& r, const Node& node);
Rewrite integer_average(Rewriter& r, const Node& node);
Rewrite fuse_integer_residual(Rewriter& r, const Node& node);

// The constant's values for each index of `axis`, where it varies along no other axis of a tensor of `shape`.
std::optional<std::vector<float>> per_channel(const Tensor* constant, const Shape& shape, int64_t axis);

// The grid of a Quantize or Dequantize node whose levels are uint8, with one positive scale.
struct Grid {
  float scale;
  int64_t zero_point;
  ValueId operand;  // the node's first input

  static std::optional<Grid> of(const Rewriter& r, const Node* node, std::string_view op_name);
};

}  // namespace edgewise::rules
