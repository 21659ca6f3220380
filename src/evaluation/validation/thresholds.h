#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"
#include "evaluation/metrics/channel_errors.h"
#include "evaluation/metrics/similarity.h"
#include "targets/backends/backend.h"

namespace edgewise {

// The lowest precision in a model, from high to low.
enum class Precision { kFloat32, kFloat16, kInteger };

inline std::span<const std::string_view> names_of(Precision /*unused*/) {
  static constexpr std::string_view kNames[] = {"fp32", "fp16", "integer"};
  return kNames;
}

Precision precision_of(const Graph& graph);
Precision precision_of(const Plan& plan);
// The precision at which the artifact's back end runs float32.
inline Precision precision_of(const ArtifactInfo& artifact) {
  return artifact.is_fp16 ? Precision::kFloat16 : Precision::kFloat32;
}

// The minimum for each SQNR of a ChannelSummary, in dB.
struct ChannelThresholds {
  double all, scores, each;
};

// `validate`, `quantize` and `sweep` all judge by these. Each member but the last is the flag of that name.
struct Thresholds {
  std::optional<double> min_cosine, min_sqnr, max_scale_error, max_error;
  bool has_default_sqnr = false;

  // Fills in the thresholds that were not given. The functions below need that.
  Thresholds with_defaults(Precision precision) const;

  ChannelThresholds for_channels(ChannelSummary::Kind kind) const;
  // How far the closest SQNR of the channels lies above its threshold, in dB.
  double margin_of(const ChannelSummary& channels) const;
  // The thresholds that an output misses, in words. It passes where there are none.
  std::vector<std::string> missed_by(const Similarity& output, const ChannelSummary& channels) const;

  void fields(RecordVisitor& visit) {
    visit("min_cosine", min_cosine);
    visit("min_sqnr_db", min_sqnr);
    visit("max_scale_error", max_scale_error);
    visit("max_error", max_error);
  }
};

}  // namespace edgewise
