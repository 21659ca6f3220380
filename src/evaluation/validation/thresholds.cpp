#include "evaluation/validation/thresholds.h"

#include <algorithm>
#include <cmath>

#include "engine/ops/convolution.h"
#include "engine/ops/float8.h"
#include "engine/ops/quantization.h"

namespace edgewise {
namespace {

Precision precision_of_step(const Op& op, const TensorTypes& inputs) {
  if (op.is<ops::Quantize>() || op.is<ops::Dequantize>() || op.is<ops::QuantizedConv>() ||
      op.is<ops::FromFloat8>())
    return Precision::kInteger;
  return std::ranges::count(inputs, DType::kFloat16, &TensorType::dtype) > 0 ? Precision::kFloat16
                                                                             : Precision::kFloat32;
}

}  // namespace

Precision precision_of(const Graph& graph) {
  Precision coarsest = Precision::kFloat32;
  for (const Node& node : graph.nodes())
    coarsest = std::max(coarsest, precision_of_step(node.op, graph.types(node.inputs)));
  return coarsest;
}

Precision precision_of(const Plan& plan) {
  Precision coarsest = Precision::kFloat32;
  for (const Plan::Step& step : plan.steps)
    coarsest = std::max(coarsest, precision_of_step(step.op, plan.types_of(step.inputs)));
  return coarsest;
}

Thresholds Thresholds::with_defaults(Precision precision) const {
  // The cosines are those that MACE sets for a CPU, a GPU and a quantized model.
  constexpr double kCosines[] = {0.999, 0.995, 0.98}, kScaleErrors[] = {0.01, 0.02, 0.1};
  const double cosine = min_cosine.value_or(kCosines[static_cast<int>(precision)]);
  // The SQNR that this cosine implies at the right scale, so that a lower --min-cosine lowers both.
  const double sqnr = std::floor(-10 * std::log10(std::max(2 * (1 - cosine), 1e-10)) + 0.5);
  return {cosine, min_sqnr.value_or(sqnr),
          max_scale_error.value_or(kScaleErrors[static_cast<int>(precision)]), max_error,
          !min_cosine && !min_sqnr};
}

ChannelThresholds Thresholds::for_channels(ChannelSummary::Kind kind) const {
  // Channel thresholds ask whether the output is usable, whatever its precision. One feature among many may
  // be coarse, but not lose half of its variance to noise. A value that is read by itself may be off by a
  // tenth of its deviation. In an image, 30 dB is a PSNR of about 41, which costs a typical restoration half
  // a decibel.
  constexpr double kEach[] = {3, 20, 10, 30};
  const ChannelThresholds defaults{.all = 14, .scores = 10, .each = kEach[static_cast<int>(kind)]};
  if (has_default_sqnr) return defaults;
  return {*min_sqnr, std::min(defaults.scores, *min_sqnr),
          defaults.each < defaults.all ? std::min(defaults.each, *min_sqnr) : *min_sqnr};
}

double Thresholds::margin_of(const ChannelSummary& channels) const {
  const ChannelThresholds minimum = for_channels(channels.kind);
  return std::min({channels.sqnr_db - minimum.all, channels.scores_sqnr_db - minimum.scores,
                   channels.worst_sqnr_db - minimum.each});
}

std::vector<std::string> Thresholds::missed_by(const Similarity& output,
                                               const ChannelSummary& channels) const {
  if (output.elements() == 0) return {"the output is empty"};
  if (output.compared() == 0) return {"every value is NaN or infinite, so nothing could be compared"};
  std::vector<std::string> failed_checks;
  if (output.not_finite() > 0)
    failed_checks.push_back(
        fmt::format("{} values are NaN or infinite on one side only", output.not_finite()));
  if (min_cosine && !(output.cosine() >= *min_cosine))
    failed_checks.push_back(fmt::format("the cosine is below {}", *min_cosine));
  if (min_sqnr && !(output.sqnr_db() >= *min_sqnr))
    failed_checks.push_back(fmt::format("the SQNR is below {} dB", *min_sqnr));
  if (max_scale_error && !(std::abs(output.scale() - 1) <= *max_scale_error))
    failed_checks.push_back(
        fmt::format("the scale is wrong: the values are {:.4g} times the reference's", output.scale()));
  if (max_error && !(output.largest_error() <= *max_error))
    failed_checks.push_back(fmt::format("the largest error is above {}", *max_error));
  if (!failed_checks.empty()) return failed_checks;

  const ChannelThresholds minimum = for_channels(channels.kind);
  if (channels.worst_sqnr_db < minimum.each)
    return {fmt::format("channel {} of {} has an SQNR of {:.1f} dB about its mean, below {}",
                        channels.worst_channel, channels.channels, channels.worst_sqnr_db, minimum.each)};
  if (channels.sqnr_db < minimum.all)
    return {fmt::format("the SQNR about the channels' means is {:.1f} dB, below {}", channels.sqnr_db,
                        minimum.all)};
  if (channels.scores_sqnr_db < minimum.scores)
    return {fmt::format("the channels that lie in 0..1 have an SQNR of {:.1f} dB, below {}",
                        channels.scores_sqnr_db, minimum.scores)};

  return {};
}

}  // namespace edgewise
