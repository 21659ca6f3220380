#include "compiler/formats/onnx/importer.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/formats/onnx/inputs.h"
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/wire.h"
#include "compiler/graph/copier.h"

namespace edgewise::formats {
namespace {

constexpr int kDeepestNesting = 32;
constexpr int64_t kMaxEdges = 2'000'000;

Result<void> add_initializers(const onnx::GraphProto& graph, Scope& scope) {
  if (graph.sparse_initializer_size() > 0)
    return unsupported("sparse weights are not supported").hint("save them dense");
  for (const onnx::TensorProto& initializer : graph.initializer()) {
    if (!scope.initializers.emplace(initializer.name(), &initializer).second) {
      return invalid("two weights are called '{}'", initializer.name());
    }
  }
  return {};
}

// These fields are newer than the ONNX library that we build with, so they arrive as unknown fields.
constexpr int kFunctionDefaultsField = 11, kFunctionOverloadField = 13, kNodeOverloadField = 8;

std::string function_key(const std::string& domain, const std::string& name,
                         const std::vector<std::string_view>& overload) {
  return qualified_name(domain, name) + ":" + join(overload);
}

}  // namespace

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified_name(const std::string& domain, const std::string& op_type) {
  return is_standard(domain) ? op_type : domain + "." + op_type;
}

int64_t standard_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  int64_t highest = 0;  // the highest wins if a domain is imported twice
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (is_standard(import.domain())) highest = std::max(highest, import.version());
  }
  return highest;
}

Importer::Importer(std::shared_ptr<const Model::Source> source, const ImportOptions& options)
    : source_(std::move(source)), options_(options), tensors_(source_) {
  for (const onnx::FunctionProto& function : source_->proto.functions()) {
    const auto overload = strings_in(function.unknown_fields(), kFunctionOverloadField);
    functions_[function_key(function.domain(), function.name(), overload)] = &function;
    for (const std::string_view bytes : strings_in(function.unknown_fields(), kFunctionDefaultsField)) {
      if (onnx::AttributeProto attribute; attribute.ParseFromString(std::string(bytes)))
        default_arguments_[&function].push_back(attribute);
    }
  }
}

Result<Graph> Importer::run() {
  const onnx::GraphProto& main = source_->proto.graph();
  Scope scope{.opset = standard_opset(source_->proto.opset_import())};
  const std::vector<std::string> names = options_.outputs.empty() ? output_names(main) : options_.outputs;
  if (names.empty()) return invalid("the graph has no outputs").hint("name some with --outputs");
  EW_TRY(check_cut(main, options_.outputs).within("--outputs").about("outputs"));
  // Checked before the inputs, so that nobody is asked for a shape only to learn that the model cannot run.
  EW_TRY(refuse_unknown_operators(EW_TRY(schedule(main.node(), names))));
  EW_TRY(add_initializers(main, scope));
  EW_TRY(add_inputs(scope));
  const ValueIds outputs = EW_TRY(import_nodes(main.node(), names, scope));
  for (size_t i = 0; i < names.size(); ++i) graph_.add_output(names[i], outputs[i]);
  return std::move(graph_);
}

Result<void> Importer::add_inputs(Scope& scope) {
  const onnx::GraphProto& main = source_->proto.graph();
  EW_TRY(check_input_names(main, options_));
  std::vector<const onnx::ValueInfoProto*> declared = real_inputs(main);
  if (!options_.outputs.empty()) {  // a graph that is cut needs only the inputs above the cut
    std::vector<std::string_view> reads(options_.outputs.begin(), options_.outputs.end());
    for (const onnx::NodeProto* node : EW_TRY(schedule(main.node(), options_.outputs)))
      collect_reads(*node, reads);
    std::ranges::sort(reads);
    std::erase_if(declared,
                  [&](const auto* input) { return !std::ranges::binary_search(reads, input->name()); });
  }
  const std::vector<Result<ResolvedInput>> inputs = EW_TRY(resolve_inputs(declared, options_));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ResolvedInput input = EW_TRY(inputs[i]);
    const ValueId value =
        input.pinned ? graph_.add_constant(*input.pinned) : EW_TRY(graph_.add_input(input.name, input.type));
    if (!scope.values.emplace(declared[i]->name(), value).second)
      return invalid("two inputs are called '{}'", input.name);
  }
  return {};
}

const onnx::FunctionProto* Importer::function_for(const onnx::NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto overload = strings_in(node.unknown_fields(), kNodeOverloadField);
  const auto found = functions_.find(function_key(node.domain(), node.op_type(), overload));
  return found == functions_.end() ? nullptr : found->second;
}

Result<void> Importer::refuse_unknown_operators(const Nodes& nodes) const {
  std::map<std::string, int64_t> counts;
  std::set<const onnx::FunctionProto*> seen;
  for (Nodes pending = nodes; !pending.empty();) {
    const onnx::NodeProto& node = *pending.back();
    pending.pop_back();
    if (const onnx::FunctionProto* function = function_for(node)) {
      if (!seen.insert(function).second) continue;
      for (const onnx::NodeProto& inner : function->node()) pending.push_back(&inner);
    } else if (const std::string name = qualified_name(node.domain(), node.op_type());
               !find_onnx_operator(name)) {
      ++counts[name];
    }
  }
  if (counts.empty()) return {};
  const auto describe_count = [](const auto& row) {
    return row.second == 1 ? row.first : fmt::format("{} ({} nodes)", row.first, row.second);
  };
  return unsupported("unsupported operator{}: {}", counts.size() == 1 ? "" : "s",
                     join(counts, describe_count))
      .hint("cut the graph before them with --outputs, or export the model without them");
}

Result<void> Importer::spend(int64_t edges) {
  spent_ += edges + 1;
  if (spent_ > kMaxEdges) return invalid("the graph grows past the limit of {} nodes and edges", kMaxEdges);
  return {};
}

ValueId Importer::add_stored(const onnx::TensorProto& proto, Tensor tensor) {
  const ValueId value = graph_.add_constant(std::move(tensor));
  narrow_values_.add(value, proto.data_type());
  return value;
}

Result<Tensor> Importer::require_constant(ValueId value) {
  if (const Tensor* tensor = graph_.constant(value)) return *tensor;
  std::vector<bool> matters(graph_.value_count());
  matters[value] = true;
  for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId output) { return matters[output]; })) continue;
    for (const ValueId input : node->inputs) matters[input] = true;
  }
  for (const NamedValue& input : graph_.inputs()) {
    if (matters[input.value]) inputs_to_pin_.insert(input.name);
  }
  if (inputs_to_pin_.empty())
    return unsupported("the value must be known before the run, and cannot be folded");
  return unsupported("the value must be known before the run, and depends on the input {}",
                     join(inputs_to_pin_))
      .hint("pin that with --const {}=VALUE, or cut the graph before this node with --outputs",
            *inputs_to_pin_.begin());
}

Result<std::optional<ValueId>> Importer::look_up(const std::string& name, const Scope& scope) {
  if (name.empty()) return std::optional<ValueId>();
  for (const Scope* s = &scope; s; s = s->outer) {
    if (const auto value = s->values.find(name); value != s->values.end()) return value->second;
    if (const auto weight = s->initializers.find(name); weight != s->initializers.end()) {
      const Tensor tensor = EW_TRY(tensors_.read(*weight->second).within("weight '{}'", name));
      return s->values[weight->first] = add_stored(*weight->second, tensor);
    }
  }
  return invalid("nothing in the graph produces tensor '{}'", name);
}

Result<ValueIds> Importer::import_nodes(const NodeProtos& nodes, std::span<const std::string> results,
                                        Scope& scope) {
  if (scope.depth > kDeepestNesting)
    return invalid("subgraphs and functions nest over {} deep", kDeepestNesting);
  EW_TRY(spend(nodes.size()));
  const Nodes order = EW_TRY(schedule(nodes, results));
  if (scope.outer) EW_TRY(refuse_unknown_operators(order));
  std::vector<std::string_view> reads(results.begin(), results.end());
  for (const onnx::NodeProto* node : order) collect_reads(*node, reads);
  scope.reads.insert(reads.begin(), reads.end());
  for (const onnx::NodeProto* node : order) {
    const Result<void> imported = import_node(*node, scope);
    if (imported.ok()) continue;
    // Only the outermost and the innermost places are worth a reader's time.
    const bool is_placed = scope.depth > 0 && imported.error().message().starts_with("node '");
    return is_placed ? imported.error()
                     : imported.error().within("node '{}' ({})", display_name(*node), node->op_type());
  }
  ValueIds values;
  for (const std::string& name : results) {
    const std::optional<ValueId> value = EW_TRY(look_up(name, scope));
    if (!value) return invalid("an output has no name");
    values.push_back(*value);
  }
  return values;
}

// For a function or a branch, of whose results the caller may read only some.
Result<ValueIds> Importer::import_body(const NodeProtos& nodes, std::span<const std::string> results,
                                       const std::vector<bool>& is_read, Scope& scope) {
  ValueIds outputs(std::min(results.size(), is_read.size()), kNoValue);
  std::vector<std::string> wanted;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_read[i]) wanted.push_back(results[i]);
  }
  const ValueIds values = EW_TRY(import_nodes(nodes, wanted, scope));
  for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
    if (is_read[i]) outputs[i] = values[next++];
  }
  return outputs;
}

Result<void> Importer::import_node(const onnx::NodeProto& node, Scope& scope) {
  const ValueIds outputs = EW_TRY(lower(node, scope));
  for (int i = 0; i < node.output_size(); ++i) {
    const std::string& name = node.output(i);
    const bool is_made = i < std::ssize(outputs) && outputs[i] != kNoValue;
    if (name.empty() || (!is_made && !scope.reads.contains(name))) continue;
    if (!is_made) return unsupported("output {}, '{}', is not supported", i, name);
    if (scope.initializers.contains(name) || !scope.values.emplace(name, outputs[i]).second) {
      return invalid("tensor '{}' is written twice", name);
    }
  }
  return {};
}

Result<OnnxNode::Description> Importer::describe(const onnx::NodeProto& node, const Scope& scope) {
  EW_TRY(spend(node.input_size() + node.output_size() + node.attribute_size()));
  OnnxNode::Description description{
      display_name(node), node.op_type(), scope.opset, {}, static_cast<size_t>(node.output_size())};
  while (description.output_count > 0 && node.output(static_cast<int>(description.output_count) - 1).empty())
    --description.output_count;
  for (int i = 0; i < static_cast<int>(description.output_count); ++i)
    description.is_output_read.push_back(!node.output(i).empty() && scope.reads.contains(node.output(i)));
  for (const std::string& name : node.input()) description.inputs.push_back(EW_TRY(look_up(name, scope)));
  while (!description.inputs.empty() && !description.inputs.back()) description.inputs.pop_back();
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      description.attributes.emplace_back(attribute.name(), &attribute);
    } else if (const auto argument = scope.arguments.find(attribute.ref_attr_name());
               argument != scope.arguments.end()) {
      description.attributes.emplace_back(attribute.name(), argument->second);
    }
  }
  return description;
}

Result<ValueIds> Importer::lower(const onnx::NodeProto& proto, const Scope& scope) {
  OnnxNode::Description description = EW_TRY(describe(proto, scope));
  if (const onnx::FunctionProto* function = function_for(proto)) return call(*function, description, scope);
  if (is_standard(proto.domain()) && (scope.opset < kOldestOpset || scope.opset > kNewestOpset)) {
    return unsupported("opset {} is outside {} to {}", scope.opset, kOldestOpset, kNewestOpset)
        .hint("export the model at another opset, or use onnx.version_converter");
  }
  const OnnxOperator& row = *find_onnx_operator(qualified_name(proto.domain(), proto.op_type()));
  OnnxNode node(*this, scope, std::move(description));
  if (static_cast<int64_t>(node.input_count()) > row.inputs.most)
    return invalid("the node has {} inputs, and takes at most {}", node.input_count(), row.inputs.most);
  for (int64_t i = 0; i < row.inputs.least; ++i) {
    if (!node.has(i)) return invalid("input {} is missing", i);
  }
  ValueIds outputs;
  if (row.lower.index() == 0) {
    outputs.push_back(EW_TRY(std::get<0>(row.lower)(node)));
  } else {
    outputs = EW_TRY(std::get<1>(row.lower)(node));
  }
  EW_TRY(node.finish());
  return outputs;
}

Result<ValueIds> Importer::call(const onnx::FunctionProto& function, const OnnxNode::Description& node,
                                const Scope& caller) {
  if (std::ssize(node.inputs) > function.input_size())
    return invalid("the node has more inputs than its function takes");
  EW_TRY(spend(function.input_size() + function.output_size() + std::ssize(default_arguments_[&function])));
  const int64_t opset = standard_opset(function.opset_import());
  Scope scope{.depth = caller.depth + 1, .opset = opset ? opset : caller.opset};
  for (int i = 0; i < function.input_size(); ++i) {
    scope.values[function.input(i)] = i < std::ssize(node.inputs) ? node.inputs[i] : std::nullopt;
  }
  scope.arguments.insert(node.attributes.begin(), node.attributes.end());
  for (const onnx::AttributeProto& fallback : default_arguments_[&function])
    scope.arguments.emplace(fallback.name(), &fallback);
  const std::vector<std::string> results(function.output().begin(), function.output().end());
  return import_body(function.node(), results, node.is_output_read, scope);
}

Result<ValueIds> Importer::import_subgraph(const onnx::GraphProto& graph, const Scope& outer,
                                           const std::vector<bool>& is_read) {
  EW_TRY(spend(graph.initializer_size() + graph.output_size() + std::ssize(outer.arguments)));
  Scope scope{.outer = &outer, .depth = outer.depth + 1, .opset = outer.opset, .arguments = outer.arguments};
  EW_TRY(add_initializers(graph, scope));
  return import_body(graph.node(), output_names(graph), is_read, scope);
}

}  // namespace edgewise::formats
