#include "workflow/sweep/jobs/job_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "base/text.h"
#include "host/text_file.h"

namespace edgewise {
namespace {

std::vector<std::string> words_of(const Job& job) {
  std::vector<std::string> words = {job.model, job.recipe, job.device, job.backend,
                                    std::string(name_of(job.stage))};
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

bool is_job_log(const Path& file) {
  const Result<FileBytes> log = FileBytes::open(file);
  if (!log.ok() || file.extension() != ".log") return false;
  const std::string_view rest = log->text().substr(std::min(time_in_utc().size(), log->text().size()));
  return rest.starts_with(" step: ") || rest.starts_with(" skipped, ") || rest.starts_with(" failed: ") ||
         rest.starts_with(" not needed");
}

std::string name_for_file(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string name(text.substr(0, kLongest));
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && c != '-' && c != '.'; }, '_');
  if (name.starts_with('.') || name.starts_with('-')) name[0] = '_';
  return name == text ? name : fmt::format("{}-{:06x}", name, Hash::of(bytes_of(text)).low >> 40);
}

Job& JobList::add(Job job, std::initializer_list<const Job*> needs) {
  job.is_left_out = !request_.wants(job.stage);
  std::vector<std::string> words = words_of(job);
  for (std::string& word : words) word = name_for_file(word);
  job.log = request_.folder / "logs" / fmt::format("{}.log", fmt::join(words, "."));
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.emplace_back(Entry{std::move(job)});
  by_address_[&entry.job] = &entry;
  for (const Job* need : needs) {
    if (!need || need->is_advisory || need->is_left_out) continue;
    entry_of(*need).needed_by.push_back(&entry);
    if (need->failure) skip_after(entry_of(*need));
  }
  return entry.job;
}

std::vector<Job> JobList::snapshot() const {
  const std::lock_guard lock(mutex_);
  std::vector<Job> jobs;
  for (const Entry& entry : entries_) {
    if (entry.job.is_left_out && !entry.job.has_result()) continue;
    jobs.push_back(entry.job);
    if (entry.log.empty() || !writes_logs_) jobs.back().log.clear();
  }
  return jobs;
}

std::vector<Path> JobList::log_files() const {
  const std::lock_guard lock(mutex_);
  std::vector<Path> files;
  for (const Entry& entry : entries_) files.push_back(entry.job.log);
  return files;
}

Job JobList::state_of(const Job& job) const {
  const std::lock_guard lock(mutex_);
  return job;
}

void JobList::start_writing_logs() {
  const std::lock_guard lock(mutex_);
  writes_logs_ = true;
  for (const Entry& entry : entries_) write_log(entry);
}

bool JobList::begin(Job& job, const CacheKey& cache_key) {
  const std::lock_guard lock(mutex_);
  if (!job.is_due() || request_.is_dry) return false;
  Entry& entry = entry_of(job);
  entry.key = cache_key.key();
  entry.running.emplace();
  for (const std::string& line : cache_key.lines()) append(entry, line);
  append(entry, "key: " + entry.key.name());
  write_log(entry);
  return true;
}

std::pair<Hash, std::string> JobList::succeed(Job& job) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entry_of(job);
  job.status = JobStatus::kDone;
  job.seconds = std::exchange(entry.running, {}).value_or(Stopwatch()).seconds();
  append(entry, fmt::format("done in {:.2f} s", job.seconds));
  write_log(entry);
  return {entry.key, entry.log};
}

void JobList::pass(Job& job, const std::string& earlier_log, std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (!job.is_pending()) return;
  Entry& entry = entry_of(job);
  job.status = job.nodes.empty() ? JobStatus::kCached : JobStatus::kDone;
  entry.log.insert(0, earlier_log);
  if (job.nodes.empty()) append(entry, reason);
  write_log(entry);
}

void JobList::credit(Job& job, const std::string& node, double seconds) {
  const std::lock_guard lock(mutex_);
  job.nodes.insert(node);
  if (!entry_of(job).running) job.seconds += seconds;
  append(entry_of(job), fmt::format("node {} worked on it for {:.2f} s", node, seconds));
}

void JobList::fail(Job& job, const Error& error) {
  const std::lock_guard lock(mutex_);
  if (job.failure) return;
  Entry& entry = entry_of(job);
  job.status = JobStatus::kFailed;
  job.failure = error;
  if (entry.running) job.seconds = std::exchange(entry.running, {})->seconds();
  append_lines(entry, error.log());
  append(entry, "failed: " + error.describe());
  write_log(entry);
  skip_after(entry);
}

void JobList::skip_after(const Entry& failed) {
  for (Entry* next : failed.needed_by) {
    if (!next->job.is_due()) continue;
    next->job.status = JobStatus::kSkipped;
    next->job.failure = failed.job.failure;
    append(*next, fmt::format("skipped, for want of {}", name_of(failed.job.stage)));
    write_log(*next);
    skip_after(*next);
  }
}

void JobList::log(const Job& job, std::string_view text) {
  const std::lock_guard lock(mutex_);
  append_lines(entry_of(job), text);
  write_log(entry_of(job));
}

void JobList::log_on(std::string_view device, std::string_view line) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (!entry.running || entry.job.device != device) continue;
    append(entry, line);
    write_log(entry);
  }
}

Progress JobList::progress_of(std::vector<const Job*> jobs, std::string subject) {
  return [this, jobs = std::move(jobs), subject = std::move(subject)](std::string_view activity, int64_t done,
                                                                      int64_t total) {
    {
      const std::lock_guard lock(mutex_);
      for (const Job* job : jobs) {
        Entry& entry = entry_of(*job);
        if (entry.activity == activity) continue;
        append(entry, entry.activity = activity);
        write_log(entry);
      }
    }
    request_.progress(fmt::format("{}: {}", subject, activity), done, total);
  };
}

void JobList::append(Entry& entry, std::string_view line) {
  entry.log += fmt::format("{} {}\n", time_in_utc(), printable(line));
  if (!request_.is_dry) request_.log(fmt::format("[{}] {}", fmt::join(words_of(entry.job), " "), line));
}

void JobList::append_lines(Entry& entry, std::string_view text) {
  for (const std::string_view line : split_lines(text)) {
    if (!line.empty()) append(entry, line);
  }
}

// A log that cannot be written is no reason to lose a result.
void JobList::write_log(const Entry& entry) const {
  const std::span<const std::byte> bytes = bytes_of(entry.log);
  if (writes_logs_ && !bytes.empty()) (void)write_file(entry.job.log, {&bytes, 1}, Durability::kDisposable);
}

}  // namespace edgewise
