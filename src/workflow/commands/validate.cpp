#include "workflow/commands/commands.h"

#include "compiler/formats/sources.h"
#include "evaluation/data/sampling.h"
#include "evaluation/tasks/task.h"
#include "evaluation/validation/layers.h"
#include "workflow/commands/setup.h"
#include "workflow/steps/compile.h"
#include "workflow/steps/validate.h"

namespace edgewise {
namespace {

// --against onnxruntime[:MODEL]
constexpr std::string_view kOnnxRuntimeReference = "onnxruntime";

struct ValidatedModel {
  OpenedModel opened;
  std::optional<Graph> graph;

  static Result<ValidatedModel> of(OpenedModel opened) {
    std::optional<Graph> graph;
    if (opened.model) graph = EW_TRY(opened.model->to_graph(opened.options.import));
    return ValidatedModel{std::move(opened), std::move(graph)};
  }
  GraphOrPlan network() const {
    return graph ? GraphOrPlan{&*graph} : GraphOrPlan{nullptr, opened.plan->file};
  }
};

class Validator {
 public:
  Validator(const ValidateCommand& command, const Observer& observer)
      : command_(command), config_(command.config), scoring_(config_.scoring), observer_(observer) {}

  Result<ValidationResults> run() {
    EW_TRY(check_flags());
    const Backend& backend = *EW_TRY(choose_backend(config_.target));
    OpenedModel opened = EW_TRY(open_model());
    const InputFiles files = EW_TRY(InputFiles::read(command_.inputs, opened));
    if (command_.checks_layers && !backend.runs_plans)
      return invalid("--layers follows a plan's steps, so it cannot look into --backend {}", backend.name);
    artifact_ = EW_TRY(opened.import_for(backend));
    EW_TRY(artifact_.check_outputs_fixed().within("{}", opened.path.string()));
    model_ = EW_TRY(ValidatedModel::of(std::move(opened)));

    const TestInputs inputs = EW_TRY(open_inputs(files));
    results_.inputs.samples = inputs.samples;
    results_.reference = EW_TRY(open_reference(inputs));
    const Graph* other_graph = other_ && other_->graph ? &*other_->graph : nullptr;
    if (!other_graph) EW_TRY(model_.opened.refuse_options_for_plan(config_.model));
    if (command_.checks_layers && (!model_.graph || (!command_.against.empty() && !other_graph)))
      return invalid("--layers needs the layers of both sides")
          .hint("give ONNX or Caffe models, not a plan, ONNX Runtime or saved outputs");

    const Target target = EW_TRY(open_one_target(config_.target, backend, observer_.notice));
    CompileRequest request;
    if (results_.inputs.preprocess) request.normalization = results_.inputs.preprocess->normalization;
    artifact_ = EW_TRY(compile_for(target, model_.opened, artifact_, request, observer_));

    const ValidationOutcome outcome =
        EW_TRY(validate(target, {artifact_, model_.network(), results_.reference, inputs, config_.thresholds},
                        observer_.progress));
    results_.precision = outcome.precision;
    results_.thresholds = outcome.thresholds;
    results_.validation = outcome.validation;
    if (command_.checks_layers) {
      const TraceArgs args{*model_.graph, model_.opened.options.compile, other_graph, outcome.precision};
      results_.trace =
          EW_TRY(trace_layers(target, args, inputs.first(scoring_.limit.value_or(kFewTestInputs)),
                              observer_.progress)
                     .within("--layers"));
    }
    results_.run = RunInfo::of(model_.opened.path, target, artifact_);
    return std::move(results_);
  }

 private:
  bool is_against_onnxruntime() const { return split(command_.against, ':')[0] == kOnnxRuntimeReference; }
  bool is_against_saved() const {
    return !command_.against.empty() && !is_against_onnxruntime() && holds_saved_outputs(command_.against);
  }

  bool is_against_model() const {
    return !command_.against.empty() && !is_against_onnxruntime() && !is_against_saved();
  }

  // A variant has the values of --const built in, so those inputs are the other model's alone.
  Result<OpenedModel> open_model() const {
    const ModelSource source = source_at(command_.model);
    ModelConfig config = config_.model;
    if (is_against_model() && !config.constants.empty()) {
      const std::vector<std::string> names =
          EW_TRY(OpenedModel::open(source, {}, observer_.progress)).input_names();
      std::erase_if(config.constants, [&](const std::string& constant) {
        return std::ranges::none_of(names,
                                    [&](const auto& name) { return constant.starts_with(name + '='); });
      });
    }
    return OpenedModel::open(source, config, observer_.progress);
  }

  Result<void> check_flags() const {
    const bool has_data = config_.is_set("data"), is_random = command_.inputs.empty() && !has_data;
    if (!command_.inputs.empty() && (has_data || scoring_.limit || config_.is_set("seed")))
      return invalid("--input takes the place of --data, --samples and --seed");
    if (!has_data &&
        (config_.is_set("labels") || config_.is_set("decoder") || scoring_.preprocess != PreprocessOptions{}))
      return invalid("--preprocess, --labels and --decoder are for --data").hint("give that too");
    if (config_.is_set("input-range") && !is_random)
      return invalid("--input-range is for random inputs alone");
    if (is_against_saved() && (is_random || scoring_.limit))
      return invalid("saved outputs need the inputs that gave them")
          .hint("give --input, or --data without --samples");
    return {};
  }

  Result<TestInputs> open_inputs(const InputFiles& files) {
    ValidationResults::Inputs& record = results_.inputs;
    if (!command_.inputs.empty()) {
      record.files = files.paths();
      return TestInputs::given(EW_TRY(files.tensors_for(artifact_.inputs, model_.opened)));
    }
    if (!config_.is_set("data")) {
      record.random_inputs = config_.random_inputs();
      return TestInputs::random(artifact_.inputs, scoring_.limit.value_or(kFewTestInputs),
                                *record.random_inputs);
    }

    DataSource source = scoring_.data;
    source.wants_labels = false;
    DataLoader loader =
        EW_TRY(open_data(source, {artifact_.inputs, artifact_.outputs}, scoring_.preprocess, scoring_.task));
    if (!loader.input_spec.preprocess) EW_TRY(refuse_preprocessing(scoring_.preprocess, source.path));
    const int64_t count =
        scoring_.limit.value_or(command_.against.empty() ? kFewTestInputs : kVariantTestInputs);
    if (!is_against_saved()) loader.dataset = at_most(loader.dataset, count, scoring_.seed);
    const ReadableSamples samples =
        EW_TRY(ReadableSamples::of(loader, "reading samples", observer_.progress));
    record = {.data = source.path, .preprocess = loader.input_spec.preprocess, .skipped = samples.skipped};
    return TestInputs::from(samples);
  }

  Result<Reference> open_reference(const TestInputs& inputs) {
    if (is_against_onnxruntime()) return open_onnxruntime();
    if (is_against_saved()) return saved_reference(command_.against, artifact_, inputs.inferences);
    if (is_against_model()) other_ = EW_TRY(open_other_model().within("--against"));

    const ValidatedModel& model = other_ ? *other_ : model_;
    Reference reference = EW_TRY(
        network_reference(model.network(), artifact_.inputs, artifact_.outputs, /*is_self_check=*/!other_)
            .within("{}", model.opened.path.string()));
    reference.description =
        other_ ? model.opened.path.string() + (model.graph ? ", unoptimised" : "")
               : fmt::format("itself{} on scalar kernels", model.graph ? ", unoptimised and" : "");
    return reference;
  }

  // Its dynamic shapes become those of the model that is checked.
  Result<ValidatedModel> open_other_model() const {
    OpenedModel other =
        EW_TRY(OpenedModel::open(source_at(command_.against), config_.model, observer_.progress));
    if (!other.model) return ValidatedModel::of(std::move(other));

    ImportOptions& import = other.options.import;
    const std::map<std::string, Tensor> constants =
        constant_inputs(model_.opened.options.import, artifact_.inputs);
    std::vector<Port> inputs;
    for (const std::string& name : other.input_names()) {
      if (constants.contains(name)) import.constants.emplace(name, constants.at(name));
      if (!import.constants.contains(name)) inputs.push_back({name});
    }
    const std::vector<size_t> indices = EW_TRY(pair_ports(artifact_.inputs, inputs, "input"));
    for (size_t i = 0; i < indices.size(); ++i)
      import.shapes[inputs[indices[i]].name] = artifact_.inputs[i].type.shape;
    return ValidatedModel::of(std::move(other));
  }

  Result<Reference> open_onnxruntime() const {
    const std::map<std::string, Tensor> constants =
        constant_inputs(model_.opened.options.import, artifact_.inputs);
    if (command_.against == kOnnxRuntimeReference) {
      if (!model_.opened.model)
        return invalid("ONNX Runtime cannot run a plan")
            .hint("name its model too: --against onnxruntime:MODEL.onnx");
      return onnxruntime_reference(model_.opened.model->path(), artifact_, constants);
    }
    const LocatedModel located =
        EW_TRY(locate_model(command_.against.substr(kOnnxRuntimeReference.size() + 1)));
    EW_TRY(FileBytes::open(located.file));
    return onnxruntime_reference(located.file, artifact_, constants);
  }

  const ValidateCommand& command_;
  const Config& config_;
  const ScoringOptions& scoring_;
  const Observer& observer_;
  Artifact artifact_;
  ValidatedModel model_;
  std::optional<ValidatedModel> other_;
  ValidationResults results_;
};

}  // namespace

Result<ValidationResults> run_validate(const ValidateCommand& command, const Observer& observer) {
  return Validator(command, observer).run();
}

}  // namespace edgewise
