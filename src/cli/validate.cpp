#include "cli/console.h"
#include "cli/input_files.h"
#include "cli/shared_flags.h"
#include "cli/target_flags.h"
#include "engine/plan/plan_file.h"
#include "evaluation/data/sampling.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {
namespace {

constexpr std::string_view kOnnxRuntime = "onnxruntime";

// A model with its graph, or a plan.
struct Network {
  OpenedModel opened;
  std::optional<Graph> graph;

  static Result<Network> of(OpenedModel opened) {
    std::optional<Graph> graph;
    if (opened.model) graph = EW_TRY(opened.model->to_graph(opened.options.import));
    return Network{std::move(opened), std::move(graph)};
  }

  Result<Plan> plain_plan() const {
    return (graph ? compile(*graph, {.rewrite = false}) : parse_plan(opened.artifact->file))
        .within("{}", opened.path.string());
  }

  Result<std::optional<Plan>> emulated_fp16() const {
    if (graph) return plan_with_emulated_fp16(*graph);
    const Plan plan = EW_TRY(plain_plan());
    return precision_of(plan) == Precision::kFloat32 ? std::nullopt
                                                     : std::optional(EW_TRY(emulate_fp16(plan)));
  }
  Result<Precision> precision() const {
    return graph ? precision_of(*graph) : precision_of(EW_TRY(plain_plan()));
  }
};

class ValidateCommand : public Command {
 public:
  Help help() const override {
    return {"validate", "Compare a model's outputs and layers with a reference",
            "edgewise validate int8.onnx --against model.onnx --data val/ --preprocess imagenet --layers"};
  }

  bool is_heavy() const override { return true; }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.text({"--against", "REFERENCE", "A model, onnxruntime[:MODEL] or saved outputs; default: itself"},
               against_);
    flags.toggle("--layers", "Compare each layer too, and name where the error first jumps", layers_);
    flags.group("Inputs (default: noise)");
    flags.several({"--input", "[NAME=]FILE.npy ...", "Unnamed ones go in the model's order"}, inputs_);
    flags.text({"--data", "PATH", "Samples, in any form that eval takes"}, data_);
    flags.text({"--labels", "FILE", "A label list that names the images of --data"}, labels_);
    flags.text({"--decoder", "NAME", "A detector's, for the preprocessing that goes with it"}, decoder_);
    flags.integer({"--samples,--limit", "N",
                   fmt::format("Of --data or noise (default {}; {} of --data with --against)", kFewTestInputs,
                               kVariantTestInputs)},
                  samples_, 1, 1'000'000);
    flags.integer({"--seed", "N", "Of that sample or noise (default 0)"}, seed_, 0);
    flags.numbers({"--input-range", "LOW,HIGH", "Of the noise (default -1,1)"}, range_);
    flags.group("Thresholds (default: by the precision)");
    flags.number({"--min-cosine", "C", "0.999 for fp32, 0.995 for fp16, 0.98 for integers"},
                 thresholds_.min_cosine, -1, 1);
    flags.number({"--min-sqnr", "DB", "What that cosine comes to: 27, 20 or 14"}, thresholds_.min_sqnr, -300,
                 300);
    flags.number({"--max-scale-error", "SHARE", "Of the outputs' magnitude: 0.01, 0.02 or 0.1"},
                 thresholds_.max_scale_error, 0, 1e6);
    flags.number({"--max-error", "E", "Of any one element; default: none"}, thresholds_.max_error, 0, 1e30);
    preprocess_.declare(flags);
    model_.declare_options(flags);
    model_.declare_rewrites(flags);
    target_.declare(flags, TargetFlags::Takes::kOneDevice);
  }

  Result<Outcome> run(Console& console) override {
    EW_TRY(check_flags());
    const Backend& backend = *EW_TRY(target_.backend());
    OpenedModel opened = EW_TRY(model_.open(backend));
    const InputFiles files = EW_TRY(read_input_files(inputs_, opened));
    if (layers_ && !backend.runs_plans)
      return invalid("--layers follows our own plan, so it cannot look into --backend {}", backend.name);
    artifact_ = EW_TRY(opened.build(backend));
    EW_TRY(artifact_.check_outputs_fixed().within("{}", opened.path.string()));
    ours_ = EW_TRY(Network::of(std::move(opened)));
    const TestInputs test_inputs = EW_TRY(open_test_inputs(files, console.progress()));
    results_.inputs.samples = test_inputs.samples;
    results_.reference = EW_TRY(open_reference(test_inputs));
    if (!ours_.graph && !(theirs_ && theirs_->graph))
      EW_TRY(model_.suit_an_artifact().within("{}", ours_.opened.path.string()));
    if (layers_ && (!ours_.graph || (!against_.empty() && !(theirs_ && theirs_->graph))))
      return invalid("--layers needs the layers of both sides")
          .hint("give ONNX or Caffe models, not a plan, ONNX Runtime or saved outputs");

    const Target target = EW_TRY(target_.open(console.notice())).front();
    CompileRequest fitting;
    if (results_.inputs.preprocess) fitting.normalization = results_.inputs.preprocess->normalization;
    artifact_ = EW_TRY(
        fit_or_recall(artifact_, target, fitting, console.notice()).within("{}", ours_.opened.path.string()));

    results_.precision =
        std::max({EW_TRY(ours_.precision()), results_.reference.precision, precision_of(artifact_)});
    results_.thresholds = thresholds_.with_defaults(results_.precision);
    const std::optional<Plan> emulated = EW_TRY(ours_.emulated_fp16());
    results_.validation = EW_TRY(
        validate_outputs(target, {artifact_, emulated, results_.reference, test_inputs, results_.thresholds},
                         console.progress()));
    if (layers_) {
      const LayerJob job{*ours_.graph, ours_.opened.options.compile, theirs_ ? &*theirs_->graph : nullptr,
                         results_.precision};
      results_.trace = EW_TRY(
          trace_layers(target, job, test_inputs.first(samples_.value_or(kFewTestInputs)), console.progress())
              .within("--layers"));
    }
    results_.run = RunInfo::of(ours_.opened.path, target, artifact_);
    EW_TRY(console.print(results_));
    return results_.validation.passed() ? Outcome::kDone : Outcome::kThresholdMissed;
  }

 private:
  bool is_against_onnxruntime() const {
    return against_ == kOnnxRuntime || against_.starts_with(std::string(kOnnxRuntime) + ":");
  }
  bool is_against_saved() const {
    return !against_.empty() && !is_against_onnxruntime() && holds_saved_outputs(against_);
  }

  Result<void> check_flags() const {
    const bool is_noise = inputs_.empty() && data_.empty();
    if (!inputs_.empty() && (!data_.empty() || samples_ || seed_))
      return invalid("--input takes the place of --data, --samples and --seed");
    if (data_.empty() &&
        (!labels_.empty() || !decoder_.empty() || preprocess_.options != PreprocessOptions{}))
      return invalid("--preprocess, --labels and --decoder are for --data").hint("give that too");
    if (!range_.empty() && (!is_noise || range_.size() != 2))
      return invalid("--input-range is two numbers, and is for noise alone");
    if (is_against_saved() && (is_noise || samples_))
      return invalid("saved outputs need the inputs that gave them")
          .hint("give --input, or --data without --samples");
    return {};
  }

  Result<TestInputs> open_test_inputs(const InputFiles& files, const Progress& progress) {
    ValidationResults::Inputs& record = results_.inputs;
    if (!inputs_.empty()) {
      for (const auto& file : files) record.files.push_back(file.second);
      return TestInputs::given(
          EW_TRY(tensors_for(artifact_.inputs, files, ours_.opened.options.import.given)));
    }
    const uint64_t seed = seed_.value_or(0);
    if (data_.empty()) {
      record.noise = {seed};
      if (!range_.empty()) record.noise->range = {range_[0], range_[1]};
      return TestInputs::random(artifact_.inputs, samples_.value_or(kFewTestInputs), *record.noise);
    }
    const DataSource source{.path = data_, .labels = labels_, .wants_labels = false};
    DataLoader loader = EW_TRY(open_data(source, {artifact_.inputs, artifact_.outputs}, preprocess_.options,
                                         {.decoder = {decoder_}}));
    if (!loader.input_spec.preprocess) EW_TRY(refuse_preprocessing(preprocess_.options, data_));
    if (!is_against_saved())
      loader.dataset = at_most(
          loader.dataset, samples_.value_or(against_.empty() ? kFewTestInputs : kVariantTestInputs), seed);
    const ReadableSamples samples = EW_TRY(ReadableSamples::of(loader, "reading samples", progress));
    record = {.data = data_, .preprocess = loader.input_spec.preprocess, .skipped = samples.skipped};
    return TestInputs::from(samples);
  }

  Result<Reference> open_reference(const TestInputs& test_inputs) {
    if (is_against_onnxruntime()) return open_onnxruntime();
    if (is_against_saved()) return saved_reference(against_, artifact_, test_inputs.inferences);
    if (!against_.empty()) theirs_ = EW_TRY(open_other_model().within("--against"));
    const Network& network = theirs_ ? *theirs_ : ours_;
    // Against itself, the kernels are what is checked, so the reference must share none of them.
    Reference reference =
        EW_TRY(plan_reference(EW_TRY(network.plain_plan()), artifact_, theirs_ ? best_isa() : Isa::kScalar));
    reference.kind = theirs_ ? "model" : "self";
    reference.description =
        theirs_ ? network.opened.path.string() + (network.graph ? ", unoptimised" : "")
                : fmt::format("itself{} on scalar kernels", network.graph ? ", unoptimised and" : "");

    reference.precision = EW_TRY(network.precision());
    return reference;
  }

  // Its open sizes become those of the model that is checked.
  Result<Network> open_other_model() const {
    OpenedModel other = EW_TRY(model_.open(against_, reference_backend()));
    if (!other.model) return Network::of(std::move(other));
    ImportOptions& import = other.options.import;
    std::vector<Port> open_inputs;
    for (const std::string& name : other.input_names()) {
      if (pinned_inputs().contains(name)) import.constants.emplace(name, pinned_inputs().at(name));
      if (!import.constants.contains(name)) open_inputs.push_back({name});
    }
    const std::vector<size_t> places = EW_TRY(pair_ports(artifact_.inputs, open_inputs, "input"));
    for (size_t i = 0; i < places.size(); ++i)
      import.shapes[open_inputs[places[i]].name] = artifact_.inputs[i].type.shape;
    return Network::of(std::move(other));
  }

  // By --const, or because the values that --input gave decide a shape.
  std::map<std::string, Tensor> pinned_inputs() const {
    const ImportOptions& import = ours_.opened.options.import;
    std::map<std::string, Tensor> pinned = import.given;
    for (const Port& input : artifact_.inputs) pinned.erase(input.name);
    pinned.insert(import.constants.begin(), import.constants.end());
    return pinned;
  }

  Result<Reference> open_onnxruntime() const {
    if (against_ == kOnnxRuntime) {
      if (!ours_.opened.model)
        return invalid("ONNX Runtime cannot run a plan")
            .hint("name its model too: --against onnxruntime:MODEL.onnx");
      return onnxruntime_reference(ours_.opened.model->path(), artifact_, pinned_inputs());
    }
    const LocatedModel located =
        EW_TRY(locate_model(against_.substr(kOnnxRuntime.size() + 1), ignore_progress));
    EW_TRY(FileBytes::open(located.file));
    return onnxruntime_reference(located.file, artifact_, pinned_inputs());
  }

  ModelFlags model_{ModelFlags::Takes::kEitherOfTwo};
  TargetFlags target_;
  PreprocessFlags preprocess_;
  std::string against_, data_, labels_, decoder_;
  std::vector<std::string> inputs_;
  std::optional<int64_t> samples_, seed_;
  std::vector<float> range_;
  bool layers_ = false;
  Thresholds thresholds_;

  Artifact artifact_;
  Network ours_;
  std::optional<Network> theirs_;
  ValidationResults results_;
};

}  // namespace

std::unique_ptr<Command> validate_command() { return std::make_unique<ValidateCommand>(); }

}  // namespace edgewise::cli
