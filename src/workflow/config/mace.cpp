// MACE's deployment files, in the form of 2018 and in the last one, and its file of ssh boards.
#include <algorithm>
#include <list>
#include <map>

#include "base/spelling.h"
#include "base/text.h"
#include "compiler/formats/sources/download.h"
#include "host/url.h"
#include "host/yaml_file.h"
#include "targets/backends/backend.h"
#include "workflow/config/document.h"

namespace edgewise::project {
namespace {

using Texts = std::vector<std::string>;

constexpr std::pair<std::string_view, std::string_view> kIgnoredMaceKeys[] = {
    {"library_name, embed_model_data, model_graph_format, model_data_format, obfuscate, output_aliases",
     "`edgewise package` makes the library, from the sweep's results"},
    {"vlog_level", "each step has a log"},
    {"platform, input_data_types, output_data_types, output_data_formats", "the model's file says it"},
    {"winograd, fast_conv, graph_optimize_options", "the engine chooses its methods"},
    {"opencl_queue_window_size, dsp_mode, nnlib_graph_mode", "they tune MACE's own runtimes"},
    {"quantize_large_weights, quantize_range_file, quantize_stat, quantize_schema, change_concat_ranges",
     "recipes and --calib decide how to quantize"},
    {"validation_outputs_data, backend, check_tensors, check_shapes, docker_image_tag, dockerfile_path, "
     "dockerfile_sha256_checksum",
     "every layer is validated against the float model"},
    {"accuracy_validation_script", "--data scores the model"},
};

// A mapping's keys, each of which is taken by whatever honours it. Those that are left have no effect.
class MaceKeys {
 public:
  Result<void> add(const Document& document, const Entry& mapping) {
    for (const Entry& entry : EW_TRY(document.entries_of(mapping))) {
      if (!entry.value.IsNull()) left_.push_back(entry);
    }
    return {};
  }

  // By either of its names. The first that was added wins.
  std::optional<Entry> take(const std::string& name, const std::string& old_name = "") {
    asked_.push_back(name);
    const auto found = std::ranges::find_if(left_, [&](const Entry& entry) {
      return entry.key == name || (!old_name.empty() && entry.key == old_name);
    });
    if (found == left_.end()) return std::nullopt;
    const Entry entry = *found;
    left_.erase(found);
    return entry;
  }

  const std::list<Entry>& left() const { return left_; }
  const Texts& asked() const { return asked_; }

 private:
  std::list<Entry> left_;  // assigning to a YAML node changes its document, so they must never move
  Texts asked_;
};

class MaceReader {
 public:
  explicit MaceReader(const Document& document) : document_(document) {}

  Result<Project> read(const Path& devices_file) {
    MaceKeys top;
    EW_TRY(top.add(document_, {"", document_.root(), document_.root()}));
    const std::optional<Entry> models = top.take("models"), abis = top.take("target_abis");
    if (models) {
      for (const Entry& model : EW_TRY(document_.entries_of(*models))) EW_TRY(read_model(model));
    }
    if (project_.models.empty())
      return document_.locate(document_.root(), invalid("the project has no models"));
    socs_ = EW_TRY(texts(top.take("target_socs")));
    if (std::erase(socs_, "random") > 0) ignore("target_socs: random", "every phone is used");
    if (std::erase(socs_, "all") > 0) socs_.clear();
    if (abis) EW_TRY(choose_devices(*abis, devices_file));
    ignore_the_rest(top);
    for (const auto& [reason, keys] : ignored_)
      project_.notes.push_back(fmt::format("No effect: {} ({})", join(keys), reason));
    return std::move(project_);
  }

 private:
  Result<Texts> texts(const std::optional<Entry>& entry) const {
    return entry ? document_.texts_of(*entry) : Texts();
  }

  void ignore(const std::string& key, std::string_view reason) {
    Texts& keys = ignored_[std::string(reason)];
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }

  void ignore_the_rest(const MaceKeys& keys) {
    Texts known = keys.asked();
    std::map<std::string_view, std::string_view> reasons;
    for (const auto& [names, reason] : kIgnoredMaceKeys) {
      for (const std::string_view name : split(names, ',')) reasons[name] = reason;
    }
    for (const auto& reason : reasons) known.emplace_back(reason.first);
    for (const Entry& entry : keys.left()) {
      const std::string nearest = nearest_name(entry.key, known);
      ignore(entry.key, reasons.contains(entry.key) ? std::string(reasons[entry.key])
                        : nearest == entry.key      ? "it is given twice"
                                                    : fmt::format("unknown, at line {}; did you mean {}?",
                                                                  entry.at.Mark().line + 1, nearest));
    }
  }

  // MACE looks from the folder that it is run in.
  std::string find_file(std::string path) {
    if (path.starts_with("http://")) {
      if (project_.notes.empty())
        project_.notes.emplace_back("Addresses that start with http are fetched over https");
      path.insert(4, "s");
    }
    std::error_code unknown;
    const std::string beside = document_.resolve(path);
    return !std::filesystem::exists(beside, unknown) && std::filesystem::exists(path, unknown) ? path
                                                                                               : beside;
  }

  Result<ModelFile> read_file(MaceKeys& keys, const std::string& kind) {
    const std::optional<Entry> path = keys.take(kind + "_file_path");
    if (!path && keys.take(kind + "_sha256_checksum"))
      ignore(kind + "_sha256_checksum", "there is no such file to check");
    if (!path) return ModelFile{};
    ModelFile file{find_file(EW_TRY(document_.text_of(*path)))};
    if (const std::optional<Entry> checksum = keys.take(kind + "_sha256_checksum"))
      file.sha256 = EW_TRY(document_.checksum_of(*checksum));
    return file;
  }

  // Each is "1,64,64,3", or a list of those numbers.
  Result<std::vector<Shape>> read_shapes(const Entry& entry) const {
    std::vector<Shape> shapes;
    for (const Entry& item : EW_TRY(document_.items_of(entry))) {
      const std::string text = EW_TRY(document_.joined_text(item));
      Shape& shape = shapes.emplace_back();
      for (const std::string_view size : split(text, ','))
        shape.push_back(parse_number<int64_t>(size).value_or(-1));
      if (!TensorType{DType::kFloat32, shape}.check().ok())
        return document_.locate(item.value,
                                invalid("'{}' is not a shape", text).hint("write it as 1,224,224,3"));
    }
    return shapes;
  }

  Result<std::vector<DeclaredPort>> read_ports(MaceKeys& keys, const std::string& side) const {
    std::vector<DeclaredPort> ports;
    for (const std::string& name : EW_TRY(texts(keys.take(side + "_tensors", side + "_nodes"))))
      ports.push_back({name});
    const std::optional<Entry> entry = keys.take(side + "_shapes");
    if (!entry) return ports;
    const std::vector<Shape> shapes = EW_TRY(read_shapes(*entry));
    if (shapes.size() != ports.size())
      return document_.locate(entry->at,
                              invalid("it has {} shapes, for {} {}s", shapes.size(), ports.size(), side)
                                  .hint("write each on a line of its own, as `- 1,224,224,3`"));
    for (size_t i = 0; i < ports.size(); ++i) ports[i].shape = shapes[i];
    return ports;
  }

  Result<void> read_inputs(MaceKeys& keys, Project::Model& model) {
    std::vector<DeclaredPort>& inputs = model.source.inputs = EW_TRY(read_ports(keys, "input"));
    const std::optional<Entry> layouts = keys.take("input_data_formats");
    const Texts formats = EW_TRY(texts(layouts)),
                samples = EW_TRY(texts(keys.take("validation_inputs_data")));
    for (size_t i = 0; i < inputs.size() && !formats.empty(); ++i)
      inputs[i].is_channels_last = formats[std::min(i, formats.size() - 1)] == "NHWC";
    for (const std::string& format : formats) {
      static const Texts kFormats = {"NHWC", "NCHW", "NONE"};
      if (std::ranges::count(kFormats, format) == 0)
        return document_.locate(
            layouts->value,
            invalid("unknown data format '{}'", format).hint("choose from: {}", join(kFormats)));
    }
    if (std::ranges::any_of(samples, is_url)) {
      ignore("validation_inputs_data", "an address without a checksum is not fetched");
    } else if (samples.size() == inputs.size()) {
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i].sample = find_file(samples[i]);
    } else if (!samples.empty()) {
      ignore("validation_inputs_data", "it has not one file for each input");
    }
    if (const std::optional<Entry> ranges = keys.take("input_ranges")) {
      Texts each = EW_TRY(texts(ranges));
      if (each.size() == 2 && each[0].find(',') == std::string::npos) each = {each[0] + "," + each[1]};
      if (!each.empty())
        model.settings.push_back({"input-range", {each[0]}, document_.location_of(ranges->at)});
      if (std::set(each.begin(), each.end()).size() > 1)
        ignore("input_ranges after the first", "all inputs get the same noise");
    }
    return {};
  }

  // A runtime that we lack leaves the model on the CPU.
  Result<void> read_execution(MaceKeys& keys, Project::Model& model) {
    const std::optional<Entry> runtime = keys.take("runtime"), type = keys.take("data_type"),
                               quantize = keys.take("quantize");
    const std::string runtimes = runtime ? lower_case(EW_TRY(document_.text_of(*runtime))) : "cpu";
    const std::string data_type = type ? EW_TRY(document_.text_of(*type)) : "fp16_fp32";
    std::set<std::string> backends, recipes = {"fp32"};
    for (const std::string_view one : split(runtimes, '+')) {
      static const Texts kRuntimes = {"cpu", "neon", "gpu", "dsp", "hta", "apu", "htp"};
      if (std::ranges::count(kRuntimes, one) == 0)
        return document_.locate(
            runtime->value,
            invalid("unknown runtime '{}'", one).hint("did you mean '{}'?", nearest_name(one, kRuntimes)));
      const std::string backend = one == "cpu" || one == "neon" ? "cpu"
                                  : one == "gpu"                ? "opencl"
                                  : one == "htp"                ? "qnn"
                                                                : "";
      backends.insert(find_backend(backend).ok() ? backend : "cpu");
      if (!find_backend(backend).ok())
        ignore(fmt::format("runtime: {}", one), "there is no back end for it, so the model runs on the CPU");
      if (one == "dsp" || one == "hta" || (quantize && EW_TRY(document_.toggle_of(*quantize))))
        recipes.insert("int8");
      if (data_type == "fp16_fp16" || (one == "gpu" && data_type == "fp16_fp32")) recipes.insert("fp16");
    }
    if (!data_type.starts_with("fp16_") && data_type != "fp32_fp32")
      ignore("data_type: " + data_type, "no recipe makes it");
    model.settings.push_back({"backend", {backends.begin(), backends.end()}, model.location});
    model.settings.push_back({"recipes", {recipes.begin(), recipes.end()}, model.location});
    EW_TRY(read_opencl(keys, model, backends.contains("opencl")));
    const std::string first(runtimes.starts_with("neon") ? "cpu" : split(runtimes, '+')[0]);
    return read_threshold(
        keys, model,
        first + (recipes.contains("int8") && (first == "cpu" || first == "gpu") ? "_quantize" : ""));
  }

  // MACE's limit on a launch is a switch, for 1 ms.
  Result<void> read_opencl(MaceKeys& keys, Project::Model& model, bool runs_on_gpu) {
    const std::optional<Entry> limit = keys.take("limit_opencl_kernel_time"),
                               memory = keys.take("cl_mem_type");
    for (const std::optional<Entry>& entry : {limit, memory}) {
      if (entry && !runs_on_gpu) ignore(entry->key, "the runtime is not gpu");
    }
    if (runs_on_gpu && limit && EW_TRY(document_.toggle_of(*limit)))
      model.settings.push_back({"launch-limit", {"1"}, document_.location_of(limit->at)});
    if (!runs_on_gpu || !memory) return {};
    const std::string kind = EW_TRY(document_.text_of(*memory));
    if (kind != "image" && kind != "buffer")
      return document_.locate(memory->value,
                              invalid("unknown cl_mem_type '{}'", kind).hint("choose image or buffer"));
    model.settings.push_back({"opencl-memory", {kind + "s"}, document_.location_of(memory->at)});
    return {};
  }

  // A quantized model has entries of its own, such as `cpu_quantize`.
  Result<void> read_threshold(MaceKeys& keys, Project::Model& model, const std::string& wanted) {
    const std::optional<Entry> thresholds = keys.take("validation_threshold");
    if (!thresholds) return {};
    for (const Entry& entry : EW_TRY(document_.entries_of(*thresholds))) {
      if (lower_case(entry.key) != wanted || find_setting(model.settings, "min-cosine")) {
        ignore("validation_threshold: " + entry.key,
               fmt::format("that of {} counts for {}", wanted, model.source.name));
        continue;
      }
      const std::string cosine = EW_TRY(document_.text_of(entry));
      model.settings.push_back({"min-cosine", {cosine}, document_.location_of(entry.at)});
    }
    return {};
  }

  Result<void> read_model(const Entry& named) {
    EW_TRY(document_.check_model_name(named));
    if (!model_names_.insert(lower_case(named.key)).second)
      return document_.locate(named.at, invalid("two models' names differ only by case"));
    Project::Model model{.source = {named.key}, .location = document_.location_of(named.at)};
    MaceKeys keys;
    EW_TRY(keys.add(document_, named));
    if (const std::optional<Entry> subgraphs = keys.take("subgraphs")) {
      const std::vector<Entry> parts = EW_TRY(subgraphs->value.IsMap() ? document_.entries_of(*subgraphs)
                                                                       : document_.items_of(*subgraphs));
      // Named ones are the pieces of a model that is split between runtimes, and the model has the ends of
      // the whole.
      if (parts.size() == 1 || (parts.size() > 1 && subgraphs->value.IsSequence()))
        EW_TRY(keys.add(document_, parts[0]));
      if (parts.size() > 1) ignore("further subgraphs", "a model runs whole");
    }
    model.source.file = EW_TRY(read_file(keys, "model"));
    model.source.weights = EW_TRY(read_file(keys, "weight"));
    EW_TRY(read_inputs(keys, model));
    model.source.outputs = EW_TRY(read_ports(keys, "output"));
    EW_TRY(read_execution(keys, model));
    if (model.source.file.path.empty())
      return document_.locate(named.at, invalid("the model has no `model_file_path`"));
    ignore_the_rest(keys);
    project_.models.push_back(std::move(model));
    return {};
  }

  void add_phones(const std::string& abi, const std::string& location) {
    for (const std::string& soc : socs_.empty() ? Texts{""} : socs_) {
      Project::Device& device =
          project_.devices.emplace_back(Project::Device{soc.empty() ? abi : fmt::format("{}-{}", abi, soc),
                                                        "adb://*",
                                                        {{"abi", {abi}, location}},
                                                        location});
      if (!soc.empty()) device.settings.push_back({"soc", {soc}, location});
    }
  }

  // Those of the file that have one of the ABIs, and one of the SoCs if any are named.
  Result<void> add_boards(const Document& file, const Texts& abis) {
    const YAML::Node boards = member_of(file.root(), "devices");
    if (!boards.IsMap()) return file.locate(file.root(), invalid("expected boards under `devices:`"));
    for (const Entry& board : EW_TRY(file.entries_of({"devices", boards, boards}))) {
      MaceKeys keys;
      EW_TRY(keys.add(file, board));
      const auto texts_at = [&](const std::optional<Entry>& entry) {
        return entry ? file.texts_of(*entry) : Texts();
      };
      const Texts own_abis = EW_TRY(texts_at(keys.take("target_abis"))),
                  socs = EW_TRY(texts_at(keys.take("target_socs")));
      const Texts host = EW_TRY(texts_at(keys.take("address"))),
                  user = EW_TRY(texts_at(keys.take("username")));
      if (host.size() != 1 || user.size() > 1 || board.key == "local" ||
          board.key.find_first_of(":?") != std::string::npos)
        return file.locate(board.at,
                           invalid("a board needs a plain name, one `address` and at most one `username`"));
      if (keys.take("models")) ignore("a board's models", "the board says what it is");
      if (keys.take("password")) ignore("password", "ssh asks, or --password-env names a variable");
      ignore_the_rest(keys);
      if (!socs_.empty() && std::ranges::find_first_of(socs, socs_) == socs.end()) continue;
      Texts shared = abis;
      std::erase_if(shared, [&](const std::string& abi) {
        return std::ranges::count(own_abis, abi_named(abi), abi_named) == 0;
      });
      for (const std::string& abi : shared) {
        const std::string location = file.location_of(board.at);
        project_.devices.push_back({shared.size() > 1 ? board.key + "-" + abi : board.key,
                                    fmt::format("ssh://{}{}", user.empty() ? "" : user[0] + "@", host[0]),
                                    {{"abi", {abi}, location}},
                                    location});
      }
    }
    return {};
  }

  Result<void> choose_devices(const Entry& entry, const Path& devices_file) {
    const std::string location = document_.location_of(entry.at);
    Texts linux_abis;
    for (const Entry& item : EW_TRY(document_.items_of(entry))) {
      static const Texts kAbis = {"host", "armeabi-v7a", "arm64-v8a", "arm64", "armhf"};
      const std::string abi = EW_TRY(document_.text_of(item));
      if (abi == "host") {
        project_.devices.push_back({.name = "local", .location = location});
      } else if (abi_named(abi).empty()) {
        return document_.locate(
            item.value,
            invalid("unknown ABI '{}'", abi).hint("did you mean '{}'?", nearest_name(abi, kAbis)));
      } else if (abi == "armeabi-v7a" || abi == "arm64-v8a") {
        add_phones(abi, location);
      } else {
        linux_abis.push_back(abi);
      }
    }
    const size_t others = project_.devices.size();
    if (!devices_file.empty()) EW_TRY(add_boards(EW_TRY(Document::open(devices_file)), linux_abis));
    if (linux_abis.empty() && !devices_file.empty())
      ignore("--device-yml", "target_abis has neither arm64 nor armhf");
    if (linux_abis.empty() && !socs_.empty() &&
        std::ranges::count(project_.devices, "local", &Project::Device::name) == others)
      ignore("target_socs", "the only device is this machine");
    if (linux_abis.empty() || project_.devices.size() > others) return {};
    ignore("target_abis: " + join(linux_abis), "no board of --device-yml has it");
    project_.no_devices_error = document_.locate(
        entry.at, invalid("no board is known that has {}{}", join(linux_abis),
                          socs_.empty() ? "" : " and " + join(socs_))
                      .hint("name MACE's file of boards with --device-yml, or one with --device"));
    return {};
  }

  const Document& document_;
  Project project_;
  Texts socs_;
  std::set<std::string> model_names_;
  std::map<std::string, Texts> ignored_;  // the keys without an effect, by the reason
};

}  // namespace

bool is_mace_file(const Document& document) {
  const YAML::Node models = member_of(document.root(), "models");
  return !member_of(document.root(), "target_abis").IsNull() ||
         (models.IsMap() && std::any_of(models.begin(), models.end(), [](const auto& model) {
            return !member_of(model.second, "model_file_path").IsNull();
          }));
}

Result<Project> read_mace(const Document& document, const Path& devices_file) {
  return MaceReader(document).read(devices_file);
}

}  // namespace edgewise::project
