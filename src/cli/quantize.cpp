#include "backends/cpu.h"
#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "measure/calibration.h"
#include "sweep/variant.h"

namespace edgewise::cli {
namespace {

class QuantizeCommand : public Command {
 public:
  Help help() const override {
    return {
        "quantize", "Write one variant of a model as standard ONNX",
        "edgewise quantize model.onnx --recipe int8-max --calib train/ --preprocess imagenet -o int8.onnx"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags, /*required=*/false);
    flags.toggle("--list", "List the recipes and stop", list_);
    flags.text({"--recipe", "NAME", "Which variant to make"}, recipe_);
    flags.text({"-o,--output", "FILE", "The ONNX file to write"}, output_);
    calibration_.declare(flags, "Images to calibrate on, in any form that eval takes");
    flags.text({"--labels", "FILE", "A label list that names the images of --calib"}, labels_);
    flags.integer({"--threads", "N", "Default: all cores; it never changes the result"}, threads_, 1,
                  runner::kMaxThreads);
    preprocess_.declare(flags);
    model_.declare_options(flags);
  }

  Result<Outcome> run(Console& console) override {
    if (list_) return console.print(RecipeList{recipes()});
    if (!model_.has_path() || recipe_.empty() || output_.empty()) {
      return invalid("MODEL, --recipe and --output are required").hint("see edgewise quantize --help");
    }
    const Recipe& recipe = *EW_TRY(find_recipe(recipe_));
    const OpenedModel opened = EW_TRY(model_.open(kCpuBackend));
    EW_TRY(check_output(output_, opened.files));
    const DatasetPtr samples = EW_TRY(open_samples(recipe));
    const VariantSource source = EW_TRY(VariantSource::of(*opened.model, opened.options.import));

    QuantizeResults results{opened.path, output_, recipe.name};
    RecipeOptions options{.threads = static_cast<int>(threads_.value_or(available_cores())),
                          .progress = console.progress()};
    if (recipe.needs_calibration) {
      const std::vector<Port> inputs = source.graph.input_ports();
      results.preprocess = EW_TRY(preprocess_for(inputs, preprocess_.options));
      const CalibrationSet set =
          EW_TRY(prepare_calibration(samples, inputs, *results.preprocess, options.progress));
      options.calibration = set.data;
      results.calibration = {calibration_.path, set.samples->size(), set.skipped};
    }
    results.bytes = EW_TRY(source.write_variant(recipe, options, output_));
    results.notes = source.notes();
    return console.print(results);
  }

 private:
  // Null where there are none and the recipe needs none.
  Result<DatasetPtr> open_samples(const Recipe& recipe) const {
    if (calibration_.path.empty()) {
      if (!labels_.empty()) return invalid("--labels names the images of --calib").hint("give --calib too");
      if (!recipe.needs_calibration) return DatasetPtr();
      return invalid("recipe '{}' needs samples to calibrate on", recipe.name).hint("give them with --calib");
    }
    if (recipe.needs_calibration) EW_TRY(preprocess_.require());
    const DatasetPtr dataset = EW_TRY(open_dataset({calibration_.path, labels_}));
    EW_TRY(refuse_overwrite(output_, dataset->files()));
    return at_most(dataset, calibration_.most_samples());
  }

  ModelFlags model_{ModelFlags::Takes::kOnnx};
  CalibrationFlags calibration_;
  PreprocessFlags preprocess_;
  bool list_ = false;
  std::string recipe_, output_, labels_;
  std::optional<int64_t> threads_;
};

}  // namespace

std::unique_ptr<Command> quantize_command() { return std::make_unique<QuantizeCommand>(); }

}  // namespace edgewise::cli
