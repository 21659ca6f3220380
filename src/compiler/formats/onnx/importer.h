#pragma once

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "compiler/formats/onnx/narrow_types.h"
#include "compiler/formats/onnx/node.h"
#include "compiler/formats/onnx/schedule.h"
#include "compiler/formats/onnx/tensors.h"

namespace edgewise::formats {

// The names that are visible in a graph, a branch or a function's body.
struct Scope {
  const Scope* outer = nullptr;
  int depth = 0;
  int64_t opset = 0;
  // Empty for a function's parameter that its caller left out.
  mutable std::unordered_map<std::string_view, std::optional<ValueId>> values;
  // Initializers are read on first use, so that an unused one costs nothing.
  std::unordered_map<std::string_view, const onnx::TensorProto*> initializers;
  // The attributes of the call that is being inlined.
  std::unordered_map<std::string_view, const onnx::AttributeProto*> arguments;
  // The names that are read, by the nodes that are imported here or as results.
  std::unordered_set<std::string_view> reads;
};

// Builds one graph from an ONNX model. Constants fold as they are met, so every shape is known at every node.
class Importer {
 public:
  Importer(std::shared_ptr<const Model::Source> source, const ImportOptions& options);
  virtual ~Importer() = default;

  Result<Graph> run();
  // After run() has failed because a value was not constant: the inputs that the value depends on.
  const std::set<std::string>& inputs_to_pin() const { return inputs_to_pin_; }

  // For OnnxNode.
  Graph& graph() { return graph_; }
  const std::string& producer() const { return source_->proto.producer_name(); }
  TensorReader& tensors() { return tensors_; }
  NarrowValues& narrow_values() { return narrow_values_; }
  // Adds what tensors() has read from `proto`.
  ValueId add_stored(const onnx::TensorProto& proto, Tensor tensor);
  Result<Tensor> require_constant(ValueId value);
  // An output that `is_read` does not ask for is not computed, and is kNoValue.
  Result<ValueIds> import_subgraph(const onnx::GraphProto& graph, const Scope& outer,
                                   const std::vector<bool>& is_read);
  // Counts work against a limit, since functions that call functions can multiply a tiny file.
  Result<void> spend(int64_t edges);

 protected:
  using Nodes = std::vector<const onnx::NodeProto*>;

  // Hooks for ModelInfoReader, which continues where an import would fail.
  virtual Result<void> add_inputs(Scope& scope);
  virtual Result<void> refuse_unknown_operators(const Nodes& nodes) const;
  virtual Result<void> import_node(const onnx::NodeProto& node, Scope& scope);

  const ImportOptions& options() const { return options_; }
  void forget_inputs_to_pin() { inputs_to_pin_.clear(); }
  Result<OnnxNode::Description> describe(const onnx::NodeProto& node, const Scope& scope);
  Result<std::optional<ValueId>> look_up(const std::string& name, const Scope& scope);
  const onnx::FunctionProto* function_for(const onnx::NodeProto& node) const;

 private:
  Result<ValueIds> import_nodes(const NodeProtos& nodes, std::span<const std::string> results, Scope& scope);
  Result<ValueIds> import_body(const NodeProtos& nodes, std::span<const std::string> results,
                               const std::vector<bool>& is_read, Scope& scope);
  Result<ValueIds> lower(const onnx::NodeProto& node, const Scope& scope);
  Result<ValueIds> call(const onnx::FunctionProto& function, const OnnxNode::Description& node,
                        const Scope& caller);

  std::shared_ptr<const Model::Source> source_;
  const ImportOptions& options_;
  TensorReader tensors_;
  Graph graph_;
  NarrowValues narrow_values_;
  std::unordered_map<std::string, const onnx::FunctionProto*> functions_;
  std::unordered_map<const onnx::FunctionProto*, std::vector<onnx::AttributeProto>> default_arguments_;
  std::set<std::string> inputs_to_pin_;
  int64_t spent_ = 0;
};

// Whether this is ONNX's standard domain, which has two spellings.
bool is_standard(const std::string& domain);
// "Conv", or "com.microsoft.QLinearAdd".
std::string qualified_name(const std::string& domain, const std::string& op_type);
// The version of the standard domain, or 0 where it is not imported.
int64_t standard_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

}  // namespace edgewise::formats
