// Results with metrics that no built-in task has.
#pragma once

#include "workflow/results/notes.h"
#include "workflow/results/verdict.h"

namespace edgewise::testing {

inline MetricDefinition psnr() { return {.key = "psnr", .name = "PSNR", .unit = "dB"}; }
inline MetricDefinition wer() {
  return {.key = "wer", .name = "WER", .unit = "%", .higher_is_better = false, .min = 0};
}

// Against an evaluation with no `noise`, the change has an interval of about 7 times `noise` to each side.
inline Evaluation evaluation_with(const MetricDefinition& metric, double value, double noise = 0) {
  std::vector<double> left_out(10, value);
  for (size_t group = 0; group < left_out.size(); ++group) left_out[group] += group % 2 == 0 ? noise : -noise;
  return {.samples = 1000,
          .metrics = {Metric::of_jackknife(metric, value, left_out)},
          .scores_hash = fmt::format("{} {}", value, noise)};
}

// The rounds lie up to `spread` of the median to each side.
inline Speed speed_of(double ms, double spread = 0) {
  Speed speed{.latency = {ms, ms, ms, ms}, .starts = {{}}};
  for (int round = 0; round < 12; ++round)
    speed.rounds.push_back({.median_ms = ms * (1 + spread * (round % 3 - 1))});
  return speed;
}

// Every variant ran on the host.
inline void judge(ModelResults& model) {
  std::vector<std::optional<Evaluation>> on_host;
  for (VariantResult& row : model.variants) {
    row.loss_split.reset();
    on_host.push_back(row.evaluation);
  }
  judge_variants(model, on_host);
  write_notes(model);
}

// The variants are fp32, v1, v2 and so on, with these values. Each is faster than the last.
inline SweepResults made_up_sweep(const MetricDefinition& metric, const std::vector<double>& values,
                                  AccuracyBudget budget = {}) {
  SweepResults sweep{.is_complete = true};
  ModelResults& model = sweep.models.emplace_back(ModelResults{
      .name = "net", .protocol = EvaluationProtocol{.data = "data", .task = "made-up"}, .budget = budget});
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string recipe = i == 0 ? "fp32" : fmt::format("v{}", i);
    model.variants.push_back({.recipe = recipe,
                              .device = "local",
                              .backend = "cpu",
                              .variant_index = i,
                              .artifact = recipe + ".ewp",
                              .compiled = Compiled{.artifact = {.bytes = 1000}},
                              .evaluation = evaluation_with(metric, values[i]),
                              .speed = speed_of(12.0 / static_cast<double>(i + 1)),
                              .is_finished = true});
  }
  judge(model);
  return sweep;
}

}  // namespace edgewise::testing
