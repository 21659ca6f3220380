#include "workflow/commands/init.h"

#include "evaluation/data/readers/arrays.h"
#include "evaluation/tasks/task.h"
#include "host/output_file.h"
#include "host/url.h"
#include "targets/devices/address.h"
#include "workflow/steps/import.h"

namespace edgewise {
namespace {

Result<void> check_init(const InitCommand& command) {
  const NewProject& project = command.project;
  const Path& output = command.output;
  if (!project::is_project_file(output))
    return invalid("{}: a project file's name ends in .yaml or .yml", output.string());
  if (std::error_code unknown; std::filesystem::exists(std::filesystem::symlink_status(output, unknown)))
    return invalid("{}: it exists already", output.string())
        .hint("remove it, or choose another name with -o");
  for (const std::string& device : project.devices) EW_TRY(is_device_address(device));
  for (const std::string& path : {project.data, project.calibration}) {
    const Path file = ArrayPath::of(path).file;
    if (!path.empty() && !is_file(file) && !is_folder(file))
      return invalid("{}: no such file or folder", path).hint("check the path");
  }
  EW_TRY(default_preprocessing({.decoder = {project.decoder}}));
  if (!project.preprocess.empty() && !is_preprocess_preset(project.preprocess))
    EW_TRY(FileBytes::open(project.preprocess).within("--preprocess"));
  return check_output(output, {});
}

// An absolute path stays as it is.
std::string relative_to_project(const std::string& path, const Path& project_file) {
  if (path.empty() || Path(path).is_absolute() || !project_file.has_parent_path()) return path;
  std::error_code unknown;
  const Path given = std::filesystem::absolute(path, unknown),
             folder = std::filesystem::absolute(project_file, unknown).parent_path();
  return std::filesystem::proximate(given.parent_path(), folder, unknown) / given.filename();
}

}  // namespace

Result<std::vector<Path>> run_init(InitCommand command, const Observer& observer) {
  EW_TRY(check_init(command));
  const std::string& model = command.model;
  const OpenedModel opened = EW_TRY(OpenedModel::open(source_at(model), {}, observer.progress));
  EW_TRY(opened.refuse_plan());

  NewProject& project = command.project;
  project.name = project::name_of_model(model);
  project.needs_checksum = is_url(model);
  if (project.needs_checksum) {
    project.path = model.substr(0, model.find('#'));
    project.sha256 = model.substr(model.rfind('=') + 1);
  } else {
    project.path = relative_to_project(model, command.output);
    if (const Result<FileBytes> file = FileBytes::open(model); file.ok())
      project.sha256 = sha256_of_file(*file);
  }
  for (const std::string& name : opened.input_names())
    project.inputs.push_back({name, opened.model->input_dimensions(project.inputs.size())});
  project.outputs = opened.model->output_names();
  for (std::string* path : {&project.data, &project.calibration})
    *path = relative_to_project(*path, command.output);
  if (!is_preprocess_preset(project.preprocess))
    project.preprocess = relative_to_project(project.preprocess, command.output);

  const Path schema = Path(command.output).replace_filename(kProjectSchemaName);
  EW_TRY(write_file(schema, project::json_schema()));
  EW_TRY(write_file(command.output, commented_project(project)));
  return std::vector{command.output, schema};
}

}  // namespace edgewise
