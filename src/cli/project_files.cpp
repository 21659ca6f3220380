#include "cli/project_files.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "report/json_document.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

using project::FlagKind;

Json one_or_list(const Json& item) {
  return {{"anyOf", {item, {{"type", "array"}, {"items", item}, {"minItems", 1}}, {{"type", "null"}}}}};
}

Json schema_of(const project::Key& key) {
  const FlagKind& kind = *key.kind;
  const bool is_number = kind.type == FlagKind::Type::kInteger || kind.type == FlagKind::Type::kNumber;
  const Json word =
      kind.choices.empty() ? Json{{"type", {"string", "number"}}} : Json{{"enum", kind.choices}};
  Json schema = {{"anyOf", {word, {{"type", "null"}}}}};
  if (kind.type == FlagKind::Type::kToggle) schema = {{"type", {"boolean", "null"}}};
  if (is_number) schema = {{"type", {kind.type == FlagKind::Type::kInteger ? "integer" : "number", "null"}}};
  if (kind.type == FlagKind::Type::kList || kind.type == FlagKind::Type::kNumbers) schema = one_or_list(word);
  if (kind.flag == "backend")
    schema = one_or_list({{"type", "string"}, {"examples", kind.choices}});  // or a runner
  if (key.is_for_inputs() || key.is_for_options())
    schema["anyOf"].push_back({{"type", "object"}, {"additionalProperties", one_or_list(word)}});
  if (kind.least) schema["minimum"] = *kind.least;
  if (kind.most) schema["maximum"] = *kind.most;
  schema["description"] = kind.help;
  return schema;
}

Json mapping_schema(Json properties, project::Level level, std::span<const FlagKind> kinds) {
  for (const project::Key& key : keys_at(level, kinds))
    properties[key.name] = {{"$ref", "#/definitions/" + key.name}};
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

// JSON's quoting is YAML's too, and keeps any text on one line.
std::string yaml_text(const std::string& text) {
  constexpr std::string_view kSpecial[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '-' || c == '.' || c == '/';
  };
  const bool starts_well = !text.empty() && (std::isalpha(static_cast<unsigned char>(text[0])) ||
                                             text.starts_with('/') || text.starts_with("../"));
  if (starts_well && std::ranges::all_of(text, is_plain) &&
      std::ranges::count(kSpecial, lower_case(text)) == 0)
    return text;
  return Json(text).dump(-1, ' ', printable(text) != text, Json::error_handler_t::replace);
}

std::string key_line(std::string_view key, const std::string& value, std::string_view example,
                     std::string_view comment) {
  return fmt::format("{:<32} # {}\n",
                     fmt::format("{}{}: {}", value.empty() ? "# " : "", key,
                                 value.empty() ? std::string(example) : yaml_text(value)),
                     comment);
}

std::string model_lines(const NewProject& project) {
  const auto is_open = [](const std::string& size) { return !parse_number<int64_t>(size); };
  std::string text =
      fmt::format("models:\n  {}:\n    path: {}\n    {}sha256: \"{}\"\n", yaml_text(project.name),
                  yaml_text(project.path), project.needs_checksum ? "" : "# ", project.sha256);
  std::string shapes;
  for (const NewProject::Input& input : project.inputs) {
    const bool must_be_set = !input.dimensions.empty() &&
                             std::any_of(input.dimensions.begin() + 1, input.dimensions.end(), is_open);
    std::vector<std::string> sizes = input.dimensions;
    for (std::string& size : sizes) size = !is_open(size) ? size : &size == sizes.data() ? "1" : "?";
    if (!sizes.empty())
      shapes += fmt::format("    #   {}: [{}]{}\n", yaml_text(input.name), join(sizes),
                            must_be_set ? "   # the model leaves these open, so set them" : "");
  }
  if (!shapes.empty()) text += "    # shapes:\n" + shapes;
  return text + fmt::format("    # outputs: [{}]   # or earlier tensors, to cut the model there\n",
                            join(project.outputs, yaml_text));
}

}  // namespace

std::string project_schema(std::span<const FlagKind> kinds) {
  const auto text = [](const char* description) {
    return Json{{"type", "string"}, {"description", description}};
  };
  const Json checksum = {{"type", {"string", "null"}},
                         {"pattern", "^[0-9a-fA-F]{64}$"},
                         {"description", "Of that file. An address needs one"}};
  Json definitions = Json::object();
  for (const project::Key& key : keys_at(project::Level::kTop, kinds)) definitions[key.name] = schema_of(key);
  definitions["model"] =
      mapping_schema({{"path", text("A file or an https address")},
                      {"sha256", checksum},
                      {"weights", text("A .caffemodel that does not lie beside its network")},
                      {"weights-sha256", checksum}},
                     project::Level::kModel, kinds);
  definitions["model"]["required"] = {"path"};
  definitions["device"] =
      mapping_schema({{"address", text("local, ssh://USER@HOST, adb://SERIAL or qemu://CPU")}},
                     project::Level::kDevice, kinds);

  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", "An edgewise project"},
                 {"required", {"models"}}};
  schema.update(mapping_schema(
      {{"format", {{"const", project::kFormat}}},
       {"runners", runners_schema()},
       {"models", section_schema("model", "Each is a path, or keys with `path` among them")},
       {"devices", section_schema("device", "Each is an address, or keys with `address` among them")}},
      project::Level::kTop, kinds));
  schema["definitions"] = definitions;
  return schema.dump(2) + "\n";
}

std::string commented_project(const NewProject& project) {
  std::string devices;
  for (const std::string& device : project.devices) devices += fmt::format("  {}:\n", yaml_text(device));
  return fmt::format(
      R"(# yaml-language-server: $schema={}
# `edgewise sweep` runs this. Paths start from this file's folder. The flags of `edgewise sweep --help`
# are keys too, here or under one model, and a flag wins over its key.
format: {}

{}
# Without data, variants are validated on noise and timed, but not scored.
{}{}{}{}# limit: 1000                    # score a seeded sample of the data

# recipes: [fp16, int8-max, int8]   # or `all`; `edgewise quantize --list` describes them
backends: [{}]                  # any of {}

devices:
{}  # pi: ssh://pi@raspberrypi
  # phone: {{address: adb://SERIAL, threads: 4, max-latency: 30}}

# The fastest variant that keeps every budget is recommended. With none, the exit status is 1.
max-drop: 1                      # points of top-1 or AP; or `keep: 99%`
# max-latency: 20                # the median, in milliseconds
# max-memory: 100MB
# max-size: 10MB

output-dir: out
# reports: [out/report.md, out/junit.xml]   # beside results.json and report.html
)",
      kProjectSchemaName, project::kFormat, model_lines(project),
      key_line("data", project.data, "val/", "labelled samples to score"),
      key_line("calib", project.calibration, "train/", "other samples, to calibrate on"),
      key_line("preprocess", project.preprocess, "imagenet", "or inception, caffe, unit, raw, or a file"),
      key_line("decoder", project.decoder, "yolov8", "for a detector"), reference_backend().name,
      join(backend_names()), devices.empty() ? "  local:\n" : devices);
}

}  // namespace edgewise
