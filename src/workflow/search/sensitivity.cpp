#include "workflow/search/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/text.h"
#include "compiler/quant/output_error.h"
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

// Each operator costs a run of the whole model on each sample.
Result<OutputError> meter_for(const Quantizer& quantizer, const CalibrationData& samples,
                              const RecipeOptions& options) {
  constexpr double kMacBudget = 6e11;
  return OutputError::against(quantizer.graph(), samples,
                              kMacBudget / static_cast<double>(quantizer.ops().size()), options.threads);
}

}  // namespace

Result<Artifact> plan_of(const Graph& graph) {
  return open_plan(FileBytes::copy_of(serialize_plan(EW_TRY(compile(graph)))));
}

Result<std::vector<RankedLayer>> rank_layers(Quantizer& quantizer, const CalibrationData& samples,
                                             const Target& target, const RecipeOptions& options) {
  std::vector<RankedLayer> layers;
  double macs = 0;
  for (const QuantizableOp& op : quantizer.ops()) {
    layers.push_back(
        {.index = layers.size(), .name = op.node->name, .mac_share = static_cast<double>(op.macs)});
    macs += layers.back().mac_share;
  }
  for (RankedLayer& layer : layers) layer.mac_share /= std::max(macs, 1.0);
  EW_TRY(measure_costs(quantizer, layers, target, options.progress));

  const OutputError meter = EW_TRY(meter_for(quantizer, samples, options));
  for (RankedLayer& layer : layers) {
    const Graph isolated = EW_TRY(quantizer.isolate(quantizer.default_widths(), layer.index, layer.index + 1,
                                                    quantizer.fallback_width(), meter.probes()));
    layer.noise = EW_TRY(meter.noise_of(isolated));
    options.progress("ranking the layers", static_cast<int64_t>(layer.index) + 1, std::ssize(layers));
  }
  std::ranges::stable_sort(layers, std::greater(),
                           [](const RankedLayer& layer) { return layer.noise / layer.cost; });
  return layers;
}

Result<std::vector<size_t>> rank_for_four_bits(Quantizer& quantizer, const CalibrationData& samples,
                                               const RecipeOptions& options) {
  const std::vector<QuantizableOp>& ops = quantizer.ops();
  BitWidths widths = quantizer.default_widths();
  std::vector<size_t> order;
  for (size_t i = 0; i < ops.size(); ++i) {
    if (ops[i].kind != QuantizableOp::Kind::kLayer) continue;
    order.push_back(i);
    widths[i] = BitWidth::k4;
  }
  const OutputError meter = EW_TRY(meter_for(quantizer, samples, options));
  std::vector<double> noises(ops.size());
  for (const size_t i : order) {
    const Graph isolated =
        EW_TRY(quantizer.isolate(widths, i, i + 1, quantizer.fallback_width(), meter.probes()));
    noises[i] = EW_TRY(meter.noise_of(isolated));
    options.progress("ranking the layers for 4 bits", static_cast<int64_t>(i) + 1, std::ssize(ops));
  }
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return noises[i] / static_cast<double>(ops[i].weights); });
  return order;
}

}  // namespace edgewise
