#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/shared_flags.h"
#include "measure/evaluate.h"

namespace edgewise::cli {
namespace {

class EvalCommand : public Command {
 public:
  Help help() const override {
    return {"eval", "Measure a classifier's accuracy on labelled images",
            "edgewise eval model.onnx --data val/ --labels val.txt --preprocess imagenet"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    data_.declare(flags);
    preprocess_.declare(flags);
    model_.declare_options(flags);
    target_.declare(flags);
  }

  Result<Outcome> run(Console& console) override {
    const Target target = EW_TRY(target_.open());
    const OpenedModel opened = EW_TRY(model_.open(*target.backend));
    EW_TRY(preprocess_.require());
    const DatasetPtr all = EW_TRY(open_dataset(data_.source()));
    EW_TRY(require_labels(*all, data_.source()));
    const DatasetPtr scored = at_most(all, data_.limit.value_or(all->size()));

    const Artifact artifact = EW_TRY(opened.build(*target.backend));
    EvalResults results{{opened.path, target, artifact.notes}, data_.path};
    results.preprocess = EW_TRY(preprocess_for(artifact.inputs, preprocess_.options));
    results.evaluation =
        EW_TRY(evaluate_classifier(target, artifact, *scored, results.preprocess, console.progress()));
    return console.print(results);
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;
  DataFlags data_;
  PreprocessFlags preprocess_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace edgewise::cli
