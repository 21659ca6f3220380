#include <nlohmann/json.hpp>

#include "engine/api/bundle.h"
#include "engine/plan/plan_file.h"
#include "host/sha256.h"
#include "targets/devices/local.h"
#include "workflow/package/library.h"
#include "workflow/package/package.h"
#include "workflow/package/tarball.h"

namespace edgewise::package {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManifestFormat = 1;
// Code reaches its constants by 32-bit offsets, and the application has constants of its own.
constexpr int64_t kMaxEmbeddedBytes = int64_t{1} << 30;

constexpr std::pair<std::string_view, std::string_view> kTemplates[] = {
#define ROW(name, text) {name, text},
#include <package_templates.inc>
#undef ROW
};

// Each template's path in a package.
constexpr std::pair<std::string_view, std::string_view> kTemplatePaths[] = {
    {"LICENSE", "LICENSE"},
    {"README.md", "README.md"},
    {"edgewise.h", "include/edgewise.h"},
    {"edgewise.hpp", "include/edgewise.hpp"},
    {"package.h.in", "include/@NAME@_package.h"},
    {"config.cmake", "cmake/@NAME@Config.cmake"},
    {"package.pc", "lib/@ARCH@/pkgconfig/@NAME@.pc"},
    {"example.cmake", "example/CMakeLists.txt"},
    {"example.c.in", "example/example.c"}};

std::string expand_placeholders(std::string_view pattern, const std::string& name,
                                const std::string& architecture) {
  const std::pair<std::string_view, std::string_view> values[] = {
      {"@NAME@", name},
      {"@ARCH@", architecture},
      {"@VERSION@", EDGEWISE_VERSION},
      {"@LIBRARIES@", architecture.starts_with("android") ? "-lc++" : "-lstdc++ -pthread"}};
  std::string text(pattern);
  for (const auto& [key, value] : values) {
    for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at))
      text.replace(at, key.size(), value);
  }
  return text;
}

Result<Bytes> bundle_of(const Request& request) {
  embed::Bundle bundle;
  std::vector<std::vector<std::string>> options;
  std::map<uint64_t, Tensor> tuning;  // models share some entries
  for (const Model& model : request.models) {
    embed::Bundle::Model& entry = bundle.models.emplace_back(embed::Bundle::Model{model.name.c_str()});
    for (const std::string& option : options.emplace_back(model.options()))
      entry.options.push_back(option.c_str());
    entry.fingerprint = EW_TRY(parse_plan_description(model.plan.file)).fingerprint;
    if (request.embeds_weights) entry.plan = model.plan.file.bytes();
    tuning.insert(model.tuning.begin(), model.tuning.end());
  }
  int64_t bytes = 0;
  for (const embed::Bundle::Model& model : bundle.models) bytes += std::ssize(model.plan);
  if (bytes > kMaxEmbeddedBytes)
    return invalid("the models have {} MiB, and a library can hold {}", bytes >> 20, kMaxEmbeddedBytes >> 20)
        .hint("use --weights files");
  bundle.tuning.assign(tuning.begin(), tuning.end());
  return bundle.serialize();
}

Json model_json(const Model& model) {
  const auto ports = [](const std::vector<Port>& all) {
    Json list = Json::array();
    for (const Port& port : all)
      list.push_back({{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", port.type.shape}});
    return list;
  };
  return {{"name", model.name},
          {"size_bytes", model.plan.file.bytes().size()},
          {"inputs", ports(model.plan.inputs)},
          {"outputs", ports(model.plan.outputs)},
          {"options", model.options()},
          {"tuned_for", model.tuned_for},
          {"recipe", model.recipe.empty() ? Json() : Json(model.recipe)},
          {"confirmed", model.is_confirmed ? Json(*model.is_confirmed) : Json()},
          {"samples_needed", model.samples_needed ? Json(*model.samples_needed) : Json()},
          {"preprocess", Json::parse(model.preprocess_json)},
          {"decoder", Json::parse(model.decoder_json)}};
}

// Adds the manifest to the files, and then SHA256SUMS, in the format that sha256sum checks.
Result<std::string> add_manifest(const Request& request, Files& files) {
  Json manifest{{"format", kManifestFormat},
                {"version", EDGEWISE_VERSION},
                {"name", request.name},
                {"architectures", request.architectures},
                {"weights", request.embeds_weights ? "embedded" : "files"},
                {"models", Json::array()},
                {"files", Json::array()}};
  for (const Model& model : request.models) manifest["models"].push_back(model_json(model));
  std::string sums;
  for (const auto& [path, file] : files) {
    const std::string sum = EW_TRY(sha256_of(file.text()));
    manifest["files"].push_back({{"path", path}, {"size_bytes", file.bytes().size()}, {"sha256", sum}});
    sums += fmt::format("{}  {}\n", sum, path);
  }
  const std::string text = manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  sums += EW_TRY(sha256_of(text)) + "  manifest.json\n";
  files["manifest.json"] = FileBytes::copy_of(bytes_of(text));
  files["SHA256SUMS"] = FileBytes::copy_of(bytes_of(sums));
  return text;
}

}  // namespace

Result<Package> assemble(const Request& request) {
  EW_TRY(request.check());
  const Bytes bundle = EW_TRY(bundle_of(request));
  Files files;
  for (const std::string& architecture : request.architectures) {
    const Path runtime = EW_TRY(device_program(architecture, kRuntimeObject));
    const Bytes library =
        EW_TRY(static_library(EW_TRY(FileBytes::open(runtime)).bytes(), request.name + "_package", bundle)
                   .within("{}", runtime.string()));
    files[fmt::format("lib/{}/lib{}.a", architecture, request.name)] = FileBytes::copy_of(library);
    for (const auto& [source, path] : kTemplatePaths) {
      const std::string_view text =
          std::ranges::find(kTemplates, source, [](const auto& row) { return row.first; })->second;
      files[expand_placeholders(path, request.name, architecture)] =
          FileBytes::copy_of(bytes_of(expand_placeholders(text, request.name, architecture)));
    }
  }
  for (const Model& model : request.models) {
    if (!request.embeds_weights) files["models/" + model.name + ".ewp"] = model.plan.file;
  }
  std::string manifest = EW_TRY(add_manifest(request, files));
  return Package{EW_TRY(tarball(request.name, files)), std::move(manifest)};
}

}  // namespace edgewise::package
