#include <algorithm>

#include "base/text.h"
#include "report/text.h"
#include "report/text_parts.h"
#include "targets/devices/remote_shell.h"

namespace edgewise {
namespace {

constexpr int64_t kLongestClassName = 30;

std::string class_label(int64_t id, const std::string& name) {
  return name.empty() ? std::to_string(id)
                      : fmt::format("{} {}", id, shortened(split(name, ',')[0], kLongestClassName));
}

std::string figures_text(const Scores& scores) {
  std::vector<Table::Column> columns = {{"metric", kLeft}, {"value"}, {"95% interval"}};
  if (scores.against) columns.insert(columns.end(), {{"change [95%]"}, {"", kLeft}});
  Table table(columns);
  for (const Metric& figure : scores.evaluation.card.figures) {
    const std::optional<Estimate> estimate = figure.estimate();
    std::vector<std::string> cells = {
        title_of(figure.key), percent(figure.value),
        estimate ? percent(estimate->low) + " to " + percent(estimate->high) : ""};
    for (const Change& change : scores.against ? scores.against->changes : std::vector<Change>()) {
      if (change.key == figure.key)
        cells.insert(cells.end(), {points(change.estimate),
                                   change.estimate.is_resolved() ? "" : "the sample cannot resolve it"});
    }
    table.add(std::move(cells));
  }
  return table.text();
}

std::string classes_text(const MetricSet& card) {
  std::vector<Table::Column> columns = {{"class", kLeft}, {"count"}};
  for (const auto& value : card.classes[0].values) columns.push_back({title_of(value.first)});
  Table table(columns);
  for (const ClassMetrics& figures : card.classes) {
    std::vector<std::string> cells = {class_label(figures.id, figures.name), std::to_string(figures.support)};
    for (const auto& value : figures.values) cells.push_back(percent(value.second));
    table.add(std::move(cells));
  }
  return table.text();
}

// A pair that occurs once is no pattern.
std::string confusions_text(const MetricSet& card, size_t most) {
  if (card.confusions.empty() || card.confusions[0].samples < 2) return "";
  Table table({{"label", kLeft}, {"taken for", kLeft}, {"samples"}});
  for (const Confusion& pair : std::span(card.confusions).first(std::min(most, card.confusions.size()))) {
    if (pair.samples >= 2)
      table.add({class_label(pair.label, pair.label_name), class_label(pair.answer, pair.answer_name),
                 std::to_string(pair.samples)});
  }
  return "\n" + table.text();
}

std::string scores_text(const Scores& scores) {
  constexpr size_t kUsualPairs = 5;
  const MetricSet& card = scores.evaluation.card;
  std::string text = paragraphs(scoring_remarks(scores.method, scores.evaluation)) +
                     each_after("Warning", scores.evaluation.warnings);
  if (card.figures.empty()) return text;
  if (scores.against) text += say("Against {} on this machine", scores.against->model.string());
  text += "\n" + figures_text(scores) + confusions_text(card, scores.shows_classes ? SIZE_MAX : kUsualPairs);
  if (scores.shows_classes && !card.classes.empty()) text += "\n" + classes_text(card);
  const std::string checkup = paragraphs(checkup_remarks(scores.checkup, card.figures[0].key));
  return text + (checkup.empty() ? "" : "\n") + checkup;
}

// On one line, to be pasted.
Sentences flag_remarks(std::string_view kind, const std::optional<std::vector<std::string>>& flags) {
  if (!flags) return {};
  if (flags->empty()) return {fmt::format("Leave out the {} flags", kind)};
  std::string line = " ";
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("-_.,=").find(c) != std::string_view::npos;
  };
  for (const std::string& word : *flags)
    line += " " + (std::ranges::all_of(word, is_plain) ? word : shell_word(word));
  return {fmt::format("Replace the {} flags with:", kind), line};
}

}  // namespace

std::string title_of(std::string_view key) {
  constexpr std::pair<std::string_view, std::string_view> kTitles[] = {
      {"top1", "top-1"}, {"top5", "top-5"}, {"ovr_ap", "AP, one against rest"},
      {"f1", "F1"},      {"ap", "AP"},      {"ar", "AR"}};
  std::string title(key);
  for (const auto& [start, words] : kTitles) {
    if (key.starts_with(start)) title.replace(0, start.size(), words);
  }
  if (const size_t gap = title.find('_'); gap != std::string::npos) title.replace(gap, 1, ", ");
  return title;
}

std::string percent(double fraction) {
  return std::isnan(fraction) ? "-" : fmt::format("{:.2f}%", 100 * fraction);
}

std::string points(const Estimate& change) {
  return fmt::format("{:+.2f} [{:+.2f}, {:+.2f}]", 100 * change.value, 100 * change.low, 100 * change.high);
}

Sentences scoring_remarks(const Method& method, const Evaluation& evaluation) {
  Sentences remarks = sample_remarks("Scored", evaluation.samples, method.data, evaluation.skipped);
  if (method.seed)
    remarks.push_back(fmt::format("They were drawn from {} with seed {}", method.available, *method.seed));
  if (evaluation.resumed > 0)
    remarks.push_back(
        fmt::format("{} of those scores are from an earlier run that did not finish", evaluation.resumed));
  if (!evaluation.card.figures.empty() && evaluation.headline().key == "agreement")
    remarks.emplace_back("They have no labels, so the figure is the agreement with the float model");
  const ClassMapping& mapping = evaluation.mapping;
  if (!mapping.class_ids.empty() && mapping != ClassMapping{0, {}, "rank"})
    remarks.push_back(fmt::format("Categories were matched by {}", fmt::join(mapping.flags(), " ")));
  return remarks;
}

Sentences checkup_remarks(const Checkup& checkup, std::string_view key) {
  Sentences remarks;
  if (checkup.falls_short)
    remarks.push_back(
        fmt::format("The {} is below the expected {}", title_of(key), percent(*checkup.expected)));
  if (!checkup.diagnosis) return remarks;
  const Diagnosis& diagnosis = *checkup.diagnosis;
  if (!diagnosis.remedy) {
    remarks.push_back(
        fmt::format("Diagnosis: none of {} usual settings of the preprocessing and the classes does clearly "
                    "better on {}. "
                    "Check that the model was trained for this data.",
                    diagnosis.settings_tried, counted(diagnosis.samples, "sample")));
    return remarks;
  }
  const Remedy& remedy = *diagnosis.remedy;
  remarks.push_back(fmt::format("Diagnosis: mending {} raises {} from {} to {} on {}",
                                in_a_sentence(remedy.causes, "and"), title_of(key), percent(remedy.before),
                                percent(remedy.after), counted(diagnosis.samples, "sample")));
  append(remarks, flag_remarks("preprocessing", remedy.preprocess_flags));
  append(remarks, flag_remarks("class", remedy.class_flags));
  return remarks;
}

std::string as_text(const EvalResults& results) {
  const Method& method = results.scores.method;
  std::string text = subject_text(results.subject);
  if (method.preprocess) text += say("Preprocessing: {}", method.preprocess->describe());
  if (method.decoder) text += say("Decoder {}", method.decoder->describe());
  if (!results.saved_detections.empty()) text += say("Wrote {}", results.saved_detections.string());
  return text + scores_text(results.scores);
}

std::string as_text(const DetectionResults& results) {
  return say("{}", results.detections.string()) + scores_text(results.scores);
}

}  // namespace edgewise
