#include "workflow/steps/import.h"

#include <fmt/format.h>

#include "compiler/formats/sources.h"
#include "engine/plan/plan_file.h"
#include "evaluation/tasks/final_softmax.h"
#include "host/sha256.h"
#include "workflow/steps/declared_ports.h"
#include "workflow/steps/inputs.h"

namespace edgewise {
namespace {

constexpr std::string_view kGiveTheSource = "give the ONNX file that it was compiled from";

std::string with_checksum(const ModelFile& file) {
  const bool needs_it = is_url(file.path) && !file.sha256.empty();
  return needs_it ? file.path.substr(0, file.path.find('#')) + "#sha256=" + file.sha256 : file.path;
}

GraphEndpoints endpoints_of(const ModelSource& source) {
  GraphEndpoints ends;
  for (const DeclaredPort& input : source.inputs) ends.inputs.push_back(input.name);
  for (const DeclaredPort& output : source.outputs) ends.outputs.push_back(output.name);
  return ends;
}

// A download is checked as it arrives.
Result<LocatedModel> locate_checked(const ModelFile& file, const GraphEndpoints& ends,
                                    const Progress& progress) {
  if (!file.sha256.empty() && !is_url(file.path)) {
    const std::string actual = EW_TRY(sha256_of(EW_TRY(FileBytes::open(file.path)).text()));
    if (actual != file.sha256)
      return invalid("{}: it has the SHA-256 {}, not {}", file.path, actual, file.sha256)
          .hint("fetch the file again, or correct the checksum");
  }
  return locate_model(with_checksum(file), progress, ends);
}

}  // namespace

Result<OpenedModel> OpenedModel::open(const ModelSource& source, const ModelConfig& config,
                                      const Progress& progress) {
  const LocatedModel located = EW_TRY(locate_checked(source.file, endpoints_of(source), progress));
  const Path weights =
      source.weights.path.empty() ? Path() : EW_TRY(locate_checked(source.weights, {}, progress)).file;
  const bool is_converted = !located.originals.empty();
  OpenedModel opened{.path = located.name,
                     .files = {located.file},
                     .original = is_converted ? located.originals[0] : located.file,
                     .is_converted = is_converted};

  // A file that cannot be read is left to Model::open to explain.
  if (const Result<FileBytes> file = FileBytes::open(located.file);
      file.ok() && is_plan_file(file->bytes())) {
    opened.plan = EW_TRY(open_plan(*file).within("{}", located.name));
    return opened;
  }
  opened.model = EW_TRY(Model::open(located.file, located.name, weights));
  opened.files = opened.model->files();
  opened.files.insert(opened.files.end(), located.originals.begin(), located.originals.end());
  opened.options = {EW_TRY(import_options(config, *opened.model, opened.files)),
                    {.rewrite = config.rewrites}};
  return opened;
}

Result<void> OpenedModel::refuse_plan() const {
  if (model) return {};
  return invalid("{}: is a compiled plan", path.string()).hint("{}", kGiveTheSource);
}

Result<void> OpenedModel::refuse_options_for_plan(const ModelConfig& config) const {
  if (model || config == ModelConfig{}) return {};
  return invalid("{}: --shape, --const, --outputs and --no-rewrites cannot change a plan", path.string())
      .hint("{}", kGiveTheSource);
}

std::vector<std::string> OpenedModel::input_names() const {
  if (model) return model->input_names();
  std::vector<std::string> names;
  for (const Port& input : plan->inputs) names.push_back(input.name);
  return names;
}

Result<Artifact> OpenedModel::import_for(const Backend& backend) const {
  if (model) return backend.import_model(*model, options);
  if (backend.runs_plans) return *plan;
  return invalid("{}: is a plan, which --backend {} cannot run", path.string(), backend.name)
      .hint("{}", kGiveTheSource);
}

Result<std::vector<Hash>> OpenedModel::file_hashes() const {
  std::vector<Hash> hashes;
  for (const Path& file : model->files()) hashes.push_back(Hash::of(EW_TRY(FileBytes::open(file)).bytes()));
  return hashes;
}

bool is_available(const ModelSource& source) {
  return is_cached_locally(with_checksum(source.file), endpoints_of(source)) &&
         (source.weights.path.empty() || is_cached_locally(with_checksum(source.weights)));
}

Result<ImportedModel> ImportedModel::open(const ModelSource& source, const ModelConfig& config,
                                          const Progress& progress) {
  ImportedModel imported{EW_TRY(OpenedModel::open(source, config, progress))};
  EW_TRY(imported.refuse_plan());
  ImportOptions& options = imported.options.import;
  auto [graph, sample] =
      EW_TRY(import_with_declared_ports(*imported.model, source, imported.is_converted, options));
  imported.graph = std::move(graph);
  imported.sample = std::move(sample);
  for (const DeclaredPort& input : source.inputs) imported.files.push_back(input.sample);
  CacheKey key("model");
  add_model(key, EW_TRY(imported.file_hashes()), imported.graph.input_ports(), options);
  // A batch that --shape has fixed stays fixed in the variants, even at its default size.
  for (const auto& shape : options.shapes) key.add("fixed", "{:?}", shape.first);
  imported.key = key.key();
  return imported;
}

void ImportedModel::detect_dynamic_batch(Step& step) {
  const auto detect = [&]() -> Result<bool> {
    for (const Port& input : graph.input_ports())
      step.log(fmt::format("input '{}' is {}", input.name, input.type));
    return model->has_dynamic_batch(options.import);
  };
  has_dynamic_batch = step.load_or_run<bool>(CacheKey("convert").add("model", key), detect).value_or(false);
}

ModelPorts ImportedModel::ports() const {
  return {graph.input_ports(), graph.output_ports(), model->metadata(), ends_in_softmax(graph)};
}

ImportOptions ImportedModel::variant_options() const {
  ImportOptions variant;
  for (const Port& input : graph.input_ports()) variant.shapes[input.name] = input.type.shape;
  return variant;
}

Result<Graph> ImportedModel::read_variant(const Path& file) const {
  return EW_TRY(Model::open(file)).to_graph(variant_options());
}

std::map<std::string, Tensor> constant_inputs(const ImportOptions& options, const std::vector<Port>& inputs) {
  std::map<std::string, Tensor> constants = options.given;
  for (const Port& input : inputs) constants.erase(input.name);
  constants.insert(options.constants.begin(), options.constants.end());
  return constants;
}

void add_model(CacheKey& key, std::span<const Hash> files, const std::vector<Port>& inputs,
               const ImportOptions& options) {
  for (const Hash& file : files) key.add("file", file);
  for (const Port& input : inputs) key.add("input", "{:?} {}", input.name, input.type);
  for (const auto& [name, value] : constant_inputs(options, inputs))
    key.add("constant", "{:?} {} {}", name, value.type(), Hash::of(value.bytes()).name());

  for (const std::string& name : options.outputs) key.add("output", "{:?}", name);
}

std::string sha256_of_file(const FileBytes& file) {
  Result<std::string> digits = sha256_of(file.text());
  return digits.ok() ? digits.take() : "";
}

}  // namespace edgewise
