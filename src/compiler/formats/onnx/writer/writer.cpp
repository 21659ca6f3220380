#include "compiler/formats/onnx/writer/writer.h"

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

struct AttributeSetter {
  onnx::AttributeProto& proto;

  void operator()(int64_t value) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(float value) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(value);
  }
  void operator()(const std::string& value) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const Shape& values) const {
    proto.set_type(onnx::AttributeProto::INTS);
    for (const int64_t value : values) proto.add_ints(value);
  }
  void operator()(const std::vector<float>& values) const {
    proto.set_type(onnx::AttributeProto::FLOATS);
    for (const float value : values) proto.add_floats(value);
  }
  void operator()(const std::vector<std::string>& values) const {
    proto.set_type(onnx::AttributeProto::STRINGS);
    for (const std::string& value : values) proto.add_strings(value);
  }
};

void write_port(const Port& port, bool open_batch, onnx::ValueInfoProto& proto) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(dtype_to_onnx(port.type.dtype));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t dim : port.type.shape) shape.add_dim()->set_dim_value(dim);
  if (open_batch) shape.mutable_dim(0)->set_dim_param("batch");
}

template <class T>
Written write_as(OnnxWriter& writer) {
  if constexpr (requires(const T& op) { write(writer, op); }) return write(writer, *writer.node().op.as<T>());
  return unsupported("{} has no form in ONNX", T::kName);
}

template <class... Ops>
Written write_listed(ops::List<Ops...> /*unused*/, OnnxWriter& writer) {
  static const std::unordered_map<std::string_view, Written (*)(OnnxWriter&)> table = {
      {StoredWeights::kName, write_as<StoredWeights>}, {Ops::kName, write_as<Ops>}...};
  return table.at(writer.node().op.name())(writer);
}

// A DequantizeLinear of constants, or a constant, that a later node chose to write in another form.
void remove_unread(onnx::GraphProto& graph) {
  std::unordered_set<std::string> read;
  for (const onnx::ValueInfoProto& output : graph.output()) read.insert(output.name());
  const auto is_unread = [&](const onnx::NodeProto& node) {
    return std::none_of(node.output().begin(), node.output().end(),
                        [&](const std::string& name) { return read.contains(name); });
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
  for (const Port& input : graph_.input_ports()) write_port(input, options_.open_batch, *proto_.add_input());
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
    write_port(output, options_.open_batch, *proto_.add_output());
}

OnnxWriter::Name OnnxWriter::fresh_name(std::string_view stem) {
  Name name;
  do name = fmt::format("{}_{}", stem, serial_++);
  while (port_names_.contains(name));
  return name;
}

OnnxWriter::Name OnnxWriter::name_of(ValueId value) {
  if (names_[value].empty()) names_[value] = constant(*graph_.constant(value));
  return names_[value];
}

OnnxWriter::Name OnnxWriter::constant(const Tensor& tensor, Packing packing) {
  onnx::TensorProto& proto = *proto_.add_initializer();
  proto.set_name(fresh_name("constant"));
  for (const int64_t dim : tensor.shape()) proto.add_dims(dim);
  proto.set_data_type(packing == Packing::kPlain       ? dtype_to_onnx(tensor.dtype())
                      : packing == Packing::kFloat8    ? kFloat8Code
                      : tensor.dtype() == DType::kInt8 ? kInt4Code
                                                       : kUint4Code);
  if (packing != Packing::kPlain) need_opset(packing == Packing::kFloat8 ? 19 : 21);
  contents_[proto.name()] = packing == Packing::kFourBits ? pack_four_bits(tensor) : tensor;
  return proto.name();
}

OnnxWriter::Name OnnxWriter::add(std::string_view op_type, const Names& inputs,
                                 const NodeAttributes& attributes) {
  return add(op_type, inputs, attributes, 1)[0];
}

OnnxWriter::Names OnnxWriter::add(std::string_view op_type, const Names& inputs,
                                  const NodeAttributes& attributes, size_t outputs) {
  onnx::NodeProto& proto = *proto_.add_node();
  proto.set_op_type(std::string(op_type));
  // The model's own name where it is free, since profiles show it. Other engines refuse a name that is used
  // twice.
  const std::string own = node_ ? node_->name : "";
  std::string name = node_ && node_->op.is<ops::Conv>() && op_type == "DequantizeLinear" ? "" : own;
  while (name.empty() || !node_names_.insert(name).second)
    name = fresh_name(own.empty() ? std::string(op_type) : fmt::format("{}/{}", own, op_type));
  proto.set_name(name);
  for (const Name& input : inputs) proto.add_input(input);
  for (size_t i = 0; i < outputs; ++i) proto.add_output(fresh_name(op_type));
  for (const auto& [key, value] : attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(key);
    std::visit(AttributeSetter{attribute}, value);
  }
  return {proto.output().begin(), proto.output().end()};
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
