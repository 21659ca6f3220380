#include "workflow/commands/commands.h"

#include "host/output_file.h"
#include "workflow/commands/setup.h"
#include "workflow/steps/compile.h"

namespace edgewise {

Result<CompileResults> run_compile(const CompileCommand& command, const Observer& observer) {
  const PreprocessOptions& preprocess = command.config.scoring.preprocess;
  TargetConfig config = command.config.target;
  config.engine.compile_only = true;
  const Backend& backend = *EW_TRY(choose_backend(config));
  if (backend.runs_plans && !config.devices.empty())
    return invalid("plans are device-independent").hint("leave out --device");
  if (!backend.folds_normalization && preprocess != PreprocessOptions{})
    return invalid("--backend {} keeps no preprocessing in its artifact", backend.name)
        .hint("leave out --preprocess and its flags");

  const OpenedModel model =
      EW_TRY(OpenedModel::open(source_at(command.model), command.config.model, observer.progress));
  EW_TRY(model.refuse_plan());
  EW_TRY(check_output(command.output, model.files));
  const Artifact imported = EW_TRY(model.import_for(backend));

  CompileRequest request{.extension = extension_of(command.output)};
  if (backend.folds_normalization)
    request.normalization = EW_TRY(image_input_spec(imported.inputs, preprocess)).layout().normalization;
  const Target target = backend.runs_plans ? Target::portable(backend, config.engine.flags)
                                           : EW_TRY(open_one_target(config, backend, observer.notice));
  const Artifact artifact = EW_TRY(compile_for(target, model, imported, request, observer));
  EW_TRY(write_artifact(backend, artifact, command.output, model.files));
  return CompileResults{model.path, command.output, backend.name, target.tool, artifact};
}

}  // namespace edgewise
