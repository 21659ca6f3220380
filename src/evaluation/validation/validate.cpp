#include "evaluation/validation/validate.h"

#include <algorithm>
#include <set>

#include "compiler/emit/compile.h"
#include "evaluation/inference/infer.h"

namespace edgewise {
namespace {

constexpr int64_t kLeastInferences = 8;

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
    return {port,
            similarity,
            channels,
            thresholds.for_channels(channels.kind).each,
            jackknife(margin_of(channels), margins, -kWideMarginDb, kWideMarginDb),
            thresholds.missed_by(similarity, channels)};
  }
};

}  // namespace

bool Validation::passed() const {
  return std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.misses.empty(); });
}

bool Validation::is_confirmed() const {
  return passed() && !is_on_noise && distinct_inferences >= kLeastInferences &&
         std::ranges::all_of(outputs, [](const OutputCheck& output) { return output.margin_db.low >= 0; });
}

std::optional<int64_t> Validation::samples_needed() const {
  int64_t most = kVariantTestInputs;
  if (is_on_noise || distinct_inferences < 2 * kLeastInferences) return most;  // too few to go by
  for (const OutputCheck& output : outputs) {
    const std::optional<int64_t> needed = samples_to_reach(output.margin_db, samples, 0);
    if (!needed) return std::nullopt;
    most = std::max(most, *needed);
  }
  return most;
}

Result<Validation> validate_outputs(const Target& target, const ValidationJob& job,
                                    const Progress& progress) {
  const std::vector<Port>& ports = job.artifact.outputs;
  std::optional<Reference> emulator;
  if (job.emulated_fp16) emulator = EW_TRY(plan_reference(*job.emulated_fp16, job.artifact, best_isa()));

  std::vector<OutputComparison> as_run(ports.size()), as_emulated(ports.size());
  std::set<std::string> distinct;
  int64_t inference = 0;
  const auto compare = [&](std::span<const Tensor> inputs, std::span<const Tensor> actual) -> Result<void> {
    const std::vector<Tensor> expected = EW_TRY(job.reference.run(inference, inputs));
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
    progress("comparing outputs", ++inference, job.test_inputs.inferences);
    return {};
  };
  progress("comparing outputs", 0, job.test_inputs.inferences);
  EW_TRY(infer_each(target, job.artifact, job.test_inputs.inferences, job.test_inputs.load, compare));

  Validation validation{job.test_inputs.samples, job.test_inputs.is_noise, {}, std::ssize(distinct)};
  for (size_t i = 0; i < ports.size(); ++i) {
    OutputCheck& check = validation.outputs.emplace_back(as_run[i].check(ports[i], job.thresholds));
    if (!emulator || !check.misses.empty()) continue;
    if (OutputCheck narrow = as_emulated[i].check(ports[i], job.thresholds); !narrow.misses.empty()) {
      check = std::move(narrow);
      check.is_of_emulated_fp16 = true;
      for (std::string& miss : check.misses) miss.insert(0, "with float16 storage, as on Arm or a GPU, ");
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
