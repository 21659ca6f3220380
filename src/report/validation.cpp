#include <algorithm>

#include "base/text.h"
#include "report/json.h"
#include "report/json_parts.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace edgewise {
namespace {

double finite_db(double sqnr) { return std::clamp(sqnr, -kExactDb, kExactDb); }

Json with_similarity(Json json, const Similarity& similarity) {
  json.update({{"cosine", similarity.cosine()},
               {"sqnr_db", finite_db(similarity.sqnr_db())},
               {"scale", similarity.scale()},
               {"max_error", similarity.largest_error()},
               {"not_finite", similarity.not_finite()}});
  return json;
}

Json inputs_json(const ValidationResults::Inputs& inputs) {
  Json json{{"kind", inputs.noise ? "noise" : inputs.data.empty() ? "files" : "data"}};
  json.update(samples_json(inputs.samples, inputs.skipped));
  if (inputs.noise) {
    json.update(
        {{"seed", inputs.noise->seed}, {"range", inputs.noise->range ? Json(*inputs.noise->range) : Json()}});
  } else if (inputs.data.empty()) {
    json["files"] = json_list(inputs.files, [](const Path& file) { return file.string(); });
  } else {
    json.update({{"data", inputs.data.string()}, {"preprocess", preprocess_json(inputs.preprocess)}});
  }
  return json;
}

Json checked_output_json(const OutputCheck& output) {
  Json json = with_similarity(port_json(output.port), output.similarity);
  const ChannelSummary& channels = output.channels;
  json["channels"] = {{"kind", name_of(channels.kind)},
                      {"count", channels.channels},
                      {"centered", channels.is_centered},
                      {"sqnr_db", finite_db(channels.sqnr_db)},
                      {"scores_sqnr_db", finite_db(channels.scores_sqnr_db)},
                      {"worst", channels.worst_channel},
                      {"worst_sqnr_db", finite_db(channels.worst_sqnr_db)},
                      {"min_sqnr_db", output.min_channel_sqnr}};
  json.update({{"emulated_fp16", output.is_of_emulated_fp16},
               {"passed", output.misses.empty()},
               {"misses", output.misses}});
  return json;
}

Json checked_layer_json(const LayerCheck& layer) {
  return with_similarity({{"name", layer.name},
                          {"op", layer.op},
                          {"counterpart", layer.counterpart},
                          {"drop_db", layer.drop_db}},
                         layer.similarity);
}

Table similarity_table(std::vector<Table::Column> first) {
  first.insert(first.end(), {{"cosine"}, {"SQNR dB"}, {"scale"}, {"largest error"}, {"", kLeft}});
  return Table(std::move(first));
}

std::vector<std::string> similarity_row(std::vector<std::string> first, const Similarity& similarity,
                                        const char* remark) {
  const double sqnr = similarity.sqnr_db();
  first.insert(
      first.end(),
      {fmt::format("{:.6f}", similarity.cosine()), sqnr > kExactDb ? "exact" : fmt::format("{:.1f}", sqnr),
       fmt::format("{:.4f}", similarity.scale()), fmt::format("{:.3g}", similarity.largest_error()), remark});
  return first;
}

std::string inputs_text(const ValidationResults::Inputs& inputs) {
  if (inputs.noise)
    return say("Ran {} of noise, with seed {}", counted(inputs.samples, "sample"), inputs.noise->seed);
  if (!inputs.data.empty())
    return paragraphs(sample_remarks("Ran", inputs.samples, inputs.data, inputs.skipped));
  return say("Ran {}", join(inputs.files, [](const Path& file) { return file.string(); }));
}

std::string channels_text(const OutputCheck& output) {
  const ChannelSummary& channels = output.channels;
  if (!(channels.sqnr_db < kExactDb)) return "";
  if (!channels.is_centered)
    return say("Output '{}' has too few values to be judged by channel", output.port.name);
  return say("Output '{}', with the means of its {} removed: {:.1f} dB{}", output.port.name,
             counted(channels.channels, "channel"), channels.sqnr_db,
             channels.worst_sqnr_db < kExactDb ? fmt::format(", and {:.1f} dB in the worst, which needs {}",
                                                             channels.worst_sqnr_db, output.min_channel_sqnr)
                                               : "");
}

std::string layers_text(const LayerTrace& trace) {
  Table table = similarity_table({{"layer", kLeft}, {"operator", kLeft}});
  for (size_t i = 0; i < trace.layers.size(); ++i)
    table.add(similarity_row({trace.layers[i].name, trace.layers[i].op}, trace.layers[i].similarity,
                             trace.first_jump == i ? "<- jump" : ""));
  return table.text() +
         (trace.steps_without_counterpart == 0 ? ""
                                               : say("Left out: {} with no counterpart in the reference",
                                                     counted(trace.steps_without_counterpart, "step"))) +
         "\n";
}

std::string jump_text(const LayerTrace& trace) {
  if (trace.layers.empty()) return say("No layer could be compared");
  if (!trace.first_jump) return say("The error jumps at no one layer");
  const LayerCheck& layer = trace.layers[*trace.first_jump];
  if (layer.similarity.not_finite() > 0 || layer.similarity.compared() == 0)
    return say("The error first jumps at layer '{}' ({}), with NaN or infinite values", layer.name, layer.op);
  return say("The error first jumps at layer '{}' ({}), where the SQNR falls to {:.1f} dB", layer.name,
             layer.op, layer.similarity.sqnr_db());
}

}  // namespace

Json validation_json(const Validation& validation) {
  return {{"samples", validation.samples},
          {"on_noise", validation.is_on_noise},
          {"passed", validation.passed()},
          {"outputs", json_list(validation.outputs, checked_output_json)}};
}

std::string failure_text(const Validation& validation) {
  for (const OutputCheck& output : validation.outputs) {
    if (output.misses.empty()) continue;
    return fmt::format("on {}{}, output '{}' is far from the float model's: {}",
                       counted(validation.samples, "sample"), validation.is_on_noise ? " of noise" : "",
                       output.port.name, output.misses[0]);
  }
  return "";
}

std::string as_json(const ValidationResults& results) {
  const Thresholds& thresholds = results.thresholds;
  Json json = subject_json(results.subject);
  json.update(
      {{"passed", results.validation.passed()},
       {"reference", {{"kind", results.reference.kind}, {"description", results.reference.description}}},
       {"inputs", inputs_json(results.inputs)},
       {"precision", name_of(results.precision)},
       {"thresholds",
        {{"min_cosine", number_or_null(thresholds.min_cosine)},
         {"min_sqnr_db", number_or_null(thresholds.min_sqnr)},
         {"max_scale_error", number_or_null(thresholds.max_scale_error)},
         {"max_error", number_or_null(thresholds.max_error)}}},
       {"outputs", json_list(results.validation.outputs, checked_output_json)}});
  if (const auto& trace = results.trace) {
    json["first_jump"] = trace->first_jump ? checked_layer_json(trace->layers[*trace->first_jump]) : Json();
    json["steps_without_counterpart"] = trace->steps_without_counterpart;
    json["layers"] = json_list(trace->layers, checked_layer_json);
  }
  return json_document(std::move(json));
}

std::string as_text(const ValidationResults& results) {
  const Thresholds& limits = results.thresholds;
  Table table = similarity_table({{"output", kLeft}});
  std::string channels, misses;
  for (const OutputCheck& output : results.validation.outputs) {
    table.add(similarity_row({output.port.name}, output.similarity, output.misses.empty() ? "pass" : "FAIL"));
    channels += channels_text(output);
    misses += each_after(fmt::format("Output '{}' fails", output.port.name), output.misses);
  }
  return subject_text(results.subject) + say("Against {}", results.reference.description) +
         inputs_text(results.inputs) +
         say("Thresholds ({}): a cosine of {}, an SQNR of {} dB, a scale within {:g}%{}",
             name_of(results.precision), *limits.min_cosine, *limits.min_sqnr, 100 * *limits.max_scale_error,
             limits.max_error ? fmt::format(", an error of {}", *limits.max_error) : "") +
         "\n" + (results.trace ? layers_text(*results.trace) : "") + table.text() + "\n" + channels + misses +
         (results.trace ? jump_text(*results.trace) : "") +
         say("{}", results.validation.passed() ? "Passed" : "Failed");
}

}  // namespace edgewise
