// An import that records each node, and substitutes placeholders for the outputs of nodes that it cannot
// lower.
#include <algorithm>
#include <unordered_set>

#include "compiler/formats/onnx/declared.h"
#include "compiler/formats/onnx/importer.h"
#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/windows.h"

namespace edgewise {
namespace formats {
namespace {

constexpr size_t kMaxNodes = 200'000;
constexpr int kLongestAttribute = 256;

std::optional<ModelInfo::Attribute> plain_attribute(const onnx::AttributeProto& attribute) {
  if (attribute.ints_size() + attribute.floats_size() + std::ssize(attribute.s()) > kLongestAttribute)
    return std::nullopt;
  const auto list = [](const auto& numbers) {
    return ModelInfo::Attribute{.numbers = {numbers.begin(), numbers.end()}, .is_list = true};
  };
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return ModelInfo::Attribute{{static_cast<double>(attribute.i())}};
    case onnx::AttributeProto::FLOAT: return ModelInfo::Attribute{{attribute.f()}};
    case onnx::AttributeProto::INTS: return list(attribute.ints());
    case onnx::AttributeProto::FLOATS: return list(attribute.floats());
    case onnx::AttributeProto::STRING: return ModelInfo::Attribute{.text = attribute.s()};
    default: return std::nullopt;
  }
}

bool has_subgraph(const onnx::NodeProto& node) {
  return std::ranges::any_of(node.attribute(),
                             [](const onnx::AttributeProto& attribute) { return attribute.has_g(); });
}

const onnx::TensorProto* find_initializer(const std::string& name, const Scope& scope) {
  const auto found = scope.initializers.find(name);
  if (found != scope.initializers.end()) return found->second;
  return scope.outer ? find_initializer(name, *scope.outer) : nullptr;
}

class ModelInfoReader : public Importer {
 public:
  ModelInfoReader(const std::shared_ptr<const Model::Source>& source, const ImportOptions& options)
      : Importer(source, options), model_(source->proto), declared_(model_.graph()) {}

  Result<ModelInfo> read() {
    info_.lowered = EW_TRY(run());
    for (const NamedValue& output : info_.lowered.outputs()) add_model_output(output);
    info_.ir_version = model_.ir_version();
    info_.opset = standard_opset(model_.opset_import());
    for (const onnx::OperatorSetIdProto& import : model_.opset_import()) {
      if (!is_standard(import.domain())) info_.other_opsets[import.domain()] = import.version();
    }
    info_.producer = model_.producer_name();
    if (!model_.producer_version().empty()) info_.producer += " " + model_.producer_version();
    if (const int64_t unused = model_.graph().node_size() - outermost_nodes_; unused > 0)
      info_.notes.push_back(fmt::format("nodes that lead to no output are left out ({})", unused));
    return std::move(info_);
  }

 private:
  Result<void> refuse_unknown_operators(const Nodes& /*nodes*/) const override { return {}; }

  Result<void> add_inputs(Scope& scope) override {
    EW_TRY(check_input_names(model_.graph(), options()));
    const std::vector<const onnx::ValueInfoProto*> inputs = real_inputs(model_.graph());
    const std::vector<Result<ResolvedInput>> resolved = EW_TRY(resolve_inputs(inputs, options()));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = inputs[i]->name();
      const ValueId value = EW_TRY(add_input(*inputs[i], resolved[i]));
      if (!scope.values.emplace(name, value).second) return invalid("two inputs are called '{}'", name);
      info_.inputs.push_back(port(name, record(graph(), value, name)));
    }
    return {};
  }

  void add_model_output(const NamedValue& output) {
    const size_t index = record(info_.lowered, output.value, output.name);
    info_.outputs.push_back(port(output.name, index));
    const Result<void> is_held = narrow_values().refuse(info_.lowered, output.value);
    if (const std::optional<size_t> producer = info_.values[index].producer; producer && !is_held.ok()) {
      info_.nodes[*producer].support = ModelInfo::Support::kNo;
      info_.nodes[*producer].reason = is_held.error();
    }
  }

  Result<ValueId> add_input(const onnx::ValueInfoProto& input, const Result<ResolvedInput>& resolved) {
    if (resolved.ok()) {
      declared_.bind(input, resolved->type.shape);
      if (resolved->pinned) return graph().add_constant(*resolved->pinned);
      return graph().add_input(input.name(), resolved->type);
    }
    if (resolved.error().kind() == ErrorKind::kInvalid && !has_dynamic_shape(input, options()))
      return resolved.error();
    info_.notes.push_back(resolved.error().describe());
    return placeholder(declared_.value(input.name()));
  }

  Result<void> import_node(const onnx::NodeProto& proto, Scope& scope) override {
    outermost_nodes_ += scope.depth == 0;
    if (info_.nodes.size() >= kMaxNodes)
      return invalid("the graph grows past the limit of {} nodes", kMaxNodes);
    ModelInfo::Node node = EW_TRY(read_node(proto, scope));
    const std::string outer_place = std::exchange(place_, node.name + "/");
    const bool is_call = function_for(proto) != nullptr;
    calls_ += is_call;
    const Result<void> lowered =
        is_call ? Importer::import_node(proto, scope) : try_lowering(proto, scope, node);
    calls_ -= is_call;
    place_ = outer_place;
    if (!lowered.ok()) return lowered.error();
    EW_TRY(add_outputs(proto, scope, node, is_call));
    if (!is_call) info_.nodes.push_back(std::move(node));
    return {};
  }

  Result<ModelInfo::Node> read_node(const onnx::NodeProto& proto, const Scope& scope) {
    ModelInfo::Node node{place_ + display_name(proto), qualified_name(proto.domain(), proto.op_type())};
    int64_t copied = std::ssize(node.name) + std::ssize(node.op);
    for (const std::string& name : proto.input()) {
      node.inputs.push_back({name, EW_TRY(read_input(name, scope))});
      copied += std::ssize(name);
    }
    for (const std::string& name : proto.output()) copied += std::ssize(name);
    const OnnxNode::Description description = EW_TRY(describe(proto, scope));
    for (const auto& [name, attribute] : description.attributes) {
      const std::optional<ModelInfo::Attribute> plain = plain_attribute(*attribute);
      if (!plain) continue;
      node.attributes.emplace(name, *plain);
      copied += std::ssize(name) + 8 * std::ssize(plain->numbers);
    }
    EW_TRY(spend(copied >> 7));  // each call of a function copies all this again
    return node;
  }

  Result<std::optional<size_t>> read_input(const std::string& name, const Scope& scope) {
    Result<std::optional<ValueId>> found = look_up(name, scope);
    const onnx::TensorProto* weight = find_initializer(name, scope);
    if (!found.ok() && found.error().kind() == ErrorKind::kUnsupported && weight) {
      const auto [unread, is_new] = unread_weights_.emplace(weight, 0);
      if (is_new) unread->second = EW_TRY(placeholder(unread_weight(name, *weight)));
      found = scope.values[weight->name()] = unread->second;
    }
    const std::optional<ValueId> value = EW_TRY(found);
    if (!value) return std::optional<size_t>();
    const bool is_new = !indices_.contains(*value);
    const size_t index = record(graph(), *value, name);
    if (is_new) info_.values[index].is_stored = true;  // all others are recorded where they are made
    return std::optional(index);
  }

  Result<void> try_lowering(const onnx::NodeProto& proto, Scope& scope, ModelInfo::Node& node) {
    const size_t first_step = graph().nodes().size(), first_inner = info_.nodes.size();
    EW_TRY(lower_or_mark(proto, scope, node));
    if (node.support == ModelInfo::Support::kYes) {
      node.macs = 0;
      node.first_step = first_step;
      node.end_step =
          has_subgraph(proto) ? first_step : graph().nodes().size();  // a subgraph's nodes have their own
      for (size_t i = node.first_step; i < node.end_step; ++i)
        node.macs = saturating_add(*node.macs, graph().macs(graph().nodes()[i]));
    } else if (info_.nodes.size() == first_inner) {
      for (const onnx::AttributeProto& attribute : proto.attribute()) {
        if (attribute.has_g()) EW_TRY(list_subgraph(attribute.g(), scope));
      }
    }
    return {};
  }

  // Lowers the node, or records why it cannot.
  Result<void> lower_or_mark(const onnx::NodeProto& proto, Scope& scope, ModelInfo::Node& node) {
    const auto mark = [&](ModelInfo::Support support, const Error& reason) {
      node.support = support;
      node.reason = reason;
      return Result<void>();
    };
    if (!find_onnx_operator(node.op))
      return mark(ModelInfo::Support::kNo, unsupported("no such operator in edgewise"));
    for (const ModelInfo::Use& input : node.inputs) {
      if (!input.value || !opaque_.contains(*input.value)) continue;
      const ModelInfo::Value& value = info_.values[*input.value];
      if (DType dtype{}; value.dtype.empty() || parse_name(value.dtype, dtype))
        return mark(ModelInfo::Support::kUnknown, unsupported("the shape of an input is not known"));
      return mark(ModelInfo::Support::kNo, unsupported("elements of type {} are not supported", value.dtype));
    }
    forget_inputs_to_pin();
    const Result<void> lowered = Importer::import_node(proto, scope);
    if (lowered.ok()) return {};
    if (inputs_to_pin().contains(""))  // a placeholder
      return mark(ModelInfo::Support::kUnknown,
                  unsupported("the node needs values that an earlier node did not give"));
    // A placeholder's declared shape may be what is wrong, and a faulty BatchNormalization becomes a finding.
    if (lowered.error().kind() == ErrorKind::kInvalid && !has_guessed_ && node.op != "BatchNormalization")
      return lowered.error();
    return mark(ModelInfo::Support::kNo, lowered.error());
  }

  // For a body that runs an unknown number of times.
  Result<void> list_subgraph(const onnx::GraphProto& body, const Scope& outer) {
    has_guessed_ = true;
    EW_TRY(spend(body.input_size() + std::ssize(outer.arguments)));
    Scope scope{.outer = &outer, .depth = outer.depth, .opset = outer.opset, .arguments = outer.arguments};
    for (const onnx::ValueInfoProto* input : real_inputs(body))
      scope.values[input->name()] = EW_TRY(placeholder(declared_value(input->name())));
    const size_t first = info_.nodes.size();
    EW_TRY(import_subgraph(body, scope, std::vector<bool>(body.output_size(), true)));
    for (size_t i = first; i < info_.nodes.size(); ++i) {
      info_.nodes[i].runs_once = false;
      if (info_.nodes[i].macs != 0) info_.nodes[i].macs.reset();
    }
    return {};
  }

  Result<void> add_outputs(const onnx::NodeProto& proto, Scope& scope, ModelInfo::Node& node, bool is_call) {
    const size_t first_new = info_.values.size();
    bool is_folded = true;
    for (const std::string& name : proto.output()) {
      ModelInfo::Use& output = node.outputs.emplace_back(ModelInfo::Use{name});
      const bool is_lowered = node.support == ModelInfo::Support::kYes;
      if (name.empty() || (is_lowered && !scope.values.contains(name))) continue;
      std::optional<ValueId>& value = scope.values[name];
      const auto is_opaque = [&] { return indices_.contains(*value) && opaque_.contains(indices_[*value]); };
      if (!value || (is_opaque() && declared_value(name).shape)) {
        value = EW_TRY(placeholder(guess_output(proto, scope, node, name)));
      }
      output.value = record(graph(), *value, name);
      is_folded &= info_.values[*output.value].is_static;
    }
    if (is_call) return {};
    const auto is_static = [&](const ModelInfo::Use& use) {
      return !use.value || info_.values[*use.value].is_static;
    };
    node.is_static =
        is_folded || (!node.inputs.empty() && !has_subgraph(proto) && !node.op.starts_with("Random") &&
                      std::ranges::all_of(node.inputs, is_static));
    for (size_t i = first_new; i < info_.values.size(); ++i) {
      info_.values[i].producer = info_.nodes.size();
      info_.values[i].is_static |= node.is_static;
      info_.values[i].is_stored = node.op == "Constant";
    }
    return {};
  }

  ModelInfo::Value guess_output(const onnx::NodeProto& proto, const Scope& scope, const ModelInfo::Node& node,
                                const std::string& name) {
    if (node.op == "Constant" && proto.attribute_size() == 1 && proto.attribute(0).has_t())
      return unread_weight(name, proto.attribute(0).t());
    ModelInfo::Value value = declared_value(name);
    if (value.shape || (node.op != "Conv" && node.op != "com.microsoft.FusedConv")) return value;
    const Result<TensorType> type = convolution_type(proto, scope);
    return type.ok() ? ModelInfo::Value{name, std::string(name_of(type->dtype)), type->shape} : value;
  }

  // The output type of a Conv that we cannot run, such as a 3-D one. Few files declare it, and MACs need it.
  Result<TensorType> convolution_type(const onnx::NodeProto& proto, const Scope& scope) {
    OnnxNode n(*this, scope, EW_TRY(describe(proto, scope)));
    if (!n.has(0) || !n.has(1) || n.rank() < 3 || n.rank(1) != n.rank())
      return invalid("the node has no window");
    const Shape& weights = n.shape(1);
    const std::vector<ops::WindowAxis> slides =
        EW_TRY(read_slides(n, n.shape(), {weights.begin() + 2, weights.end()}));
    TensorType type{n.type().dtype, {n.shape()[0], weights[0]}};
    for (size_t i = 0; i < slides.size(); ++i)
      type.shape.push_back(EW_TRY(slides[i].positions(n.shape()[2 + i])));
    EW_TRY(type.check());
    return type;
  }

  // The names in a function's body are its own, and nothing is declared about them.
  ModelInfo::Value declared_value(const std::string& name) const {
    return calls_ > 0 ? ModelInfo::Value{name} : declared_.value(name);
  }

  // A nameless input of the lowered graph. Nothing is lowered from one whose type the graph cannot hold.
  Result<ValueId> placeholder(ModelInfo::Value described) {
    DType dtype{};
    const bool is_typed = described.shape && parse_name(described.dtype, dtype);
    const ValueId value = EW_TRY(graph().add_input("", {dtype, is_typed ? *described.shape : Shape{}}));
    has_guessed_ |= is_typed;
    if (!is_typed) opaque_.insert(info_.values.size());
    indices_[value] = info_.values.size();
    info_.values.push_back(std::move(described));
    return value;
  }

  size_t record(const Graph& lowered, ValueId value, const std::string& name) {
    const auto [entry, is_new] = indices_.emplace(value, info_.values.size());
    if (is_new) {
      const Tensor* constant = lowered.constant(value);
      info_.values.push_back({.name = name,
                              .dtype = std::string(narrow_values().type_name(lowered, value)),
                              .shape = lowered.shape(value),
                              .constant = constant ? std::optional(*constant) : std::nullopt,
                              .is_static = constant != nullptr});
    }
    return entry->second;
  }

  ModelInfo::Port port(const std::string& name, size_t value) const {
    return {{name, value}, declared_.dimensions(name)};
  }

  const onnx::ModelProto& model_;
  DeclaredTypes declared_;
  ModelInfo info_;
  std::unordered_map<ValueId, size_t> indices_;  // into info_.values
  std::unordered_set<size_t> opaque_;
  std::unordered_map<const onnx::TensorProto*, ValueId> unread_weights_;
  std::string place_;
  int64_t calls_ = 0, outermost_nodes_ = 0;
  bool has_guessed_ = false;
};

}  // namespace
}  // namespace formats

std::optional<int64_t> ModelInfo::Value::elements() const {
  return shape ? std::optional(product(*shape)) : std::nullopt;
}

std::optional<int64_t> ModelInfo::Value::bytes() const {
  // The first number in a type's name is its width: "bfloat16", "float8e5m2".
  const size_t digits = dtype.find_first_of("0123456789");
  if (!shape || (digits == std::string::npos && dtype != "bool")) return std::nullopt;
  return divide_up(product(*shape) * (dtype == "bool" ? 8 : std::stoi(dtype.substr(digits))), 8);
}

Result<ModelInfo> read_model_info(const Model& model, const ImportOptions& options) {
  return formats::ModelInfoReader(model.shared_source(), options).read().within("{}", model.name());
}

}  // namespace edgewise
