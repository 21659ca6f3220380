#include "compiler/formats/onnx/writer/writer.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "compiler/formats/onnx/narrow_types.h"
#include "compiler/formats/onnx/tensors.h"

namespace edgewise::formats {
namespace {

constexpr int64_t kLowestWrittenOpset = 13;

int64_t ir_version_for(int64_t opset) {
  return opset >= 25 ? 13 : opset >= 21 ? 10 : opset >= 19 ? 9 : opset >= 15 ? 8 : 7;
}

void write_port(const Port& port, bool dynamic_batch, onnx::ValueInfoProto& proto) {
  declare_port(proto, port);
  if (dynamic_batch)
    proto.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param("batch");
}

template <class T>
Result<Names> write_as(OnnxWriter& writer) {
  if constexpr (requires(const T& op) { write(writer, op); })
    return Names{EW_TRY(write(writer, *writer.node().op.as<T>()))};
  return unsupported("{} has no form in ONNX", T::kName);
}

template <class... Ops>
Result<Names> write_listed(ops::List<Ops...> /*unused*/, OnnxWriter& writer) {
  static const std::unordered_map<std::string_view, Result<Names> (*)(OnnxWriter&)> table = {
      {StoredWeights::kName, write_as<StoredWeights>}, {Ops::kName, write_as<Ops>}...};
  return table.at(writer.node().op.name())(writer);
}

// Removes the constants and DequantizeLinear nodes that a later node wrote in another form.
void remove_unread(onnx::GraphProto& graph) {
  std::unordered_set<std::string> read;
  for (const onnx::ValueInfoProto& output : graph.output()) read.insert(output.name());
  const auto is_unread = [&](const onnx::NodeProto& node) {
    return std::ranges::none_of(node.output(), [&](const std::string& name) { return read.contains(name); });
  };
  for (auto node = graph.node().rbegin(); node != graph.node().rend(); ++node) {
    if (!is_unread(*node)) read.insert(node->input().begin(), node->input().end());
  }
  auto& nodes = *graph.mutable_node();
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), is_unread), nodes.end());
  auto& weights = *graph.mutable_initializer();
  weights.erase(std::remove_if(weights.begin(), weights.end(),
                               [&](const onnx::TensorProto& t) { return !read.contains(t.name()); }),
                weights.end());
}

// Fills the initializers. Small ones stay in the file, where shape inference can read them.
Result<OnnxFiles> with_contents(onnx::ModelProto& model, const OnnxWriter& writer,
                                const OnnxOptions& options) {
  constexpr int64_t kLargestFile = std::numeric_limits<int>::max(), kLargestInside = 1024, kFraming = 16;
  auto bytes = static_cast<int64_t>(model.ByteSizeLong());
  for (const onnx::TensorProto& proto : model.graph().initializer())
    bytes += writer.contents_of(proto.name()).type().bytes() + kFraming;
  const bool splits = !options.data_file.empty() && (options.always_external || bytes > kLargestFile);
  if (bytes > kLargestFile && !splits)
    return unsupported("the model is over 2 GiB, which one ONNX file cannot hold");
  OnnxFiles files;
  int64_t offset = 0;
  for (onnx::TensorProto& proto : *model.mutable_graph()->mutable_initializer()) {
    const Tensor& contents = writer.contents_of(proto.name());
    const int64_t length = contents.type().bytes(), padding = round_up(length, kAlignment) - length;
    if (!splits || length <= kLargestInside) {
      proto.set_raw_data(std::string(text_of(contents.bytes())));
      continue;
    }
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", options.data_file),
                                     {"offset", std::to_string(offset)},
                                     {"length", std::to_string(length)}}) {
      onnx::StringStringEntryProto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    files.data.insert(files.data.end(), {contents, Tensor({DType::kUint8, {padding}})});
    offset += length + padding;
  }
  if (model.ByteSizeLong() > kLargestFile) return unsupported("the model's graph alone is over 2 GiB");
  files.model = model.SerializeAsString();
  return files;
}

}  // namespace

OnnxWriter::OnnxWriter(const Graph& graph, const OnnxOptions& options, int64_t opset, onnx::GraphProto& proto)
    : graph_(graph),
      options_(options),
      opset_(opset),
      needed_opset_(opset),
      proto_(proto),
      names_(graph.value_count()) {}

Result<void> OnnxWriter::run() {
  for (const NamedValue& input : graph_.inputs()) port_names_.insert(names_[input.value] = input.name);
  for (const NamedValue& output : graph_.outputs()) port_names_.insert(output.name);
  for (const Port& input : graph_.input_ports())
    write_port(input, options_.dynamic_batch, *proto_.add_input());
  for (const Node& node : graph_.nodes()) EW_TRY(write_node(node).within("node '{}'", node.name));
  node_ = nullptr;
  write_outputs();
  remove_unread(proto_);
  return {};
}

Result<void> OnnxWriter::write_node(const Node& node) {
  node_ = &node;
  const Names outputs = EW_TRY(write_listed(ops::All{}, *this));
  for (size_t i = 0; i < outputs.size(); ++i) names_[node.outputs[i]] = outputs[i];
  return {};
}

// A computed tensor takes its output's name. An input, a constant or a tensor that has one already gets an
// Identity.
void OnnxWriter::write_outputs() {
  std::unordered_map<std::string, std::string> renamed;
  std::unordered_set<std::string> written;
  for (const NamedValue& output : graph_.outputs()) {
    if (!written.insert(output.name).second) continue;
    Name name = name_of(output.value);
    const bool is_taken =
        port_names_.contains(name) || graph_.constant(output.value) || renamed.contains(name);
    if (is_taken && name != output.name) name = add("Identity", {name});
    renamed[name] = output.name;
  }
  for (onnx::NodeProto& node : *proto_.mutable_node()) {
    for (auto* names : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *names) {
        if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
      }
    }
  }
  for (const Port& output : graph_.output_ports())
    write_port(output, options_.dynamic_batch, *proto_.add_output());
}

Name OnnxWriter::fresh_name(std::string_view stem) {
  Name name;
  do name = fmt::format("{}_{}", stem, serial_++);
  while (port_names_.contains(name));
  return name;
}

Name OnnxWriter::name_of(ValueId value) {
  if (names_[value].empty()) names_[value] = constant(*graph_.constant(value));
  return names_[value];
}

Name OnnxWriter::constant(const Tensor& tensor, Packing packing) {
  const Name name = fresh_name("constant");
  // Symmetric weights have a zero point of 0 for each channel, and layers can share those lists.
  const auto is_zero = [](std::byte bits) { return bits == std::byte{0}; };
  if (packing == Packing::kPlain && is_integer(tensor.dtype()) && tensor.elements() > 1 &&
      std::ranges::all_of(tensor.bytes(), is_zero)) {
    if (const auto [first, is_new] = zeros_.try_emplace({tensor.dtype(), tensor.shape()}, name); !is_new)
      return first->second;
  }
  onnx::TensorProto& proto = *proto_.add_initializer();
  proto.set_name(name);
  for (const int64_t dim : tensor.shape()) proto.add_dims(dim);
  proto.set_data_type(packing == Packing::kPlain       ? dtype_to_onnx(tensor.dtype())
                      : packing == Packing::kFloat8    ? kFloat8Code
                      : tensor.dtype() == DType::kInt8 ? kInt4Code
                                                       : kUint4Code);
  if (packing != Packing::kPlain) need_opset(packing == Packing::kFloat8 ? 19 : 21);
  contents_[proto.name()] = packing == Packing::kFourBits ? pack_four_bits(tensor) : tensor;
  return proto.name();
}

Name OnnxWriter::add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes) {
  return add(op_type, inputs, attributes, 1)[0];
}

Names OnnxWriter::add(std::string_view op_type, const Names& inputs, const NodeAttributes& attributes,
                      size_t outputs) {
  // Keeps the model's node name if it is free, since profiles show it. Other engines refuse duplicate names.
  const std::string own = node_ ? node_->name : "";
  std::string name = node_ && node_->op.is<ops::Conv>() && op_type == "DequantizeLinear" ? "" : own;
  while (name.empty() || !node_names_.insert(name).second)
    name = fresh_name(own.empty() ? std::string(op_type) : fmt::format("{}/{}", own, op_type));
  Names results(outputs);
  for (Name& result : results) result = fresh_name(op_type);
  append_node(proto_, op_type, name, inputs, results, attributes);
  return results;
}

}  // namespace edgewise::formats

namespace edgewise {

Result<OnnxFiles> serialize_onnx(const Graph& graph, const OnnxOptions& options) {
  for (int64_t opset = formats::kLowestWrittenOpset;;) {
    onnx::ModelProto model;
    model.set_ir_version(formats::ir_version_for(opset));
    model.set_producer_name("edgewise");
    model.set_producer_version(EDGEWISE_VERSION);
    model.add_opset_import()->set_version(opset);
    model.mutable_graph()->set_name("main");
    for (const auto& [key, value] : options.metadata) {
      onnx::StringStringEntryProto& entry = *model.add_metadata_props();
      entry.set_key(key);
      entry.set_value(value);
    }
    formats::OnnxWriter writer(graph, options, opset, *model.mutable_graph());
    EW_TRY(writer.run());
    if (std::exchange(opset, writer.needed_opset()) != writer.needed_opset()) continue;
    return formats::with_contents(model, writer, options);
  }
}

}  // namespace edgewise
