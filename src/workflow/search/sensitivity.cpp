#include "workflow/search/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/text.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/session.h"
#include "evaluation/metrics/similarity.h"
#include "evaluation/timing/benchmark.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

// A layer's time includes that of the conversions that are named after it.
double milliseconds_of(const Profile& profile, const RankedLayer& layer) {
  double ms = 0;
  for (const LayerCost& step : profile.layers) ms += step.name == layer.name ? step.cost.ms : 0;
  return ms > 0 ? ms : layer.mac_share * profile.total.ms;
}

// Each is a power of two, so that noise in the timings seldom changes the order.
Result<std::vector<int>> time_layers(const Artifact& in_float, const Artifact& in_integers,
                                     const std::vector<RankedLayer>& layers, Target target,
                                     const Progress& progress) {
  target.threads = 1;
  target.load_options.tune = false;
  const TimingOptions plan{.schedule = {.min_seconds = 0.3, .profile = true}};
  const Profile float_profile = *EW_TRY(measure_speed({target, in_float}, plan, progress)).profile;
  const Profile integer_profile = *EW_TRY(measure_speed({target, in_integers}, plan, progress)).profile;
  std::vector<int> exponents;
  for (const RankedLayer& layer : layers) {
    // Even where float is no slower, it breaks a chain of integer steps.
    constexpr double kMinShareOfFloat = 0.25, kNegligible = 1e-3;
    const double ms = milliseconds_of(float_profile, layer),
                 added = std::max(ms - milliseconds_of(integer_profile, layer), kMinShareOfFloat * ms);
    exponents.push_back(
        static_cast<int>(std::lrint(std::log2(std::fmax(added / integer_profile.total.ms, kNegligible)))));
  }
  return exponents;
}

// The timings are cached across builds, so that a second search makes the same choice.
Result<void> measure_costs(Quantizer& quantizer, std::vector<RankedLayer>& layers, const Target& target,
                           const Progress& progress) {
  const Artifact in_integers = EW_TRY(plan_of(EW_TRY(quantizer.build()).graph));
  const std::string identity =
      fmt::format("{} {} {} {}", EDGEWISE_VERSION, Hash::of(in_integers.file.bytes()).name(), target.cpu,
                  name_of(target.isa));
  const Result<Path> folder = cache_folder("costs");
  const Path path = folder.ok() ? *folder / Hash::of(bytes_of(identity)).name() : Path();
  std::vector<int> exponents;
  if (const Result<FileBytes> file = FileBytes::open(path); file.ok()) {
    for (const std::string_view word : split(file->text(), ' ')) {
      if (const std::optional<int> exponent = parse_number<int>(word)) exponents.push_back(*exponent);
    }
  }
  if (exponents.size() != layers.size()) {
    exponents =
        EW_TRY(time_layers(EW_TRY(plan_of(quantizer.graph())), in_integers, layers, target, progress));
    if (folder.ok()) (void)write_private_file(path, fmt::to_string(fmt::join(exponents, " ")));
  }

  for (size_t i = 0; i < layers.size(); ++i) layers[i].cost = std::ldexp(1, exponents[i]);
  return {};
}

// For each batch, each output.
using BatchOutputs = std::vector<std::vector<Tensor>>;

Result<BatchOutputs> run_graph(const Graph& graph, const std::vector<std::vector<Tensor>>& batches,
                               int threads) {
  Session session = EW_TRY(Session::create(EW_TRY(compile(graph)), {.threads = threads}));
  BatchOutputs outputs;
  outputs.reserve(batches.size());
  for (const std::vector<Tensor>& inputs : batches) outputs.push_back(EW_TRY(session.run_on(inputs)));
  return outputs;
}

// The error's power over the signal's, as a mean over the float outputs.
double noise_of(const BatchOutputs& actual, const BatchOutputs& expected) {
  constexpr double kMaxNoise = 1e3;
  double sum = 0, count = 0;
  for (size_t output = 0; output < expected[0].size(); ++output) {
    if (!is_float(expected[0][output].type().dtype)) continue;
    Similarity similarity;
    for (size_t i = 0; i < actual.size(); ++i) similarity.add(actual[i][output], expected[i][output]);
    if (similarity.compared() == 0 && similarity.not_finite() == 0) continue;
    sum += similarity.not_finite() > 0 ? kMaxNoise
                                       : std::min(std::pow(10, -similarity.sqnr_db() / 10), kMaxNoise);
    ++count;
  }
  return sum / std::max(count, 1.0);
}

}  // namespace

Result<Artifact> plan_of(const Graph& graph) {
  return open_plan(FileBytes::copy_of(serialize_plan(EW_TRY(compile(graph)))));
}

Result<std::vector<RankedLayer>> rank_layers(Quantizer& quantizer, const CalibrationData& samples,
                                             const Target& target, const RecipeOptions& options) {
  std::vector<RankedLayer> layers;
  double macs = 0;
  for (const Layer& layer : quantizer.layers()) {
    layers.push_back({.index = layers.size(),
                      .name = layer.node->name,
                      .mac_share = static_cast<double>(quantizer.graph().macs(*layer.node))});
    macs += layers.back().mac_share;
  }
  for (RankedLayer& layer : layers) layer.mac_share /= macs;
  EW_TRY(measure_costs(quantizer, layers, target, options.progress));

  // Each layer costs a run of the whole model on each sample.
  constexpr double kMacBudget = 6e11;
  const auto batches = static_cast<int64_t>(std::clamp(kMacBudget / macs / layers.size(), 4.0, 32.0));
  const int64_t count = std::min(batches, samples.batches);
  std::vector<std::vector<Tensor>> inputs;
  for (int64_t i = 0; i < count; ++i) inputs.push_back(EW_TRY(samples.load(i * samples.batches / count)));
  const BatchOutputs expected = EW_TRY(run_graph(quantizer.graph(), inputs, options.threads));
  for (RankedLayer& layer : layers) {
    layer.noise = noise_of(EW_TRY(run_graph(EW_TRY(quantizer.isolate(layer.index)), inputs, options.threads)),
                           expected);

    options.progress("ranking the layers", static_cast<int64_t>(layer.index) + 1, std::ssize(layers));
  }
  std::ranges::stable_sort(layers, std::greater(),
                           [](const RankedLayer& layer) { return layer.noise / layer.cost; });
  return layers;
}

}  // namespace edgewise
