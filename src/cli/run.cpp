#include "cli/console.h"
#include "cli/input_files.h"
#include "cli/output.h"
#include "cli/target_flags.h"
#include "compiler/formats/npy.h"
#include "evaluation/inference/infer.h"

namespace edgewise::cli {
namespace {

class RunCommand : public Command {
 public:
  Help help() const override {
    return {"run", "Run a model once, on .npy files",
            "edgewise run model.onnx --input image=cat.npy --output-dir out"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.several({"--input", "[NAME=]FILE.npy ...", "Unnamed ones go in the model's order"}, inputs_);
    flags.text({"-o,--output-dir", "DIR", "For output_0.npy, output_1.npy, ...", true}, folder_);
    model_.declare_options(flags);
    model_.declare_rewrites(flags);
    target_.declare(flags, TargetFlags::Takes::kOneDevice);
  }

  Result<Outcome> run(Console& console) override {
    const Backend& backend = *EW_TRY(target_.backend());
    OpenedModel opened = EW_TRY(model_.open(backend));
    const InputFiles files = EW_TRY(read_input_files(inputs_, opened));
    Artifact artifact = EW_TRY(opened.build(backend));
    const std::vector<Tensor> inputs =
        EW_TRY(tensors_for(artifact.inputs, files, opened.options.import.given));

    const Target target = EW_TRY(target_.open(console.notice())).front();
    artifact =
        EW_TRY(fit_or_recall(artifact, target, {}, console.notice()).within("{}", opened.path.string()));
    RunResults results;
    for (const Port& output : artifact.outputs) {
      const Path file = Path(folder_) / fmt::format("output_{}.npy", results.outputs.size());
      EW_TRY(check_output(file, opened.files));
      results.outputs.push_back({output, file});
    }
    const std::vector<Tensor> outputs =
        EW_TRY(infer(target, artifact, inputs).within("{}", opened.path.string()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      results.outputs[i].port.type = outputs[i].type();
      EW_TRY(write_file(results.outputs[i].file, serialize_npy(outputs[i])));
    }
    results.run = RunInfo::of(opened.path, target, artifact);
    return console.print(results);
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;
  std::vector<std::string> inputs_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace edgewise::cli
