#include "report/text_parts.h"

#include "base/text.h"

namespace edgewise {

std::string each_after(std::string_view prefix, const std::vector<std::string>& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += say("{}: {}", prefix, remark);
  return text;
}

std::string in_a_sentence(std::span<const std::string> items, std::string_view last_word) {
  return items.size() < 2
             ? join(items)
             : fmt::format("{} {} {}", join(items.first(items.size() - 1)), last_word, items.back());
}

std::string few_of(std::span<const std::string> items) {
  constexpr size_t kMostNamed = 4;
  if (items.size() <= kMostNamed + 1) return in_a_sentence(items, "and");
  return fmt::format("{} and {} more", join(items.first(kMostNamed)), items.size() - kMostNamed);
}

std::string ratio_text(const Estimate& ratio) {
  return std::isfinite(ratio.high)
             ? fmt::format("{:.2f} [{:.2f}, {:.2f}]", ratio.value, ratio.low, ratio.high)
             : fmt::format("{:.2f}", ratio.value);
}

std::string setup_text(const Target& target) {
  const std::string cores = join(target.pinned_cores, [](int core) { return std::to_string(core); });
  const bool is_tool_emulated = target.is_emulated && !target.device->is_emulated();
  return fmt::format("{} ({}{}), {} back end, {}{}{}",
                     join(target.devices(), [](const auto& board) { return board->name(); }), target.cpu,
                     target.device->is_emulated() ? ", emulated" : "", target.backend->name,
                     target.tool.empty() ? std::string(name_of(target.isa))
                                         : target.tool + (is_tool_emulated ? " (emulated)" : ""),
                     target.threads > 0 ? ", " + counted(target.threads, "thread") : "",
                     cores.empty() ? "" : " pinned to core " + cores);
}

std::string subject_text(const Subject& subject) {
  return say("{} on {}", subject.model.filename().string(), setup_text(subject.target)) +
         each_after("Note", subject.artifact.notes) + paragraphs(link_remarks(subject.target.devices()));
}

Sentences link_remarks(std::span<const std::shared_ptr<Device>> devices) {
  Sentences remarks;
  for (const std::shared_ptr<Device>& board : devices) {
    if (!board->is_remote()) continue;
    const Traffic& traffic = board->traffic();
    const int64_t sent = traffic.runner_bytes + traffic.model_bytes + traffic.sample_bytes;
    remarks.push_back(fmt::format(
        "Sent {} to {}{}{}", sent == 0 ? "nothing" : format_bytes(sent), board->name(),
        traffic.reconnects == 0 ? "" : ", with " + counted(traffic.reconnects, "reconnection"),
        traffic.memory_bytes == 0 ? ""
                                  : fmt::format(". Its store had no room for {}, which went to its memory",
                                                format_bytes(traffic.memory_bytes))));
  }
  return remarks;
}

Sentences sample_remarks(std::string_view verb, int64_t used, const Path& source,
                         const std::vector<SkippedSample>& skipped) {
  constexpr size_t kMostNamed = 10;
  Sentences remarks = {fmt::format("{} {} of {}", verb, counted(used, "sample"), source.string())};
  for (size_t i = 0; i < std::min(skipped.size(), kMostNamed); ++i)
    remarks.push_back("Skipped " + skipped[i].error.message());
  if (skipped.size() > kMostNamed)
    remarks.push_back(fmt::format("Skipped {} more, which --json names", skipped.size() - kMostNamed));
  return remarks;
}

Sentences calibration_remarks(const std::optional<CalibrationSummary>& calibration) {
  if (!calibration) return {};
  Sentences remarks =
      sample_remarks("Calibrated on", calibration->samples, calibration->source, calibration->skipped);
  if (calibration->overlap == 0) remarks.emplace_back("No calibration sample was scored");
  if (calibration->overlap > 0)
    remarks.push_back(fmt::format(
        "Calibration was not kept apart: its samples overlap {} of those scored, which may flatter "
        "calibrated variants. Give other samples with --calib.",
        *calibration->overlap));
  return remarks;
}

}  // namespace edgewise
