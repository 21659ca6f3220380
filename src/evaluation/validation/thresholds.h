#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"
#include "evaluation/metrics/channel_errors.h"
#include "evaluation/metrics/similarity.h"
#include "targets/backends/backend.h"

namespace edgewise {

// The coarsest numbers in a model. Finest first.
enum class Precision { kFloat32, kFloat16, kInteger };

inline std::span<const std::string_view> names_of(Precision /*unused*/) {
  static constexpr std::string_view kNames[] = {"fp32", "fp16", "integer"};
  return kNames;
}

Precision precision_of(const Graph& graph);
Precision precision_of(const Plan& plan);
// What its back end does to float32.
inline Precision precision_of(const ArtifactInfo& artifact) {
  return artifact.is_fp16 ? Precision::kFloat16 : Precision::kFloat32;
}

// The least of each SQNR of a ChannelSummary, in dB.
struct ChannelThresholds {
  double all, scores, each;
};

// `validate`, `quantize` and `sweep` all judge by these. Each member but the last is the flag of that name.
struct Thresholds {
  std::optional<double> min_cosine, min_sqnr, max_scale_error, max_error;
  bool has_default_sqnr = false;

  // These, with the usual ones for what they leave open.
  Thresholds completed_for(Precision precision) const;

  // The rest need completed ones.
  ChannelThresholds for_channels(ChannelSummary::Kind kind) const;
  // How far the closest SQNR of the channels lies above its threshold, in dB.
  double margin_of(const ChannelSummary& channels) const;
  // In words. An output passes where there are none.
  std::vector<std::string> missed_by(const Similarity& output, const ChannelSummary& channels) const;
};

}  // namespace edgewise
