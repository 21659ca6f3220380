// Writes results.json. saved.cpp reads it.
#include <algorithm>

#include "base/text.h"

#include "report/json.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

std::string base64_of(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(bytes.size() - first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= static_cast<uint32_t>(bytes[first + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

// What `compare` needs to pair the headline figure with another sweep's.
Json pairing_json(const Metric& figure) {
  if (figure.outcomes.empty()) return {{"left_out", figure.left_out}};
  std::string marks;
  for (const Metric::Outcome outcome : figure.outcomes) marks += "-01"[static_cast<int>(outcome)];
  return {{"hits", marks}};
}

Json layer_error_json(const LayerError& layer) {
  return {{"name", layer.name}, {"op", layer.op}, {"sqnr_db", layer.sqnr_db}, {"first_jump", layer.is_jump}};
}

Json changed_sample_json(const ChangedSample& sample) {
  Json json{{"index", sample.index}, {"name", sample.name}, {"effect", sample.effect}};
  if (sample.boxes.empty()) {
    json.update({{"label", text_or_null(sample.label)}, {"before", sample.before}, {"after", sample.after}});
    return json;
  }
  json["boxes"] = json_list(sample.boxes, [](const ChangedSample::SeenBox& seen) {
    const auto tenths = [](double pixels) { return std::round(10 * pixels) / 10; };
    return Json{
        {"fate", seen.fate},
        {"name", seen.name},
        {"score", seen.score},
        {"box", {tenths(seen.box.x), tenths(seen.box.y), tenths(seen.box.width), tenths(seen.box.height)}}};
  });
  return json;
}

Sentences notes_on(const VariantResult& row) {
  Sentences notes;
  if (row.quantized) append(notes, row.quantized->notes);
  if (row.compiled) append(notes, row.compiled->facts.notes);
  append(notes, row.notes);
  return notes;
}

Sentences remarks_on(const VariantResult& row) {
  Sentences remarks = notes_on(row);
  if (const auto& built = row.compiled; built && built->facts.build_seconds)
    remarks.push_back(fmt::format("its artifact has {}, and took {} s to build",
                                  format_bytes(built->artifact.bytes),
                                  format_figure(*built->facts.build_seconds)));
  if (const auto& made = row.quantized) {
    if (made->coverage && made->coverage->weights.size() > 1)
      remarks.push_back(coverage_text(*made->coverage));
    if (made->search) append(remarks, search_remarks(*made->search));
  }
  if (row.validation && !row.validation->passed()) remarks.push_back(failure_text(*row.validation));
  if (row.verdict && !row.verdict->within_budget && row.verdict->unconfirmed)
    remarks.emplace_back("it is over the budget as measured, though its interval reaches it");

  for (const std::string& warning : row.evaluation ? row.evaluation->warnings : Sentences()) {
    // Settings that suit the float model are not to blame for a variant's low score.
    remarks.push_back(row.making == 0 ? warning : warning.substr(0, warning.find("; check --")));
  }
  if (row.speed) append(remarks, row.speed->warnings());
  if (row.is_timing_kept) remarks.emplace_back("the timing is kept from an earlier sweep");
  return remarks;
}

void add_files(Json& json, const VariantResult& row) {
  if (row.quantized)
    json.update({{"model", row.model.string()},
                 {"size_bytes", row.model_bytes()},
                 {"sha256", text_or_null(row.quantized->model.sha256)}});
  if (const auto& compiled = row.compiled)
    json.update({{"artifact", row.artifact.string()},
                 {"artifact_bytes", compiled->artifact.bytes},
                 {"artifact_sha256", text_or_null(compiled->artifact.sha256)}});
  if (row.compiled) {
    const auto path_of = [&](const auto& other) { return sidecar_path(row.artifact, other.first).string(); };
    json["other_files"] = json_list(row.compiled->sidecars, path_of);
    json.update(fitting_json(row.compiled->facts));
  }
  json["target"] = text_or_null(std::string(row.layout));
  mark_emulation(json, row.compiled ? row.compiled->facts.emulated_format : "");
  json["quantized"] = coverage_json(row.quantized ? row.quantized->coverage : std::nullopt);
  if (row.quantized && row.quantized->search) json["search"] = search_json(*row.quantized->search);
}

void add_budgets(Json& json, const VariantResult& row) {
  const auto limit = [](const auto& most) { return most ? Json(*most) : Json(); };
  json["limits"] = {{"latency_ms", limit(row.limits.latency_ms)},
                    {"memory_bytes", limit(row.limits.memory_bytes)},
                    {"size_bytes", limit(row.limits.size_bytes)}};
  json["within_budget"] = limit(row.within_budget());
  json["budgets_missed"] = row.budgets_missed();
  json["budgets_unconfirmed"] = row.budgets_unconfirmed();
  json["unconfirmed"] = !row.budgets_unconfirmed().empty();
  json["samples_needed"] = limit(row.samples_needed());
}

Json row_json(const ModelResults& model, const VariantResult& row) {
  constexpr size_t kMostKeys = 80;
  Json json = object_with_room(kMostKeys);
  json.update({{"model_name", model.name},
               {"recipe", row.recipe},
               {"device", row.device},
               {"backend", row.backend},
               {"status", row.status()}});
  if (row.failure) json.update(failure_json(*row.failure));
  if (row.target) json.update(target_json(*row.target));
  if (row.target)
    json.update({{"setup", setup_text(*row.target)}, {"like_host", row.target->is_like_host()}});
  add_files(json, row);
  json.update({{"notes", notes_on(row)}, {"remarks", remarks_on(row)}});
  add_budgets(json, row);
  if (row.validation) json["validation"] = validation_json(*row.validation);
  if (row.verdict) json["change"] = changes_json(row.changes);
  if (const auto& split = row.split)
    json["loss_split"] = {{"quantization", change_json(split->quantization)},
                          {"device", change_json(split->device)}};
  if (row.evaluation) json.update(evaluation_json(*row.evaluation));
  if (row.evaluation && !row.evaluation->card.figures.empty())
    json["pairing"] = pairing_json(row.evaluation->headline());
  if (row.changed)
    json["changed"] = {{"samples", row.changed->count},
                       {"shown", json_list(row.changed->shown, changed_sample_json)}};
  if (row.speed) json["timing_kept"] = row.is_timing_kept;
  if (row.speed) json.update(speed_json(*row.speed));
  json["layer_errors"] = json_list(row.layer_errors, layer_error_json);
  return json;
}

Json choice_json(const Recommendation& choice) {
  const VariantResult* best = choice.variant;
  if (!best) return nullptr;
  const auto tie_json = [&](const VariantResult* row) {
    return Json{{"recipe", row->recipe},
                {"backend", row->backend},
                {"speedup", estimate_json(row->speed->speedup_over(*best->speed))}};
  };
  return {{"recipe", best->recipe},
          {"device", best->device},
          {"backend", best->backend},
          {"artifact", best->artifact.string()},
          {"model", best->model.string()},
          {"confirmed", best->is_confirmed()},
          {"samples_needed", best->samples_needed() ? Json(*best->samples_needed()) : Json()},
          {"tied_with", json_list(choice.tied, tie_json)}};
}

// What stands in for a score, where there is none.
Sentences validation_remarks(const ModelResults& model) {
  const auto validated = std::ranges::find_if(
      model.variants, [](const VariantResult& row) { return row.validation.has_value(); });
  if (model.variants[0].needs_score || validated == model.variants.end()) return {};
  const Validation& validation = *validated->validation;
  const auto output_text = [](const OutputCheck& output) {
    const ChannelSummary& channels = output.channels;
    return fmt::format("'{}' ({}{})", output.port.name, counted(channels.channels, "channel"),
                       channels.is_centered ? "" : ", with too few values to judge each");
  };
  Sentences outputs;
  for (const OutputCheck& output : validation.outputs) outputs.push_back(output_text(output));
  return {model.method ? "The model has no task metric here. A classifier needs labels or --task "
                         "classification, and a detector --decoder"
                       : "Without --data, accuracy is not measured",
          fmt::format("Variants are judged by validation on {} of {}: the SQNR against the float model, with "
                      "each channel's mean removed, of {}",
                      counted(validation.samples, "sample"),
                      validation.is_on_noise ? "noise"
                      : model.method         ? model.method->data.string()
                                             : "the given inputs",
                      few_of(outputs))};
}

Json summary_json(const ModelResults& model) {
  const auto scored = std::ranges::find_if(model.variants, [](const VariantResult& row) {
    return row.evaluation && !row.evaluation->card.figures.empty();
  });
  const std::string figure = scored == model.variants.end() ? "" : scored->evaluation->headline().key;
  Sentences remarks = figure.empty() ? Sentences() : scoring_remarks(*model.method, *scored->evaluation);
  append(remarks, validation_remarks(model));
  append(remarks, calibration_remarks(model.calibration));

  Json best_on_each = Json::array();
  for (const std::span<const VariantResult> rows : model.by_device()) {
    if (const Recommendation best = model.recommended(rows); best.variant)
      best_on_each.push_back(choice_json(best));
  }
  Sentences findings = checkup_remarks(model.checkup, figure);
  if (figure == "agreement" && std::isnan(scored->evaluation->headline().value))
    findings.emplace_back(
        "The float model finds no confident box, so there is nothing to agree with; check --preprocess and "
        "--decoder");
  Json json{{"name", model.name}, {"model", model.model}, {"sha256", text_or_null(model.sha256)}};
  json.update(method_json(model.method.value_or(Method{})));
  if (!model.method) json["data"] = nullptr;
  json.update(checkup_json(model.checkup));
  json.update({{"data_hash", model.data_hash ? Json(model.data_hash->name()) : Json()},
               {"calibration", calibration_json(model.calibration)},
               {"figure", text_or_null(figure)},
               {"max_drop", model.max_drop_points},
               {"at_chance", model.is_baseline_at_chance},
               {"recommended", choice_json(model.recommended())},
               {"recommended_by_device", best_on_each},
               {"remarks", remarks},
               {"findings", findings}});
  return json;
}

Json model_with_thumbnails(const ModelResults& model) {
  Json json = summary_json(model);
  json["thumbnails"] = json_list(model.thumbnails, [](const auto& entry) {
    return Json{{"index", entry.first},
                {"width", entry.second.width},
                {"height", entry.second.height},
                {"jpeg", base64_of(entry.second.jpeg)}};
  });
  return json;
}

Json job_json(const Job& job) {
  Json json{{"stage", name_of(job.stage)},
            {"model_name", job.model},
            {"recipe", text_or_null(job.recipe)},
            {"device", text_or_null(job.device)},
            {"backend", text_or_null(job.backend)},
            {"status", name_of(job.status)},
            {"seconds", job.seconds},
            {"log", text_or_null(job.log)}};
  if (!job.nodes.empty()) json["nodes"] = job.nodes;
  if (job.failure) json["reason"] = job.failure->describe();
  return json;
}

}  // namespace

std::string as_json(const SweepResults& results) {
  constexpr size_t kMostKeys = 40;
  Json json = object_with_room(kMostKeys);
  json.update({{"project", text_or_null(results.project)},
               {"file", results.file.string()},
               {"started", results.started},
               {"complete", results.complete()},
               {"filtered", results.is_filtered},
               {"left_out", {{"models", results.left_out.models}, {"devices", results.left_out.devices}}},
               {"notes", results.notes}});
  if (results.models.size() == 1) json.update(summary_json(results.models[0]));
  json.update({{"links", links_json(results.devices)}, {"link_remarks", link_remarks(results.devices)}});
  json["models"] = json_list(results.models, model_with_thumbnails);
  Json& rows = json["results"] = Json::array();
  for (const ModelResults& model : results.models) {
    for (const VariantResult& row : model.variants) rows.push_back(row_json(model, row));
  }
  json["jobs"] = json_list(results.jobs, job_json);
  return json_document(std::move(json));
}

std::string as_json(const DryRun& run) {
  return json_document({{"notes", run.notes}, {"jobs", json_list(run.jobs, job_json)}});
}

}  // namespace edgewise
