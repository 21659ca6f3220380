#include "workflow/steps/step.h"

#include <fmt/format.h>
#include <ctime>

#include "base/text.h"
#include "host/file_names.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

std::vector<std::string> words_of(const StepSummary& summary) {
  std::vector<std::string> words = {summary.model, summary.recipe, summary.device, summary.backend,
                                    std::string(name_of(summary.kind))};
  std::erase(words, "");
  return words;
}

}  // namespace

std::string time_in_utc() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char text[32] = "";
  std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts));
  return text;
}

bool is_step_log(const Path& file) {
  const Result<FileBytes> log = FileBytes::open(file);
  if (!log.ok() || file.extension() != ".log") return false;
  const std::string_view rest = log->text().substr(std::min(time_in_utc().size(), log->text().size()));
  return rest.starts_with(" step: ") || rest.starts_with(" skipped, ") || rest.starts_with(" failed: ") ||
         rest.starts_with(" not needed");
}

StepSummary Step::summary() const {
  const std::lock_guard lock(list_.mutex_);
  return summary_;
}

bool Step::is_dry_run() const { return list_.policy_.is_dry_run; }

StepCache& Step::cache() const { return list_.cache_; }

Progress Step::progress() { return list_.progress_of({this}, label_); }

void Step::log(std::string_view text) {
  const std::lock_guard lock(list_.mutex_);
  append(text);
  write_log();
}

Bytes Step::read_cached(const CacheKey& key) const {
  return summary().is_pending() && !list_.policy_.ignores_cache ? cache().read(key.key()).value_or(Bytes())
                                                                : Bytes();
}

bool Step::begin(const CacheKey& key) {
  const std::lock_guard lock(list_.mutex_);
  if (!summary_.should_run() || is_dry_run()) return false;
  key_ = key.key();
  running_.emplace();
  for (const std::string& line : key.lines()) append(line);
  append("key: " + key_.name());
  write_log();
  return true;
}

std::string Step::succeed() {
  const std::lock_guard lock(list_.mutex_);
  summary_.status = StepStatus::kDone;
  summary_.seconds = std::exchange(running_, {})->seconds();
  append(fmt::format("done in {:.2f} s", summary_.seconds));
  write_log();
  return log_;
}

void Step::fail(const Error& error) {
  const std::lock_guard lock(list_.mutex_);
  if (summary_.failure) return;
  summary_.status = StepStatus::kFailed;
  summary_.failure = error;
  if (running_) summary_.seconds = std::exchange(running_, {})->seconds();
  append(error.log());
  append("failed: " + error.describe());
  write_log();
  skip_dependents();
}

void Step::mark_cached(std::string_view reason, const std::string& earlier_log) {
  const std::lock_guard lock(list_.mutex_);
  if (!summary_.is_pending()) return;
  summary_.status = summary_.nodes.empty() ? StepStatus::kCached : StepStatus::kDone;
  log_.insert(0, earlier_log);
  if (summary_.nodes.empty()) append(reason);
  write_log();
}

void Step::record_node_time(const std::string& node, double seconds) {
  const std::lock_guard lock(list_.mutex_);
  summary_.nodes.insert(node);
  if (!running_) summary_.seconds += seconds;
  append(fmt::format("node {} worked on it for {:.2f} s", node, seconds));
}

void Step::skip_dependents() {
  for (Step* next : dependents_) {
    if (!next->summary_.should_run()) continue;
    next->summary_.status = StepStatus::kSkipped;
    next->summary_.failure = summary_.failure;
    next->append(fmt::format("skipped, since {} did not succeed", name_of(summary_.kind)));
    next->write_log();
    next->skip_dependents();
  }
}

void Step::append(std::string_view text) {
  for (const std::string_view line : split_lines(text)) {
    if (line.empty()) continue;
    log_ += fmt::format("{} {}\n", time_in_utc(), printable(line));
    if (!is_dry_run()) list_.observer_.log(fmt::format("[{}] {}", fmt::join(words_of(summary_), " "), line));
  }
}

// A log that cannot be written is no reason to lose a result.
void Step::write_log() const {
  const std::span<const std::byte> bytes = bytes_of(log_);
  if (list_.writes_logs_ && !bytes.empty())
    (void)write_file(summary_.log, {&bytes, 1}, Durability::kDisposable);
}

Step& StepList::add(StepSummary summary, std::initializer_list<Step*> needs, std::string label) {
  summary.is_filtered_out = !policy_.wants(summary.kind);
  std::vector<std::string> words = words_of(summary);
  for (std::string& word : words) word = name_for_file(word);
  summary.log = policy_.log_folder / fmt::format("{}.log", fmt::join(words, "."));

  const std::lock_guard lock(mutex_);
  Step& step = steps_.emplace_back(*this, std::move(summary), std::move(label));
  for (Step* need : needs) {
    if (!need || need->summary_.is_optional || need->summary_.is_filtered_out) continue;
    need->dependents_.push_back(&step);
    if (need->summary_.failure) need->skip_dependents();
  }
  return step;
}

std::vector<StepSummary> StepList::summaries() const {
  const std::lock_guard lock(mutex_);
  std::vector<StepSummary> summaries;
  for (const Step& step : steps_) {
    if (step.summary_.is_filtered_out && !step.summary_.has_result()) continue;
    summaries.push_back(step.summary_);
    if (step.log_.empty() || !writes_logs_) summaries.back().log.clear();
  }
  return summaries;
}

Result<void> StepList::first_failure() const {
  for (const StepSummary& summary : summaries()) {
    if (summary.failure) return *summary.failure;
  }
  return {};
}

std::vector<Path> StepList::log_files() const {
  const std::lock_guard lock(mutex_);
  std::vector<Path> files;
  for (const Step& step : steps_) files.push_back(step.summary_.log);
  return files;
}

void StepList::start_writing_logs() {
  const std::lock_guard lock(mutex_);
  writes_logs_ = true;
  for (const Step& step : steps_) step.write_log();
}

void StepList::log_on(std::string_view device, std::string_view line) {
  const std::lock_guard lock(mutex_);
  for (Step& step : steps_) {
    if (!step.running_ || step.summary_.device != device) continue;
    step.append(line);
    step.write_log();
  }
}

Progress StepList::progress_of(std::vector<Step*> steps, std::string label) {
  if (!label.empty()) label += ": ";
  return [this, steps = std::move(steps), label](std::string_view activity, int64_t done, int64_t total) {
    for (Step* step : steps) {
      const std::lock_guard lock(mutex_);
      if (step->activity_ == activity) continue;
      step->append(step->activity_ = activity);
      step->write_log();
    }
    observer_.progress(label + std::string(activity), done, total);
  };
}

}  // namespace edgewise
