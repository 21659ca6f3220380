#include "workflow/results/records.h"

namespace edgewise {

void fields(RecordVisitor& visit, Coverage& coverage) {
  visit("weights", coverage.quantized_weights);
  visit("macs", coverage.quantized_macs);
  visit("integer_macs", coverage.integer_macs);
  Named<double> by_type;
  for (const auto& [type, share] : coverage.weights) by_type.emplace_back(name_of(type), share);
  visit("weights_by_type", by_type);
  for (const auto& [name, share] : by_type) {
    if (QuantType type{}; visit.is_reading() && parse_name(name, type)) coverage.weights[type] = share;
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

void serialize(Serializer& visit, GroundTruth& ground_truth) {
  // A new member of GroundTruth fails the build here, until it is hashed too.
  auto& [kind, labels, images, names, category_ids, are_labels_names, is_order_assumed, is_yolo] =
      ground_truth;
  auto kind_number = static_cast<int>(kind);
  visit(kind_number, labels, images, names, category_ids, are_labels_names, is_order_assumed, is_yolo);
}

}  // namespace edgewise
