#include "base/text.h"
#include "cli/console.h"
#include "cli/output.h"
#include "cli/project_files.h"
#include "cli/sweep_flags.h"
#include "compiler/formats/sources/download.h"
#include "evaluation/data/readers/arrays.h"
#include "targets/devices/address.h"

namespace edgewise::cli {
namespace {

class InitCommand : public Command {
 public:
  Help help() const override {
    return {"init", "Write a commented project file for a model",
            "edgewise init model.onnx --data val/ --preprocess imagenet"};
  }

  void declare(Flags& flags) override {
    flags.text({"MODEL", "", "An ONNX or Caffe model, or its https address"}, model_);
    flags.text({"-o,--output", "FILE", "It must not exist yet (default edgewise.yaml)"}, output_);
    flags.toggle("--schema", "Print the JSON Schema of project files, and write nothing", prints_schema_);
    flags.group("Keys to fill in, as for sweep");
    flags.text({"--data", "PATH", "Labelled samples to score"}, project_.data);
    flags.text({"--calib", "PATH", "Samples to calibrate on"}, project_.calibration);
    flags.text({"--preprocess", "PRESET", join(preprocess_presets()) + ", or a YAML or JSON file"},
               project_.preprocess);
    flags.text({"--decoder", "NAME", join(decoder_names())}, project_.decoder);
    flags.repeated(
        {"--device", "DEVICE", "local (default), ssh://USER@HOST, adb://SERIAL, qemu://CPU or a name"},
        project_.devices);
  }

  Result<Outcome> run(Console& console) override {
    if (model_.empty() != prints_schema_)
      return invalid("give either MODEL or --schema").hint("see edgewise init --help");
    const std::string schema = project_schema(SweepFlags::kinds());
    if (prints_schema_) return console.write(schema);
    EW_TRY(check_flags());
    EW_TRY(describe_model());
    for (std::string* path : {&project_.data, &project_.calibration}) *path = from_project(*path);
    if (!is_preprocess_preset(project_.preprocess)) project_.preprocess = from_project(project_.preprocess);
    const Path schema_file = Path(output_).replace_filename(kProjectSchemaName);
    EW_TRY(write_file(schema_file, schema));
    EW_TRY(write_file(output_, commented_project(project_)));
    return console.print(WrittenFiles{{output_, schema_file}});
  }

 private:
  Result<void> check_flags() const {
    if (!project::is_project_file(output_))
      return invalid("{}: a project file's name ends in .yaml or .yml", output_);
    if (std::error_code unknown; std::filesystem::exists(std::filesystem::symlink_status(output_, unknown)))
      return invalid("{}: it exists already", output_).hint("remove it, or choose another name with -o");
    for (const std::string& device : project_.devices) EW_TRY(is_device_address(device));
    for (const std::string& path : {project_.data, project_.calibration}) {
      const Path file = ArrayPath::of(path).file;
      if (!path.empty() && !is_file(file) && !is_folder(file))
        return invalid("{}: no such file or folder", path).hint("check the path");
    }
    EW_TRY(default_preprocessing({.decoder = {project_.decoder}}));
    if (!project_.preprocess.empty() && !is_preprocess_preset(project_.preprocess))
      EW_TRY(FileBytes::open(project_.preprocess).within("--preprocess"));
    return check_output(output_, {});
  }

  // A path that was given whole stays so.
  std::string from_project(const std::string& path) const {
    if (path.empty() || Path(path).is_absolute() || !Path(output_).has_parent_path()) return path;
    std::error_code unknown;
    const Path given = std::filesystem::absolute(path, unknown);
    return std::filesystem::proximate(given.parent_path(),
                                      std::filesystem::absolute(output_, unknown).parent_path(), unknown) /
           given.filename();
  }

  Result<void> describe_model() {
    const OpenedModel opened = EW_TRY(ModelFlags(ModelFlags::Takes::kOnnx).open(model_, *backends()[0]));
    project_.name = project::name_of_model(model_);
    project_.needs_checksum = is_url(model_);
    project_.path = project_.needs_checksum ? model_.substr(0, model_.find('#')) : from_project(model_);
    const Result<FileBytes> file = FileBytes::open(model_);
    project_.sha256 = project_.needs_checksum ? model_.substr(model_.rfind('=') + 1)
                      : file.ok()             ? sha256_of_file(*file)
                                              : "";
    for (const std::string& name : opened.input_names())
      project_.inputs.push_back({name, opened.model->input_dimensions(project_.inputs.size())});
    project_.outputs = opened.model->output_names();
    return {};
  }

  std::string model_, output_{project::kUsualName};
  bool prints_schema_ = false;
  NewProject project_;
};

}  // namespace

std::unique_ptr<Command> init_command() { return std::make_unique<InitCommand>(); }

}  // namespace edgewise::cli
