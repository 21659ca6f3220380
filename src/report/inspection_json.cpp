#include "report/inspection.h"
#include "report/json_document.h"

namespace edgewise {
namespace {

std::string json_document(Json members) {
  Json json = object_with_room(2 + members.size());
  json["schema"] = kSchema;
  json["version"] = EDGEWISE_VERSION;
  for (auto& [key, value] : members.get_ref<Json::object_t&>()) json[key] = std::move(value);
  return dump_json(json);
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json tensor_json(const ModelInfo& info, const ModelInfo::Use& use) {
  if (!use.value) return nullptr;
  const ModelInfo::Value& value = info.values[*use.value];
  Json json = object_with_room(5);
  json["name"] = use.name;
  json["dtype"] = value.dtype.empty() ? Json() : Json(value.dtype);
  json["shape"] = or_null(value.shape);
  json["constant"] = value.is_static;
  return json;
}

Json ports_json(const ModelInfo& info, const std::vector<ModelInfo::Port>& ports) {
  return json_list(ports, [&](const ModelInfo::Port& port) {
    Json json = tensor_json(info, port);
    json["declared"] = port.declared;
    return json;
  });
}

Json attribute_json(const ModelInfo::Attribute& attribute) {
  if (attribute.text) return *attribute.text;
  const Json numbers = json_list(attribute.numbers, [](double number) {
    return number == std::floor(number) && std::abs(number) < 0x1p63 ? Json(static_cast<int64_t>(number))
                                                                     : Json(number);
  });
  return attribute.is_list ? numbers : numbers[0];
}

Json verdict_json(ModelInfo::Support answer, const std::string& reason) {
  return {{"supported", name_of(answer)}, {"reason", reason.empty() ? Json() : Json(reason)}};
}

Json inspected_layer_json(const Inspection& model, size_t index) {
  const ModelInfo::Node& node = model.info.nodes[index];
  const analysis::LayerCounts& counts = model.counts.layers[index];
  const auto tensor = [&](const ModelInfo::Use& use) { return tensor_json(model.info, use); };
  Json json = object_with_room(16);
  json["name"] = node.name;
  json["op"] = node.op;
  json["class"] = counts.op_class;
  json["inputs"] = json_list(node.inputs, tensor);
  json["outputs"] = json_list(node.outputs, tensor);
  json["attributes"] = Json::object();
  json["constant"] = node.is_static;
  json["parameters"] = or_null(counts.parameters.exact());
  json["macs"] = or_null(node.macs);
  json["bytes"] = or_null(counts.bytes.exact());
  json["output_bytes"] = or_null(counts.output_bytes.exact());
  json["parameter_bytes"] = or_null(counts.parameter_bytes.exact());
  json["accumulator_figure"] = or_null(counts.accumulator_figure);
  json["engine"] = verdict_json(node.support, node.reason ? node.reason->describe() : "");
  for (const auto& [name, attribute] : node.attributes) json["attributes"][name] = attribute_json(attribute);
  if (!model.target) return json;
  const std::optional<analysis::Verdict>& verdict = model.target->verdicts[index];
  json["target"] = verdict ? verdict_json(verdict->answer, verdict->reason) : Json();
  return json;
}

Json weight_json(const ModelInfo& info, const analysis::Weight& weight) {
  const ModelInfo::Value& value = info.values[weight.value];
  const analysis::Statistics statistics =
      weight.statistics.value_or(analysis::Statistics{NAN, NAN, NAN, NAN});
  Json json = object_with_room(10);
  json["name"] = value.name;
  json["layer"] = info.nodes[weight.node].name;
  json["role"] = weight.role;
  json["dtype"] = value.dtype;
  json["shape"] = or_null(value.shape);
  json["dequantized"] = weight.is_dequantized;
  json["min"] = statistics.min;
  json["max"] = statistics.max;
  json["mean"] = statistics.mean;
  json["std"] = statistics.deviation;
  return json;
}

Json target_check_json(const analysis::TargetCheck& target) {
  const auto memory_json = [](const analysis::MemoryCheck& check) {
    return Json{{"name", check.limit.name},
                {"limit_bytes", check.limit.bytes},
                {"estimated_bytes", check.needed.value},
                {"fits", name_of(check.fits)}};
  };
  return {{"name", target.name},
          {"fits", name_of(target.fits)},
          {"taken", target.taken},
          {"refused", target.refused},
          {"unknown", target.unknown},
          {"taken_macs", target.taken_macs},
          {"memory", json_list(target.memory, memory_json)},
          {"notes", target.notes}};
}

Json inspection_json(const Inspection& model) {
  const ModelInfo& info = model.info;
  const analysis::Counts& counts = model.counts;
  Json json = object_with_room(24);
  json["model"] = model.name;
  json["file_bytes"] = model.file_bytes;
  json["producer"] = info.producer;
  json["ir_version"] = info.ir_version;
  json["opset"] = info.opset;
  json["other_opsets"] = info.other_opsets;
  json["inputs"] = ports_json(info, info.inputs);
  json["outputs"] = ports_json(info, info.outputs);
  json["partial"] = Json::array();
  for (const auto& [key, total] : {std::pair("macs", counts.macs), std::pair("parameters", counts.parameters),
                                   std::pair("parameter_bytes", counts.parameter_bytes),
                                   std::pair("peak_activation_bytes", counts.peak_activation_bytes)}) {
    json[key] = total.is_partial && total.value == 0 ? Json() : Json(total.value);
    if (total.is_partial) json["partial"].push_back(key);
  }
  json["ops"] = counts.ops;
  json["classes"] = counts.classes;
  json["notes"] = info.notes;
  json["findings"] = json_list(model.findings, [&](const analysis::Finding& finding) {
    return Json{
        {"kind", finding.kind}, {"layer", info.nodes[finding.node].name}, {"message", finding.message}};
  });
  json["target"] = model.target ? target_check_json(*model.target) : Json();
  json["layers"] = Json::array();
  for (size_t i = 0; i < info.nodes.size(); ++i) {
    if (is_layer(info.nodes[i])) json["layers"].push_back(inspected_layer_json(model, i));
  }
  json["weights"] = Json::array();
  for (const analysis::Weight& weight : model.weights) {
    if (weight.is_parameter) json["weights"].push_back(weight_json(info, weight));
  }
  return json;
}

}  // namespace

std::string as_json(const InspectResults& results) {
  const auto failure_json = [](const InspectResults::Failure& failure) {
    return Json{{"model", failure.model},
                {"status", static_cast<int>(failure.error.kind())},
                {"message", failure.error.describe()}};
  };
  Json json = object_with_room(2);
  json["models"] = json_list(results.models, inspection_json);
  json["errors"] = json_list(results.failures, failure_json);
  return json_document(std::move(json));
}

std::string as_json(const PrintedProfile& profile) {
  return json_document({{"target", profile.name}, {"profile", profile.yaml}});
}

}  // namespace edgewise
