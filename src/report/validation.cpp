#include <algorithm>

#include "report/layout.h"
#include "report/text.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

// The table's own columns come first.
Table similarity_table(std::vector<Table::Heading> first) {
  first.insert(first.end(), {{"cosine"}, {"SQNR dB"}, {"scale"}, {"largest error"}, {"", kLeft}});
  return {std::move(first)};
}

std::vector<Cell> similarity_row(std::vector<Cell> first, const Similarity& similarity, const char* note) {
  first.insert(first.end(), {fmt::format("{:.6f}", similarity.cosine()), format_sqnr(similarity.sqnr_db()),
                             fmt::format("{:.4f}", similarity.scale()),
                             fmt::format("{:.3g}", similarity.largest_error()), note});
  return first;
}

std::string inputs_text(const ValidationResults::Inputs& inputs) {
  if (inputs.random_inputs)
    return say("Ran {}, with seed {}", counted(inputs.samples, "random input"), inputs.random_inputs->seed);
  if (!inputs.data.empty())
    return paragraphs(sample_notes("Ran", inputs.samples, inputs.data, inputs.skipped));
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

std::string as_text(const ValidationResults& results) {
  const Thresholds& limits = results.thresholds;
  Table table = similarity_table({{"output", kLeft}});
  std::string channels, failed_checks;
  for (const OutputCheck& output : results.validation.outputs) {
    table.add(similarity_row({output.port.name}, output.similarity,
                             output.failed_checks.empty() ? "pass" : "FAIL"));
    channels += channels_text(output);
    failed_checks += each_after(fmt::format("Output '{}' fails", output.port.name), output.failed_checks);
  }
  return run_text(results.run) + say("Against {}", results.reference.description) +
         inputs_text(results.inputs) +
         say("Thresholds ({}): a cosine of {}, an SQNR of {} dB, a scale within {:g}%{}",
             name_of(results.precision), *limits.min_cosine, *limits.min_sqnr, 100 * *limits.max_scale_error,
             limits.max_error ? fmt::format(", an error of {}", *limits.max_error) : "") +
         "\n" + (results.trace ? layers_text(*results.trace) : "") + table.text() + "\n" + channels +
         failed_checks + (results.trace ? jump_text(*results.trace) : "") +
         say("{}", results.validation.passed() ? "Passed" : "Failed");
}

}  // namespace edgewise
