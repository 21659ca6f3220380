#include "workflow/config/new_project.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace edgewise {
namespace {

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
  return nlohmann::json(text).dump(-1, ' ', printable(text) != text,
                                   nlohmann::json::error_handler_t::replace);
}

std::string key_line(std::string_view key, const std::string& value, std::string_view example,
                     std::string_view comment) {
  return fmt::format("{:<32} # {}\n",
                     fmt::format("{}{}: {}", value.empty() ? "# " : "", key,
                                 value.empty() ? std::string(example) : yaml_text(value)),
                     comment);
}

std::string model_lines(const NewProject& project) {
  const auto is_dynamic = [](const std::string& size) { return !parse_number<int64_t>(size); };
  std::string text =
      fmt::format("models:\n  {}:\n    path: {}\n    {}sha256: \"{}\"\n", yaml_text(project.name),
                  yaml_text(project.path), project.needs_checksum ? "" : "# ", project.sha256);
  std::string shapes;
  for (const NewProject::Input& input : project.inputs) {
    const bool must_be_set = !input.dimensions.empty() &&
                             std::any_of(input.dimensions.begin() + 1, input.dimensions.end(), is_dynamic);
    std::vector<std::string> sizes = input.dimensions;
    for (std::string& size : sizes) size = !is_dynamic(size) ? size : &size == sizes.data() ? "1" : "?";
    if (!sizes.empty())
      shapes += fmt::format("    #   {}: [{}]{}\n", yaml_text(input.name), join(sizes),
                            must_be_set ? "   # the model leaves these dynamic, so set them" : "");
  }
  if (!shapes.empty()) text += "    # shapes:\n" + shapes;
  return text + fmt::format("    # outputs: [{}]   # or earlier tensors, to cut the model there\n",
                            join(project.outputs, yaml_text));
}

}  // namespace

std::string commented_project(const NewProject& project) {
  std::string devices;
  for (const std::string& device : project.devices) devices += fmt::format("  {}:\n", yaml_text(device));
  return fmt::format(
      R"(# yaml-language-server: $schema={}
# `edgewise sweep` runs this. Paths start from this file's folder. The flags of `edgewise sweep --help-all`
# are keys too, here or under one model, and a flag wins over its key.
format: {}

{}
# Without data, variants are validated on random inputs and timed, but not scored.
{}{}{}{}# limit: 1000                    # score a seeded sample of the data

# recipes: [fp16, int8-max, int8]   # or `all`; `edgewise quantize --list` describes them
backends: [cpu]                  # `edgewise doctor` lists the others

devices:
{}  # pi: ssh://pi@raspberrypi
  # phone: {{address: adb://SERIAL, threads: 4, max-latency: 30}}

# The fastest variant that keeps every budget is recommended. With none, the exit status is 1.
max-drop: 1                      # points of top-1 or mAP; or `keep: 99%`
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
      key_line("decoder", project.decoder, "yolov8", "for a detector"),
      devices.empty() ? "  local:\n" : devices);
}

}  // namespace edgewise
