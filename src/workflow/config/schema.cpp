#include <nlohmann/json.hpp>

#include "workflow/config/project.h"

namespace edgewise::project {
namespace {

using Json = nlohmann::ordered_json;

Json one_or_list(const Json& item) {
  return {{"anyOf", {item, {{"type", "array"}, {"items", item}, {"minItems", 1}}, {{"type", "null"}}}}};
}

Json schema_of(const Option& option) {
  using enum Option::Type;

  const Json word = option.choices.empty()      ? Json{{"type", {"string", "number"}}}
                    : option.takes_other_values ? Json{{"type", "string"}, {"examples", option.choices}}
                                                : Json{{"enum", option.choices}};
  Json schema = {{"anyOf", {word, {{"type", "null"}}}}};
  if (option.type == kToggle) schema = {{"type", {"boolean", "null"}}};
  if (option.type == kInteger) schema = {{"type", {"integer", "null"}}};
  if (option.type == kNumber) schema = {{"type", {"number", "null"}}};
  if (option.type == kList || option.type == kNumbers) schema = one_or_list(word);
  if (option.takes_mapping)
    schema["anyOf"].push_back({{"type", "object"}, {"additionalProperties", one_or_list(word)}});
  if (option.min) schema["minimum"] = *option.min;
  if (option.max) schema["maximum"] = *option.max;
  schema["description"] = option.help;
  return schema;
}

Json mapping_schema(Json properties, Level level) {
  for (const Option* option : options_at(level))
    properties[option->key] = {{"$ref", "#/definitions/" + option->key}};

  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

// By name, or in a list without names.
Json section_schema(const std::string& definition, const char* description) {
  const Json item = {{"anyOf", {{{"type", "string"}}, {{"$ref", "#/definitions/" + definition}}}}};
  Json schema = one_or_list(item);
  schema["anyOf"].push_back({{"type", "object"}, {"additionalProperties", one_or_list(item)}});
  schema["description"] = description;
  return schema;
}

Json runners_schema() {
  const auto text = [](const char* description) {
    return Json{{"type", {"string", "null"}}, {"description", description}};
  };
  const auto words = [](const char* description) {
    Json schema = one_or_list({{"type", {"string", "number"}}});
    schema["description"] = description;
    return schema;
  };
  const Json keys = {{"build", words("A command for this machine, which makes {artifact} of {model}")},
                     {"extension", text("Of the artifact")},
                     {"target", text("The layout of quantized variants")},
                     {"send", words("Files that go to the device with the artifact")},
                     {"run", words("A command for the device, with {artifact} and perhaps {list}")},
                     {"input", text("The name of an input's file, with {sample} and {index}")},
                     {"output", text("The name of an output's file, with {sample} and {index}")},
                     {"latency", text("A regular expression whose one group is the time of an inference")},
                     {"latency-unit", {{"enum", {"s", "ms", "us", "ns"}}}}};
  return {
      {"type", {"object", "null"}},
      {"description", "Other vendors' programs, by the name that they have as back ends"},
      {"additionalProperties",
       {{"type", "object"}, {"properties", keys}, {"required", {"run"}}, {"additionalProperties", false}}}};
}

}  // namespace

std::string json_schema() {
  const auto text = [](const char* description) {
    return Json{{"type", "string"}, {"description", description}};
  };
  const Json checksum = {{"type", {"string", "null"}},
                         {"pattern", "^[0-9a-fA-F]{64}$"},
                         {"description", "Of that file. An address needs one"}};
  Json definitions = Json::object();
  for (const Option* option : options_at(Level::kTop)) definitions[option->key] = schema_of(*option);
  definitions["model"] =
      mapping_schema({{"path", text("A file or an https address")},
                      {"sha256", checksum},
                      {"weights", text("A .caffemodel that does not lie beside its network")},
                      {"weights-sha256", checksum}},
                     Level::kModel);
  definitions["model"]["required"] = {"path"};
  definitions["device"] = mapping_schema(
      {{"address", text("local, ssh://USER@HOST, adb://SERIAL or qemu://CPU")}}, Level::kDevice);

  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", "An edgewise project"},
                 {"required", {"models"}}};
  schema.update(mapping_schema(
      {{"format", {{"const", kFormat}}},
       {"runners", runners_schema()},
       {"models", section_schema("model", "Each is a path, or keys with `path` among them")},
       {"devices", section_schema("device", "Each is an address, or keys with `address` among them")}},
      Level::kTop));
  schema["definitions"] = definitions;
  return schema.dump(2) + "\n";
}

}  // namespace edgewise::project
