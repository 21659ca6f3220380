#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "cli/target_flags.h"

namespace edgewise::cli {
namespace {

class CompileCommand : public Command {
 public:
  Help help() const override {
    return {"compile", "Turn a model into a plan for the runtime, or into a vendor's artifact",
            "edgewise compile model.onnx --shape input=1x3x224x224 -o model.ewp"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.text({"-o,--output", "FILE", "The plan or artifact to write", true}, output_);
    model_.declare_options(flags);
    model_.declare_rewrites(flags);
    preprocess_.declare(flags);
    target_.declare(flags, TargetFlags::Takes::kOneToBuildFor);
  }

  Result<Outcome> run(Console& console) override {
    const Backend& backend = *EW_TRY(target_.backend());
    if (backend.runs_plans && target_.names_a_device())
      return invalid("a plan suits every device").hint("leave out --device");
    if (!backend.folds_normalization && preprocess_.options != PreprocessOptions{})
      return invalid("--backend {} keeps no preprocessing in its artifact", backend.name)
          .hint("leave out --preprocess and its flags");
    const OpenedModel opened = EW_TRY(model_.open(backend));
    EW_TRY(check_output(output_, opened.files));
    CompileResults results{opened.path, output_, backend.name};
    results.artifact = EW_TRY(opened.build(backend));
    if (backend.runs_plans) {
      const BackendChoices choices = EW_TRY(target_.request()).choices;
      results.artifact = EW_TRY(
          Target::portable(backend, choices).compile(results.artifact).within("{}", opened.path.string()));
    } else {
      CompileRequest fitting{.extension = extension_of(output_)};
      if (backend.folds_normalization)
        fitting.normalization =
            EW_TRY(image_input_spec(results.artifact.inputs, preprocess_.options)).layout().normalization;
      const Target target = EW_TRY(target_.open(console.notice())).front();
      results.tool = target.tool;
      results.artifact = EW_TRY(fit_or_recall(results.artifact, target, fitting, console.notice())
                                    .within("{}", opened.path.string()));
    }
    EW_TRY(write_artifact(backend, results.artifact, output_, opened.files));
    return console.print(results);
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnx};
  PreprocessFlags preprocess_;
  TargetFlags target_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace edgewise::cli
