#include "base/text.h"
#include "report/inspection.h"

namespace edgewise {
namespace {

// A value, under the name that one of its users gives it.
struct UsedTensor {
  std::string name;
  ModelInfo::Value value;

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit("dtype", value.dtype, kNullIfEmpty);
    visit("shape", value.shape);
    visit("constant", value.is_static);
  }
};

std::vector<std::optional<UsedTensor>> used_tensors(const ModelInfo& info,
                                                    const std::vector<ModelInfo::Use>& uses) {
  std::vector<std::optional<UsedTensor>> tensors(uses.size());
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i].value) tensors[i] = {uses[i].name, info.values[*uses[i].value]};
  }
  return tensors;
}

RawJson attribute_json(const ModelInfo::Attribute& attribute) {
  if (attribute.text) return {json_string(*attribute.text)};
  const std::string numbers = join(attribute.numbers, [](double number) {
    const bool is_whole = number == std::floor(number) && std::abs(number) < 0x1p63;
    return is_whole ? fmt::format("{:.0f}", number) : std::isfinite(number) ? fmt::to_string(number) : "null";
  });
  return {attribute.is_list || numbers.empty() ? "[" + numbers + "]" : numbers};
}

void layer_fields(RecordVisitor& visit, Inspection& model, size_t index) {
  ModelInfo::Node& node = model.info.nodes[index];
  analysis::LayerCounts& counts = model.counts.layers[index];
  visit("name", node.name);
  visit("op", node.op);
  visit("class", counts.op_class);
  visit.derived("inputs", used_tensors(model.info, node.inputs));
  visit.derived("outputs", used_tensors(model.info, node.outputs));
  visit.object("attributes", [&] {
    for (const auto& [name, attribute] : node.attributes) visit.derived(name, attribute_json(attribute));
  });
  visit("constant", node.is_static);
  visit.derived("parameters", counts.parameters.exact());
  visit("macs", node.macs);
  visit.derived("bytes", counts.bytes.exact());
  visit.derived("output_bytes", counts.output_bytes.exact());
  visit.derived("parameter_bytes", counts.parameter_bytes.exact());
  visit("accumulator_figure", counts.accumulator_figure);
  visit.derived("engine", analysis::Verdict::of_engine(node));
  if (model.target) visit("target", model.target->verdicts[index]);
}

void weight_fields(RecordVisitor& visit, ModelInfo& info, analysis::Weight& weight) {
  ModelInfo::Value& value = info.values[weight.value];
  visit("name", value.name);
  visit("layer", info.nodes[weight.node].name);
  visit("role", weight.role);
  visit("dtype", value.dtype);
  visit("shape", value.shape);
  visit("dequantized", weight.is_dequantized);
  visit("min", weight.statistics.min);
  visit("max", weight.statistics.max);
  visit("mean", weight.statistics.mean);
  visit("std", weight.statistics.deviation);
}

void inspection_fields(RecordVisitor& visit, Inspection& model) {
  ModelInfo& info = model.info;
  analysis::Counts& counts = model.counts;
  const auto port_fields = [&](ModelInfo::Port& port) {
    UsedTensor{port.name, info.values[*port.value]}.fields(visit);
    visit("declared", port.declared);
  };
  visit("model", model.name);
  visit("file_bytes", model.file_bytes);
  visit("producer", info.producer);
  visit("ir_version", info.ir_version);
  visit("opset", info.opset);
  visit("other_opsets", info.other_opsets);
  visit.objects("inputs", info.inputs, port_fields);
  visit.objects("outputs", info.outputs, port_fields);
  std::vector<std::string> partial;
  for (const auto& [key, total] : {std::pair("macs", counts.macs), std::pair("parameters", counts.parameters),
                                   std::pair("parameter_bytes", counts.parameter_bytes),
                                   std::pair("peak_activation_bytes", counts.peak_activation_bytes)}) {
    visit.derived(key, total.lower_bound());
    if (total.is_partial) partial.emplace_back(key);
  }
  visit("partial", partial);
  visit("ops", counts.ops);
  visit("classes", counts.classes);
  visit("notes", info.notes);
  visit.objects("findings", model.findings, [&](analysis::Finding& finding) {
    visit("kind", finding.kind);
    visit("layer", info.nodes[finding.node].name);
    visit("message", finding.message);
  });
  visit("target", model.target);
  visit.objects("layers", model.layers, [&](size_t index) { layer_fields(visit, model, index); });
  visit.objects("weights", model.weights,
                [&](analysis::Weight& weight) { weight_fields(visit, info, weight); });
}

}  // namespace

void InspectResults::fields(RecordVisitor& visit) {
  visit.objects("models", std::span(models), [&](Inspection& model) { inspection_fields(visit, model); });
  visit.objects("errors", std::span(failures), [&](Failure& failure) {
    visit("model", failure.model);
    error_fields(visit, failure.error);
  });
}

}  // namespace edgewise
