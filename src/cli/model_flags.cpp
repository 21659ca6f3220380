#include "cli/model_flags.h"

#include "base/text.h"
#include "cli/progress_bar.h"
#include "compiler/formats/npy.h"
#include "engine/plan/plan_file.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {
namespace {

constexpr std::string_view kGiveTheSource = "give the ONNX file that it was compiled from";

// The name may be left out where the model has one input.
Result<Assignment> assign_to_input(const std::string& text, const std::vector<std::string>& names) {
  Assignment assignment = Assignment::parse(text, names);
  if (assignment.name) return assignment;
  if (text.find('=') != std::string::npos) return unknown_input(text, names);
  if (names.size() != 1)
    return invalid("'{}' names no input", text).hint("start it with NAME=, from: {}", join(names));
  return Assignment{names[0], text};
}

Result<void> add_shape(const std::string& text, const Model& model, ImportOptions& options) {
  const Assignment shape = EW_TRY(assign_to_input(text, model.input_names()));
  if (options.shapes.emplace(*shape.name, EW_TRY(parse_shape(shape.value))).second) return {};
  return invalid("input '{}' is given twice", *shape.name);
}

Result<void> add_constant(const std::string& text, const Model& model, ImportOptions& options,
                          std::vector<Path>& read) {
  const Assignment constant = EW_TRY(assign_to_input(text, model.input_names()));
  const bool is_file = constant.value.ends_with(".npy");
  if (is_file) read.emplace_back(constant.value);
  const Tensor value = EW_TRY(is_file ? read_npy(constant.value) : parse_constant(constant.value));
  if (options.constants.emplace(*constant.name, value).second) return {};
  return invalid("input '{}' is given twice", *constant.name);
}

}  // namespace

Error unknown_input(std::string_view assignment, const std::vector<std::string>& names) {
  return invalid("the model has no input '{}'", assignment.substr(0, assignment.find('=')))
      .hint("its inputs are: {}", names.empty() ? "none" : join(names));
}

std::vector<std::string> OpenedModel::input_names() const {
  if (model) return model->input_names();
  std::vector<std::string> names;
  for (const Port& input : artifact->inputs) names.push_back(input.name);
  return names;
}

Result<Artifact> OpenedModel::build(const Backend& backend) const {
  if (artifact) return *artifact;
  return backend.import_model(*model, options);
}

void ModelFlags::declare_path(Flags& flags, bool required) {
  flags.text({"MODEL", "",
              takes_ == Takes::kOnnx ? "An ONNX or Caffe model, or its https address"
                                     : "An ONNX or Caffe model, its https address, or a plan",
              required},
             path_);
}

void ModelFlags::declare_options(Flags& flags) {
  flags.group("Reading the model");
  flags.repeated({"--shape", "NAME=1x3x224x224", "Fix an input's size; an open batch alone is 1"}, shapes_);
  flags.repeated({"--const", "NAME=VALUE", "Pin an input to a number, a comma list or a .npy file"},
                 constants_);
  flags.comma_list({"--outputs", "A,B", "Cut the model at these tensors"}, outputs_);
}

void ModelFlags::declare_rewrites(Flags& flags) {
  flags.toggle("--no-rewrites", "Fold and fuse nothing: slow, for tracking down a wrong result",
               no_rewrites_);
}

Result<OpenedModel> ModelFlags::open(const std::string& given, const Backend& backend) const {
  const LocatedModel located = EW_TRY(locate_model(given, ProgressBar().callback()));
  // A file that cannot be read is left to Model::open to explain.
  const Result<FileBytes> file = FileBytes::open(located.file);
  if (file.ok() && backend.runs_plans && is_plan_file(file->bytes()))
    return open_artifact(*file, located).within("{}", located.name);
  if (file.ok() && is_plan_file(file->bytes()))
    return invalid("{}: is a plan, which --backend {} cannot run", located.name, backend.name)
        .hint("{}", kGiveTheSource);

  Model model = EW_TRY(Model::open(located.file, located.name));
  OpenedModel opened{located.name, std::move(model)};
  opened.files = opened.model->files();
  opened.files.insert(opened.files.end(), located.originals.begin(), located.originals.end());
  opened.options.import = EW_TRY(import_options(*opened.model, opened.files));
  opened.options.compile.rewrite = !no_rewrites_;
  return opened;
}

Result<ImportOptions> ModelFlags::import_options(const Model& model, std::vector<Path>& read) const {
  ImportOptions options{.outputs = outputs_};
  for (const std::string& text : shapes_) EW_TRY(add_shape(text, model, options).within("--shape"));
  for (const std::string& text : constants_)
    EW_TRY(add_constant(text, model, options, read).within("--const"));
  return options;
}

Result<void> ModelFlags::suit_an_artifact() const {
  if (shapes_.empty() && constants_.empty() && outputs_.empty() && !no_rewrites_) return {};
  return invalid("--shape, --const, --outputs and --no-rewrites cannot change a plan")
      .hint("{}", kGiveTheSource);
}

Result<OpenedModel> ModelFlags::open_artifact(const FileBytes& file, const LocatedModel& located) const {
  if (takes_ == Takes::kOnnx) return invalid("is a compiled plan").hint("{}", kGiveTheSource);
  if (takes_ == Takes::kOnnxOrArtifact) EW_TRY(suit_an_artifact());
  Artifact artifact = EW_TRY(open_plan(file));
  return OpenedModel{.path = located.name, .artifact = std::move(artifact), .files = {located.file}};
}

}  // namespace edgewise::cli
