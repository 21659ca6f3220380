#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/shared_flags.h"

namespace edgewise::cli {
namespace {

class CompileCommand : public Command {
 public:
  Help help() const override {
    return {"compile", "Turn a model into a plan for the runtime",
            "edgewise compile model.onnx --shape input=1x3x224x224 -o model.ewp"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.text({"-o,--output", "FILE", "The plan to write", true}, output_);
    flags.text({"--backend", "NAME", "cpu (default)"}, backend_);
    model_.declare_options(flags);
    model_.declare_rewrites(flags);
  }

  Result<Outcome> run(Console& console) override {
    const Backend& backend = *EW_TRY(find_backend(backend_));
    const OpenedModel opened = EW_TRY(model_.open(backend));
    EW_TRY(check_output(output_, opened.files));
    const Artifact artifact = EW_TRY(opened.build(backend));
    EW_TRY(write_file(output_, artifact.file.bytes()));
    return console.print(CompileResults{opened.path, output_, backend.name, artifact});
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnx};
  std::string backend_ = "cpu";
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace edgewise::cli
