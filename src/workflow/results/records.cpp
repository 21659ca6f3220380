// Each function takes its type apart whole, so that a new member fails the build until it is carried too.
#include "workflow/results/records.h"

namespace edgewise {

#define EW_CARRY(Type, ...)                        \
  void serialize(Serializer& visit, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                   \
    visit(__VA_ARGS__);                            \
  }

void serialize(Serializer& visit, Metric::Outcome& outcome) { visit(reinterpret_cast<uint8_t&>(outcome)); }
void serialize(Serializer& visit, GroundTruth::Kind& kind) { visit(reinterpret_cast<int&>(kind)); }

void serialize(Serializer& visit, ImageId& id) {
  bool is_text = std::holds_alternative<std::string>(id);
  visit(is_text);
  if (visit.is_reading() && is_text) id = std::string();
  std::visit(visit, id);
}

static void carry_skipped(Serializer& visit, std::vector<SkippedSample>& skipped) {
  std::vector<std::pair<int64_t, std::pair<std::string, std::string>>> plain;
  plain.reserve(skipped.size());
  for (const SkippedSample& s : skipped) plain.push_back({s.index, {s.error.message(), s.error.remedy()}});
  visit(plain);
  skipped.clear();
  for (const auto& [index, texts] : plain)
    skipped.push_back({index, invalid("{}", texts.first).hint("{}", texts.second)});
}

void serialize(Serializer& visit, std::map<Numbers, double>& shares) {
  std::vector<std::pair<Numbers, double>> plain(shares.begin(), shares.end());
  if (visit.is_reading()) plain.clear();
  visit(plain);
  shares = {plain.begin(), plain.end()};
}

EW_CARRY(Coverage, weights, quantized_weights, quantized_macs, integer_macs)
EW_CARRY(Estimate, value, low, high)
EW_CARRY(Verdict, change, within_budget, unconfirmed, samples_needed)
EW_CARRY(RankedLayer, index, name, noise, cost, mac_share, is_float)
EW_CARRY(Search, layers, key, max_drop_points, searched, held_out, confirmations, verdict, calibrated)

EW_CARRY(ChannelSummary, kind, channels, is_centered, sqnr_db, scores_sqnr_db, worst_channel, worst_sqnr_db)
EW_CARRY(OutputCheck, port, similarity, channels, min_channel_sqnr, margin_db, misses, is_of_emulated_fp16)
EW_CARRY(Validation, samples, is_on_noise, outputs, distinct_inferences)

EW_CARRY(Box, x, y, width, height)
EW_CARRY(Object, box, area, category, is_crowd)
EW_CARRY(AnnotatedImage, id, width, height, objects)
EW_CARRY(GroundTruth, kind, labels, images, names, category_ids, are_labels_names, is_order_assumed, is_yolo)

EW_CARRY(Metric, key, value, outcomes, left_out)
EW_CARRY(ClassMetrics, id, name, support, values)
EW_CARRY(Confusion, label, answer, samples, label_name, answer_name)
EW_CARRY(MetricSet, figures, classes, confusions)
EW_CARRY(ClassMapping, label_offset, class_order, class_ids)
EW_CARRY(MappedLabels, labels, names)
EW_CARRY(Detection, image, category, box, score)
EW_CARRY(DetectorOutput, detections, image_ids, category_ids)

void serialize(Serializer& visit, Evaluation& whole) {
  auto& [samples, skipped, card, mapping, is_near_chance, warnings, answers, labels, boxes, scores_hash,
         resumed] = whole;
  visit(samples, card, mapping, is_near_chance, warnings, answers, labels, boxes, scores_hash, resumed);
  carry_skipped(visit, skipped);
}

void serialize(Serializer& visit, ChunkPredictions& whole) {
  auto& [digest, skipped] = whole;
  visit(digest);
  carry_skipped(visit, skipped);
}

EW_CARRY(Latency, min, median, p90, p99)
EW_CARRY(Cost, ms, macs)
EW_CARRY(LayerCost, name, op, kernel, is_chained, cost)
EW_CARRY(OperatorCost, op, layers, kernels, cost)
EW_CARRY(Profile, layers, operators, total)
EW_CARRY(Start, load_ms, first_run_ms, load, backend)
EW_CARRY(RoundCost, start, runs, median_ms, after)
EW_CARRY(Speed, latency, runs, runs_per_second, peak_rss_bytes, starts, before, rounds, profile,
         baseline_rounds)

#undef EW_CARRY

}  // namespace edgewise
