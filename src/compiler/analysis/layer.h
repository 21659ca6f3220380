// What the analyses know about ONNX operators.
#pragma once

#include "compiler/analysis/statistics.h"
#include "compiler/formats/model_info.h"

namespace edgewise::analysis {

using Doubles = std::vector<double>;

inline constexpr std::string_view kConvolutionClasses[] = {"1x1",       "3x3",     "other",
                                                           "depthwise", "grouped", "dilated"};

// A node with accessors for its tensors. The file is not trusted, so anything may be missing.
class Layer {
 public:
  Layer(const ModelInfo& info, const ModelInfo::Node& node) : info_(info), node_(node) {}

  const ModelInfo::Node& node() const { return node_; }
  int64_t opset() const { return info_.opset; }
  // Each accessor returns null if the tensor is absent, or that part of it is unknown.
  const ModelInfo::Value* input(size_t slot = 0) const { return value(node_.inputs, slot); }
  const ModelInfo::Value* output() const { return value(node_.outputs, 0); }
  const Shape* shape(size_t slot = 0) const { return shape_of(input(slot)); }
  const Shape* output_shape() const { return shape_of(output()); }
  const Tensor* constant(size_t slot) const;

  Doubles numbers(std::string_view attribute, const Doubles& fallback = {}) const;
  double number(std::string_view attribute, double fallback) const;
  std::string text(std::string_view attribute, std::string_view fallback) const;
  // The `axis` attribute, or the operator's default.
  double axis() const;
  // A setting that later opsets moved from an attribute to an input. Unknown where a run computes it.
  std::optional<Doubles> setting(std::string_view attribute, size_t slot, const Doubles& fallback) const;

  // The role of a constant in this input: "weight", "bias", "scale", "mean", "variance", or else "constant".
  // Empty for a setting, such as Resize's scales.
  std::string_view role(size_t slot) const;
  std::optional<size_t> weight_slot() const;
  const Shape* weight_shape() const;
  // Where the output's channels lie in the tensor in this slot.
  std::optional<Channels> channels(size_t slot) const;

  bool is_convolution() const;
  std::optional<Doubles> kernel() const;
  // One of kConvolutionClasses.
  std::string_view convolution_class() const;
  // The products in each output's sum, for a convolution or a product of matrices.
  std::optional<int64_t> terms() const;
  // From shapes alone, for a node that was not lowered.
  std::optional<int64_t> macs() const;
  // A convolution's input channels times its output's elements.
  std::optional<int64_t> accumulator_figure() const;

 private:
  const ModelInfo::Value* value(const std::vector<ModelInfo::Use>& uses, size_t slot) const {
    return slot < uses.size() && uses[slot].value ? &info_.values[*uses[slot].value] : nullptr;
  }
  static const Shape* shape_of(const ModelInfo::Value* value) {
    return value && value->shape ? &*value->shape : nullptr;
  }

  const ModelInfo& info_;
  const ModelInfo::Node& node_;
};

// Whether the node packs several weights into each byte.
inline bool packs_weights(const ModelInfo::Node& node) { return node.op == "com.microsoft.MatMulNBits"; }

// Both match in any domain.
inline bool is_dequantize(const ModelInfo::Node& node) { return node.op.ends_with("DequantizeLinear"); }
inline bool is_quantize(const ModelInfo::Node& node) { return node.op.ends_with("QuantizeLinear"); }

}  // namespace edgewise::analysis
