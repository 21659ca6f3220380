#include "compiler/formats/other_engines.h"

#include <algorithm>

#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx/proto.h"
#include "compiler/formats/onnx/tensors.h"
#include "compiler/formats/onnx_writer.h"

namespace edgewise {
namespace {

using formats::append_initializer, formats::append_node, formats::declare_port;

Error too_large() { return unsupported("the model is over 2 GiB, which only the cpu back end supports"); }

Result<std::string> serialized(const onnx::ModelProto& proto) {
  if (proto.ByteSizeLong() > INT32_MAX) return too_large();
  return proto.SerializeAsString();
}

Result<std::string> own_nodes_with(const Model& model, const FixedOnnx& ports) {
  onnx::ModelProto proto = model.source().proto;
  const auto fix = [](auto& values, const std::vector<Port>& known) {
    for (onnx::ValueInfoProto& value : values) {
      if (const auto port = std::ranges::find(known, value.name(), &Port::name); port != known.end())
        declare_port(value, *port);
    }
  };
  fix(*proto.mutable_graph()->mutable_input(), ports.inputs);
  if (!ports.has_dynamic_outputs) fix(*proto.mutable_graph()->mutable_output(), ports.outputs);
  return serialized(proto);
}

// For a model that we cannot import.
Result<FixedOnnx> declared_ports(const Model& model, const ImportOptions& options) {
  FixedOnnx fixed;
  const auto inputs = formats::real_inputs(model.source().proto.graph());
  for (const Result<formats::ResolvedInput>& input : EW_TRY(formats::resolve_inputs(inputs, options))) {
    if (!input.ok()) return input.error();
    fixed.inputs.push_back({input->name, input->type});
  }
  const ModelInfo info = EW_TRY(read_model_info(model, options));
  for (const ModelInfo::Port& output : info.outputs) {
    const ModelInfo::Value value = output.value ? info.values[*output.value] : ModelInfo::Value{};
    TensorType type{DType::kFloat32, value.shape.value_or(Shape{0})};
    if (!parse_name(value.dtype, type.dtype))
      return unsupported("output '{}' is not a tensor of plain numbers", output.name);
    EW_TRY(type.check());
    fixed.has_dynamic_outputs |= !value.shape;
    fixed.outputs.push_back({output.name, type});
  }
  return fixed;
}

// Dequantizes weights whose zero points are 0.
Result<Tensor> real_weights(const onnx::NodeProto& dequantize, const Tensor& quantized,
                            const Tensor& scales) {
  int64_t axis = 1;
  for (const onnx::AttributeProto& attribute : dequantize.attribute())
    axis = attribute.name() == "axis" ? attribute.i() : axis;
  const Shape& shape = quantized.shape();
  if (axis < 0) axis += std::ssize(shape);
  if (scales.elements() != 1 && (axis < 0 || axis >= std::ssize(shape) || scales.elements() != shape[axis]))
    return unsupported("node '{}' has scales for blocks", dequantize.name());
  const int64_t run = scales.elements() == 1 ? 1 : quantized.type().extent(axis + 1, std::ssize(shape));
  const std::vector<float> steps = scales.to_vector<float>();
  std::vector<float> weights = quantized.to_vector<float>();
  for (size_t i = 0; i < weights.size(); ++i) weights[i] *= steps[i / run % steps.size()];
  return Tensor::of(shape, weights);
}

}  // namespace

Result<FixedOnnx> fixed_onnx(const Model& model, const ImportOptions& options) {
  const Result<Graph> graph = model.to_graph(options);
  const bool may_stay = options.constants.empty() && options.outputs.empty() && model.files().size() == 1;
  if (!graph.ok() && (graph.error().kind() != ErrorKind::kUnsupported || !may_stay)) return graph.error();
  FixedOnnx fixed = graph.ok() ? FixedOnnx{"", graph->input_ports(), graph->output_ports()}
                               : EW_TRY(declared_ports(model, options).within("{}", model.name()));
  if (may_stay && fixed.inputs.size() == model.input_names().size()) {
    fixed.bytes = EW_TRY(own_nodes_with(model, fixed));
    return fixed;
  }
  OnnxFiles files = EW_TRY(serialize_onnx(*graph, {.data_file = "data"}).within("{}", model.name()));
  if (!files.data.empty()) return too_large().within("{}", model.name());
  fixed.bytes = std::move(files.model);
  return fixed;
}

std::set<std::string> operator_types(const Model& model) {
  std::set<std::string> types;
  for (const onnx::NodeProto& node : model.source().proto.graph().node()) types.insert(node.op_type());
  return types;
}

Result<std::string> with_weights_in_float(const Model& model) {
  const onnx::GraphProto& original = model.source().proto.graph();
  std::map<std::string, const onnx::TensorProto*> constants;
  for (const onnx::TensorProto& tensor : original.initializer()) constants[tensor.name()] = &tensor;
  formats::TensorReader reader(model.shared_source());
  onnx::ModelProto proto = model.source().proto;
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.clear_node();
  std::set<std::string> unread;
  for (onnx::NodeProto node : original.node()) {
    if (node.op_type() == "DequantizeLinear" && node.input_size() == 3 && constants.contains(node.input(0)) &&
        constants.contains(node.input(1)) &&
        constants[node.input(0)]->data_type() == onnx::TensorProto::INT8) {
      const std::string real = node.output(0) + "/in_float", quantized = node.output(0) + "/levels";
      const Tensor scales = EW_TRY(reader.read(*constants[node.input(1)]));
      append_initializer(graph, real,
                         EW_TRY(real_weights(node, EW_TRY(reader.read(*constants[node.input(0)])), scales)));
      append_node(graph, "QuantizeLinear", quantized, {real, node.input(1), node.input(2)}, {quantized});
      *graph.mutable_node()->rbegin()->mutable_attribute() = node.attribute();
      unread.insert(node.input(0));
      node.set_input(0, quantized);
    }
    *graph.add_node() = std::move(node);
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& input : node.input()) unread.erase(input);
  }
  const auto drop_unread = [&](auto& named) {
    const auto is_unread = [&](const auto& one) { return unread.contains(one.name()); };
    named.erase(std::remove_if(named.begin(), named.end(), is_unread), named.end());
  };
  drop_unread(*graph.mutable_initializer());
  drop_unread(*graph.mutable_input());
  return serialized(proto);
}

Result<std::string> with_sizes_hidden(const Model& model, const ModelInfo& info,
                                      const std::vector<const ModelInfo::Node*>& nodes) {
  onnx::ModelProto proto = model.source().proto;
  onnx::GraphProto& graph = *proto.mutable_graph();
  proto.set_ir_version(
      std::max<int64_t>(proto.ir_version(), 4));  // the first IR version with overridable initializers
  graph.clear_value_info();
  const auto add_reshape = [&](const std::string& from, const std::string& to, const ModelInfo::Use& like,
                               bool hides) -> Result<void> {
    if (!like.value || !info.values[*like.value].shape)
      return unsupported("the shape of '{}' is not known", like.name);
    const Shape& shape = *info.values[*like.value].shape;
    append_initializer(graph, to + "/shape", Tensor::list(shape));
    append_node(graph, "Reshape", to, {from, to + "/shape"}, {to});
    if (hides) declare_port(*graph.add_input(), {to + "/shape", {DType::kInt64, {std::ssize(shape)}}});
    return {};
  };

  std::map<std::string, const ModelInfo::Node*> by_output;
  for (const ModelInfo::Node* node : nodes) by_output[node->outputs[0].name] = node;
  graph.clear_node();
  for (onnx::NodeProto node : model.source().proto.graph().node()) {
    const auto chosen = node.output_size() > 0 ? by_output.find(node.output(0)) : by_output.end();
    const ModelInfo::Node none;
    const ModelInfo::Node& seen = chosen == by_output.end() ? none : *chosen->second;
    for (int i = 0; i < std::ssize(seen.inputs); ++i) {
      if (!seen.inputs[i].value || info.values[*seen.inputs[i].value].is_static) continue;
      node.set_input(i, fmt::format("{}/input_{}", node.output(0), i));
      EW_TRY(add_reshape(seen.inputs[i].name, node.input(i), seen.inputs[i], true));
    }
    onnx::NodeProto& placed = *graph.add_node() = std::move(node);
    for (int i = 0; i < std::ssize(seen.outputs); ++i) {
      if (!seen.outputs[i].value) continue;
      placed.set_output(i, seen.outputs[i].name + "/unsized");
      EW_TRY(add_reshape(placed.output(i), seen.outputs[i].name, seen.outputs[i], false));
    }
  }
  return serialized(proto);
}

std::optional<CompiledContext> compiled_context(const Model& model) {
  const onnx::GraphProto& graph = model.source().proto.graph();
  if (graph.node_size() != 1 || graph.node(0).op_type() != "EPContext") return std::nullopt;
  CompiledContext context;
  for (const onnx::AttributeProto& attribute : graph.node(0).attribute()) {
    if (attribute.name() == "ep_cache_context") context.bytes = attribute.s();
    if (attribute.name() == "ep_sdk_version") context.sdk_version = attribute.s();
  }
  return context;
}

}  // namespace edgewise
