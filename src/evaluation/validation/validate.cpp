#include "evaluation/validation/validate.h"

#include <algorithm>
#include <set>

#include "compiler/emit/compile.h"
#include "evaluation/inference/infer.h"

namespace edgewise {
namespace {

constexpr int64_t kMinInferences = 8;

// Compares one output with its reference, an inference at a time.
struct OutputComparison {
  Similarity similarity;
  ChannelErrors errors;

  void add(const Tensor& actual, const Tensor& expected) {
    similarity.add(actual, expected);
    errors.add(actual, expected);
  }

  OutputCheck check(const Port& port, const Thresholds& thresholds) const {
    // Beyond this the margin says nothing more, and it may be infinite.
    constexpr double kWideMarginDb = 20;
    const auto margin_of = [&](const ChannelSummary& channels) {
      return std::clamp(thresholds.margin_of(channels), -kWideMarginDb, kWideMarginDb);
    };
    std::vector<double> margins;
    for (const ChannelSummary& part : errors.leave_one_out())
      margins.push_back(part.is_centered ? margin_of(part) : NAN);
    const ChannelSummary channels = errors.summary();
    return {.port = port,
            .similarity = similarity,
            .sqnr_db = finite_db(similarity.sqnr_db()),
            .channels = channels,
            .min_channel_sqnr = thresholds.for_channels(channels.kind).each,
            .margin_db = jackknife(margin_of(channels), margins, -kWideMarginDb, kWideMarginDb),
            .failed_checks = thresholds.missed_by(similarity, channels)};
  }
};

}  // namespace

void OutputCheck::fields(RecordVisitor& visit) {
  visit.flatten(port);
  visit.flatten(similarity);
  visit("sqnr_db", sqnr_db);
  visit.object("channels", [&] {
    visit.flatten(channels);
    visit("min_sqnr_db", min_channel_sqnr);
  });
  visit("emulated_fp16", is_of_emulated_fp16);
  visit.derived("passed", failed_checks.empty());
  visit("misses", failed_checks);
  visit.cached(margin_db);
}

void Validation::fields(RecordVisitor& visit) {
  visit("samples", samples);
  visit("on_noise", uses_random_inputs);
  visit.derived("passed", passed());
  visit("outputs", outputs);
  visit.cached(distinct_inferences);
}

std::optional<double> Validation::worst_sqnr_db() const {
  double worst = NAN;
  for (const OutputCheck& output : outputs)
    worst = std::fmin(worst, std::fmin(output.sqnr_db, finite_db(output.channels.sqnr_db)));
  return std::isnan(worst) ? std::nullopt : std::optional(worst);
}

bool Validation::passed() const {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.failed_checks.empty(); });
}

bool Validation::is_confirmed() const {
  return passed() && !uses_random_inputs && distinct_inferences >= kMinInferences &&
         std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.margin_db.low >= 0; });
}

std::optional<int64_t> Validation::samples_needed() const {
  int64_t max_needed = kVariantTestInputs;
  if (uses_random_inputs || distinct_inferences < 2 * kMinInferences)
    return max_needed;  // too few to extrapolate from
  for (const OutputCheck& output : outputs) {
    const std::optional<int64_t> needed = samples_to_reach(output.margin_db, samples, 0);
    if (!needed) return std::nullopt;
    max_needed = std::max(max_needed, *needed);
  }
  return max_needed;
}

Result<Validation> validate_outputs(const Target& target, const ComparisonArgs& args,
                                    const Progress& progress) {
  const std::vector<Port>& ports = args.artifact.outputs;
  std::optional<Reference> emulator;
  if (args.emulated_fp16) emulator = EW_TRY(plan_reference(*args.emulated_fp16, args.artifact, best_isa()));

  std::vector<OutputComparison> as_run(ports.size()), as_emulated(ports.size());
  std::set<std::string> distinct;
  int64_t inference = 0;
  const auto compare = [&](std::span<const Tensor> inputs, std::span<const Tensor> actual) -> Result<void> {
    const std::vector<Tensor> expected = EW_TRY(args.reference.run(inference, inputs));
    const std::vector<Tensor> emulated =
        emulator ? EW_TRY(emulator->run(inference, inputs)) : std::vector<Tensor>();
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!are_shapes_alike(actual[i].shape(), expected[i].shape()))
        return invalid("output '{}' is {}, and the reference's is {}", ports[i].name, actual[i].type(),
                       expected[i].type());
      as_run[i].add(actual[i], expected[i]);
      if (emulator) as_emulated[i].add(emulated[i], expected[i]);
    }
    std::string identity;
    for (const Tensor& input : inputs) identity += Hash::of(input.bytes()).name();
    distinct.insert(std::move(identity));
    progress("comparing outputs", ++inference, args.test_inputs.inferences);
    return {};
  };
  progress("comparing outputs", 0, args.test_inputs.inferences);
  EW_TRY(infer_each(target, args.artifact, args.test_inputs.inferences, args.test_inputs.load, compare));

  Validation validation{args.test_inputs.samples, args.test_inputs.is_noise, {}, std::ssize(distinct)};
  for (size_t i = 0; i < ports.size(); ++i) {
    OutputCheck& check = validation.outputs.emplace_back(as_run[i].check(ports[i], args.thresholds));
    if (!emulator || !check.failed_checks.empty()) continue;
    if (OutputCheck narrow = as_emulated[i].check(ports[i], args.thresholds); !narrow.failed_checks.empty()) {
      check = std::move(narrow);
      check.is_of_emulated_fp16 = true;
      for (std::string& miss : check.failed_checks)
        miss.insert(0, "with float16 storage, as on Arm or a GPU, ");
    }
  }
  return validation;
}

Result<std::optional<Plan>> plan_with_emulated_fp16(const Graph& graph) {
  const auto is_fp16 = [&](const Node& node) { return graph.type(node.outputs[0]).dtype == DType::kFloat16; };
  if (std::ranges::none_of(graph.nodes(), is_fp16)) return std::optional<Plan>();
  return std::optional(EW_TRY(compile(graph, {.emulate_fp16 = true})));
}

}  // namespace edgewise
