#include "workflow/commands/commands.h"

#include "compiler/formats/npy.h"
#include "evaluation/inference/infer.h"
#include "host/output_file.h"
#include "workflow/commands/setup.h"
#include "workflow/steps/compile.h"

namespace edgewise {

Result<RunResults> run_once(const RunCommand& command, const Observer& observer) {
  const Config& config = command.config;
  const Backend& backend = *EW_TRY(choose_backend(config.target));
  OpenedModel model = EW_TRY(OpenedModel::open(source_at(command.model), config.model, observer.progress));
  EW_TRY(model.refuse_options_for_plan(config.model));
  const InputFiles files = EW_TRY(InputFiles::read(command.inputs, model));
  const Artifact imported = EW_TRY(model.import_for(backend));
  const std::vector<Tensor> inputs = EW_TRY(files.tensors_for(imported.inputs, model));

  const Target target = EW_TRY(open_one_target(config.target, backend, observer.notice));
  const Artifact artifact = EW_TRY(compile_for(target, model, imported, {}, observer));
  RunResults results;
  for (const Port& output : artifact.outputs) {
    const Path file = command.folder / fmt::format("output_{}.npy", results.outputs.size());
    EW_TRY(check_output(file, model.files));
    results.outputs.push_back({output, file});
  }

  const std::vector<Tensor> outputs =
      EW_TRY(infer(target, artifact, inputs).within("{}", model.path.string()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.outputs[i].port.type = outputs[i].type();
    const std::string header = npy_header(outputs[i]);
    const std::span<const std::byte> parts[] = {bytes_of(header), outputs[i].bytes()};
    EW_TRY(write_file(results.outputs[i].file, parts, Durability::kDurable));
  }
  results.run = RunInfo::of(model.path, target, artifact);
  return results;
}

}  // namespace edgewise
