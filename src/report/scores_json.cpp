#include "report/json.h"
#include "report/json_parts.h"

namespace edgewise {
namespace {

Json decoder_json(const std::optional<Decoder>& decoder) {
  if (!decoder) return nullptr;
  Json json{{"name", decoder->options.name},
            {"score_threshold", decoder->selection.score_threshold},
            {"nms_iou", decoder->selection.nms_iou},
            {"max_detections", decoder->selection.max_detections}};
  if (!decoder->options.box_format.empty()) json["box_format"] = decoder->options.box_format;
  if (decoder->options.box_fractions) json["box_fractions"] = true;
  return json;
}

Json metrics_json(const MetricSet& card) {
  Json json = Json::object();
  for (const Metric& figure : card.figures) json[std::string(figure.key)] = figure.value;
  return json;
}

Json class_json(const ClassMetrics& figures) {
  Json json{{"id", figures.id}, {"name", text_or_null(figures.name)}, {"support", figures.support}};
  for (const auto& [key, value] : figures.values) json[std::string(key)] = value;
  return json;
}

Json confusion_json(const Confusion& pair) {
  return {{"label", pair.label},
          {"label_name", text_or_null(pair.label_name)},
          {"answer", pair.answer},
          {"answer_name", text_or_null(pair.answer_name)},
          {"samples", pair.samples}};
}

Json remedy_json(const std::optional<Remedy>& remedy) {
  if (!remedy) return nullptr;
  const auto flags = [](const auto& words) { return words ? Json(*words) : Json(); };
  return {{"causes", remedy->causes},
          {"preprocess_flags", flags(remedy->preprocess_flags)},
          {"class_flags", flags(remedy->class_flags)},
          {"before", remedy->before},
          {"after", remedy->after}};
}

}  // namespace

Json method_json(const Method& method) {
  return {{"data", method.data.string()},
          {"task", name_of(method.task)},
          {"available", method.available},
          {"seed", method.seed ? Json(*method.seed) : Json()},
          {"preprocess", preprocess_json(method.preprocess)},
          {"decoder", decoder_json(method.decoder)}};
}

Json evaluation_json(const Evaluation& evaluation) {
  const ClassMapping& mapping = evaluation.mapping;
  Json json = samples_json(evaluation.samples, evaluation.skipped);
  json["metrics"] = metrics_json(evaluation.card);
  json["intervals"] = Json::object();
  for (const Metric& figure : evaluation.card.figures) {
    if (const std::optional<Estimate> estimate = figure.estimate())
      json["intervals"][std::string(figure.key)] = {{"low", estimate->low}, {"high", estimate->high}};
  }
  json["warnings"] = evaluation.warnings;
  json["scores_hash"] = evaluation.scores_hash.name();
  json["resumed"] = evaluation.resumed;
  json["class_mapping"] = {{"label_offset", mapping.label_offset.value_or(0)},
                           {"class_order", mapping.class_order},
                           {"class_ids", text_or_null(mapping.class_ids)}};
  json["confusions"] = json_list(evaluation.card.confusions, confusion_json);
  json["classes"] = json_list(evaluation.card.classes, class_json);
  return json;
}

Json change_json(const Estimate& change) {
  return {{"value", change.value},
          {"low", change.low},
          {"high", change.high},
          {"resolved", change.is_resolved()}};
}

Json changes_json(const std::vector<Change>& changes) {
  Json json = Json::object();
  for (const Change& change : changes) json[std::string(change.key)] = change_json(change.estimate);
  return json;
}

Json checkup_json(const Checkup& checkup) {
  Json json{{"expected", number_or_null(checkup.expected)},
            {"falls_short", checkup.falls_short},
            {"diagnosis", nullptr}};
  if (const auto& diagnosis = checkup.diagnosis)
    json["diagnosis"] = {{"samples", diagnosis->samples},
                         {"settings_tried", diagnosis->settings_tried},
                         {"remedy", remedy_json(diagnosis->remedy)}};
  return json;
}

Json scores_json(const Scores& scores) {
  Json json = method_json(scores.method);
  json.update(checkup_json(scores.checkup));
  if (const auto& against = scores.against) {
    json["against"] = {{"model", against->model.string()},
                       {"metrics", metrics_json(against->evaluation.card)}};
    json["change"] = changes_json(against->changes);
  }
  json.update(evaluation_json(scores.evaluation));
  return json;
}

std::string as_json(const DetectionResults& results) {
  Json json{{"detections", results.detections.string()}};
  json.update(scores_json(results.scores));
  json.erase("scores_hash");
  return json_document(std::move(json));
}

// There may be millions, so no tree of them is built. Each number reads back as exactly what was scored.
std::string as_coco_results(const DetectorOutput& output) {
  std::vector<std::string> image_ids;
  image_ids.reserve(output.image_ids.size());
  for (const ImageId& id : output.image_ids)
    image_ids.push_back(std::visit(
        [](const auto& value) { return Json(value).dump(-1, ' ', false, Json::error_handler_t::replace); },
        id));
  std::string text = "[";
  for (const Detection& found : output.detections) {
    text += fmt::format(R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
                        text.size() > 1 ? ",\n" : "\n", image_ids[found.image],
                        output.category_ids[found.category], found.box.x, found.box.y, found.box.width,
                        found.box.height, found.score);
  }
  return text + "\n]\n";
}

}  // namespace edgewise
