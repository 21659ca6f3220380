#include "workflow/results/records.h"

namespace edgewise {

static void serialize(Serializer& visit, CachedFile& file) { visit(file.key, file.bytes, file.sha256); }

void CalibrationSummary::fields(RecordVisitor& visit) {
  visit("data", source);
  visit("samples", samples);
  skipped_fields(visit, skipped);
  visit("overlap", overlap, kOmitIfEmpty);
}

void RankedLayer::fields(RecordVisitor& visit) {
  visit("name", name);
  visit.derived("sqnr_db", -10 * std::log10(std::max(noise, 1e-30)));
  visit("cost", cost);
  visit("macs", mac_share);
  visit("raised", is_float);
  visit.cached(index, noise);
}

void Search::fields(RecordVisitor& visit) {
  visit("figure", metric.key);
  visit("max_drop", max_drop);
  visit("searched", searched);
  visit("held_out", held_out);
  visit("calibrated", calibrated);
  visit("confirmations", confirmations);
  visit.flatten(verdict);
  visit("layers", layers);
  visit.cached(metric);
}

void Quantized::fields(RecordVisitor& visit) {
  visit.shown_as("size_bytes", model.bytes, bytes());
  visit("sha256", model.sha256, kNullIfEmpty);
  visit("quantized", coverage);
  visit("search", search, kOmitIfEmpty);
  visit.cached(model.key, weights, equalized, notes);
}

void Compiled::fields(RecordVisitor& visit) {
  visit.cached(artifact.key, facts, sidecars);
  visit("artifact_bytes", artifact.bytes);
  visit("artifact_sha256", artifact.sha256, kNullIfEmpty);
  visit("emulated_format", facts.emulated_format, kNullIfEmpty);
  compiler_fields(visit, facts);
}

void LayerError::fields(RecordVisitor& visit) {
  visit("name", name);
  visit("op", op);
  visit("sqnr_db", sqnr_db);
  visit("first_jump", is_jump);
}

void LeftOut::fields(RecordVisitor& visit) {
  visit("models", models);
  visit("devices", devices);
}

void fields(RecordVisitor& visit, Coverage& coverage) {
  visit("weights", coverage.quantized_weights);
  visit("macs", coverage.quantized_macs);
  visit("integer_macs", coverage.integer_macs);
  Named<double> by_type;
  for (const auto& [type, share] : coverage.weights) by_type.emplace_back(name_of(type), share);
  visit("weights_by_type", by_type);
  for (const auto& [name, share] : by_type) {
    if (Numbers type{}; visit.is_reading() && parse_name(name, type)) coverage.weights[type] = share;
  }
}

void compiler_fields(RecordVisitor& visit, ArtifactInfo& artifact) {
  visit("build_seconds", artifact.build_seconds, kOmitIfEmpty);
  double macs = 0;
  for (const auto& processor : artifact.macs_by_processor) macs += static_cast<double>(processor.second);
  Named<double> shares;
  for (const auto& [processor, own] : artifact.macs_by_processor)
    shares.emplace_back(processor, macs > 0 ? own / macs : NAN);
  visit.derived("mac_share", shares, kOmitIfEmpty);
  if (!visit.writes_json() || artifact.placement.empty()) return;
  visit.objects("placement", artifact.placement, [&](runner::PlacedNode& node) {
    visit("name", node.name);
    visit("op", node.op);
    visit("provider", node.provider);
  });
}

void failure_fields(RecordVisitor& visit, std::optional<Error>& failure) {
  std::string reason = failure ? failure->describe() : "", log = failure ? failure->log() : "";
  bool is_unsupported = failure && failure->kind() == ErrorKind::kUnsupported;
  visit("reason", reason, kOmitIfEmpty);
  if (reason.empty()) return;
  visit("unsupported", is_unsupported);
  visit("tool_log", log, kOmitIfEmpty);
  if (visit.is_reading())
    failure = Error(is_unsupported ? ErrorKind::kUnsupported : ErrorKind::kDevice, reason).with_log(log);
}

static void serialize(Serializer& visit, Object& object) {
  visit(object.box.x, object.box.y, object.box.width, object.box.height, object.area, object.category,
        object.is_crowd);
}

static void serialize(Serializer& visit, AnnotatedImage& image) {
  bool has_text_id = std::holds_alternative<std::string>(image.id);
  visit(has_text_id);
  std::visit(visit, image.id);
  visit(image.width, image.height, image.objects);
}

void serialize(Serializer& visit, GroundTruth& truth) {
  // A new member of GroundTruth fails the build here, until it is hashed too.
  auto& [kind, labels, images, names, category_ids, are_labels_names, is_order_assumed, is_yolo] = truth;
  auto kind_number = static_cast<int>(kind);
  visit(kind_number, labels, images, names, category_ids, are_labels_names, is_order_assumed, is_yolo);
}

}  // namespace edgewise
