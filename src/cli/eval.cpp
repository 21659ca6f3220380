#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/shared_flags.h"
#include "cli/target_flags.h"
#include "measure/evaluate.h"
#include "measure/parallel.h"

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
    target_.declare(flags, TargetFlags::Takes::kDevicesThatMayShare);
  }

  Result<Outcome> run(Console& console) override {
    const Backend& backend = *EW_TRY(target_.backend());
    const OpenedModel opened = EW_TRY(model_.open(backend));
    EW_TRY(preprocess_.require());
    const DatasetPtr all = EW_TRY(open_dataset(data_.source()));
    EW_TRY(require_labels(*all, data_.source()));
    const DatasetPtr scored = at_most(all, data_.limit.value_or(all->size()));

    const Artifact artifact = EW_TRY(opened.build(backend));
    const Preprocess preprocess = EW_TRY(preprocess_for(artifact.inputs, preprocess_.options));
    EW_TRY(check_classifier(artifact.inputs, artifact.outputs, *scored));
    const PictureChunks chunks{*scored, preprocess, EW_TRY(picture_input(artifact.inputs)).batch};
    Result<std::vector<Target>> reached = std::vector<Target>();
    const std::vector<PixelBatch> decoded =
        chunks.load_during([&] { reached = target_.open(console.notice()); });
    const std::vector<Target> targets = EW_TRY(std::move(reached));

    std::deque<Journal> journals = journals_for("eval", opened.path, *scored, preprocess, targets);
    Several<EvalResults> several;
    several.results.resize(targets.size());
    in_parallel(targets.size(), [&](size_t i) {
      const Subject subject{opened.path, targets[i], artifact.notes};
      const FeedOptions feed{*scored, preprocess, journals[i], console.progress(), std::ssize(targets),
                             decoded};
      Result<Evaluation> evaluation = evaluate_classifiers(targets[i], {&artifact, 1}, feed).front();
      if (evaluation.ok()) {
        several.results[i] = EvalResults{subject, data_.path, preprocess, evaluation.take()};
      } else {
        several.results[i] = Several<EvalResults>::Failed{subject, evaluation.error()};
      }
    });
    EW_TRY(console.print(several, target_.gives_a_list()));
    for (Journal& journal : journals) journal.discard();
    return Outcome::kDone;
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
