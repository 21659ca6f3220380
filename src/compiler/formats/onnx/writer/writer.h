// Writes a graph as ONNX. Each operator has a write() here that turns it into standard nodes.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/formats/onnx/proto.h"
#include "compiler/formats/onnx_writer.h"
#include "compiler/graph/stored_weights.h"
#include "engine/ops/all.h"

namespace edgewise::formats {

class OnnxWriter {
 public:
  // Writes for `opset`, and notes in needed_opset() where an operator asks for a later one.
  OnnxWriter(const Graph& graph, const OnnxOptions& options, int64_t opset, onnx::GraphProto& proto);
  Result<void> run();
  int64_t needed_opset() const { return needed_opset_; }
  // run() leaves the initializers empty, since they may be too large for the file itself.
  const Tensor& contents_of(const Name& initializer) const { return contents_.at(initializer); }

  // For the write() functions.
  const Graph& graph() const { return graph_; }
  const Node& node() const { return *node_; }
  const TensorType& type(size_t input = 0) const { return graph_.type(node_->inputs[input]); }
  const TensorType& result() const { return graph_.type(node_->outputs[0]); }
  bool dynamic_batch() const { return options_.dynamic_batch; }
  int64_t opset() const { return opset_; }
  void need_opset(int64_t version) { needed_opset_ = std::max(needed_opset_, version); }

  // The name of one of the node's inputs. A constant enters the file when it is first named.
  Name input(size_t index = 0) { return name_of(node_->inputs[index]); }
  Name constant(const Tensor& tensor, Packing packing = Packing::kPlain);
  Name list(const Shape& values) { return constant(Tensor::list(values)); }
  // A scalar of the element type of the node's first input.
  Name number(double value) { return constant(Tensor::scalar(value).converted(type().dtype)); }
  Name add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes = {});
  Names add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes, size_t outputs);

  // Relu, Clip or nothing.
  Name clamp(const Name& x, const ops::Clamp& bounds);
  // QuantizeLinear or DequantizeLinear of `x`, a tensor of `rank` axes. `packing` is that of the zero point.
  Result<Name> add_qdq(std::string_view op_type, const Name& x, int64_t rank, const Tensor& scale,
                       const Tensor& zero_point, Packing packing = Packing::kPlain, int64_t block = 0,
                       int64_t block_axis = 0);

 private:
  Name name_of(ValueId value);
  Name fresh_name(std::string_view stem);
  Result<void> write_node(const Node& node);
  void write_outputs();

  const Graph& graph_;
  const OnnxOptions& options_;
  int64_t opset_, needed_opset_;
  onnx::GraphProto& proto_;
  const Node* node_ = nullptr;
  Names names_;  // by value
  std::unordered_set<std::string> port_names_, node_names_;
  std::unordered_map<Name, Tensor> contents_;
  std::map<std::pair<DType, Shape>, Name> zeros_;
  int64_t serial_ = 0;
};

// Each write() returns the names of the node's outputs. Operators that exist only in plans have none.
using Written = Result<Name>;

Written write(OnnxWriter& w, const ops::Binary& op);
Written write(OnnxWriter& w, const ops::Cast& op);
Written write(OnnxWriter& w, const ops::Concat& op);
Written write(OnnxWriter& w, const ops::Conv& op);
Written write(OnnxWriter& w, const ops::ConvTranspose& op);
Written write(OnnxWriter& w, const ops::Cumulate& op);
Written write(OnnxWriter& w, const ops::Dequantize& op);
Result<Names> write(OnnxWriter& w, const ops::DynamicQuantize& op);
Written write(OnnxWriter& w, const ops::Expand& op);
Written write(OnnxWriter& w, const ops::FromFloat8& op);
Written write(OnnxWriter& w, const ops::Gather& op);
Written write(OnnxWriter& w, const ops::GatherAt& op);
Written write(OnnxWriter& w, const ops::GridSample& op);
Written write(OnnxWriter& w, const ops::MatMul& op);
Written write(OnnxWriter& w, const ops::Normalize& op);
Written write(OnnxWriter& w, const ops::Pad& op);
Written write(OnnxWriter& w, const ops::Pool& op);
Written write(OnnxWriter& w, const ops::Quantize& op);
Written write(OnnxWriter& w, const ops::QuantizedConv& op);
Result<Names> write(OnnxWriter& w, const ops::Recurrent& op);
Written write(OnnxWriter& w, const ops::Reduce& op);
Written write(OnnxWriter& w, const ops::Reshape& op);
Written write(OnnxWriter& w, const ops::Resize& op);
Written write(OnnxWriter& w, const ops::RoiAlign& op);
Written write(OnnxWriter& w, const ops::ScatterAt& op);
Written write(OnnxWriter& w, const ops::Select& op);
Written write(OnnxWriter& w, const ops::Slice& op);
Written write(OnnxWriter& w, const ops::Softmax& op);
Written write(OnnxWriter& w, const ops::ToFloat8& op);
Result<Names> write(OnnxWriter& w, const ops::TopK& op);
Written write(OnnxWriter& w, const ops::Transpose& op);
Written write(OnnxWriter& w, const ops::Unary& op);

Written write(OnnxWriter& w, const StoredWeights& op);

// An enumerator's name, as an attribute's value.
template <class Enum>
std::string word_of(Enum value) {
  return std::string(name_of(value));
}

// kernel_shape, strides, pads, and dilations where there are any.
NodeAttributes window_attributes(const ops::Window& window);

}  // namespace edgewise::formats
