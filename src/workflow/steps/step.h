// A step is one unit of work, such as quantizing one variant. Its result is cached under a key of all that it
// depends on.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "base/serializer.h"
#include "base/stopwatch.h"
#include "host/step_cache.h"
#include "workflow/results/step_summary.h"

namespace edgewise {

// How work tells its caller what is happening.
struct Observer {
  Progress progress = ignore_progress;
  Notice notice = ignore_notice;
  Notice log = ignore_notice;  // hears each line of each step's log
};

struct StepPolicy {
  bool is_dry_run = false;     // look results up in the cache, but run and write nothing
  bool ignores_cache = false;  // take nothing from the cache
  std::set<StepKind> kinds;    // to run, with their dependencies. Empty for all
  Path log_folder;

  bool wants(StepKind kind) const {
    return kinds.empty() || kinds.contains(kind) || kind <= std::min(*kinds.rbegin(), StepKind::kSend);
  }
};

class StepList;

class Step {
 public:
  Step(StepList& list, StepSummary summary, std::string label)
      : list_(list), summary_(std::move(summary)), label_(std::move(label)) {}

  StepSummary summary() const;
  bool should_run() const { return summary().should_run(); }
  bool is_dry_run() const;
  StepCache& cache() const;
  Progress progress();
  void log(std::string_view text);

  // The cached result, if there is one and `is_usable` accepts it.
  template <class Record>
  std::optional<Record> load_cached(const CacheKey& key,
                                    const std::function<bool(const Record&)>& is_usable = {}) {
    const auto cached = Serializer::decode<std::pair<std::string, Record>>(read_cached(key));
    if (!cached.ok() || (is_usable && !is_usable(cached->second))) return std::nullopt;
    mark_cached("taken from the cache", cached->first);
    return cached->second;
  }

  // Runs the work and caches its result. Empty if the work fails, or if the step is not to run now.
  template <class Record>
  std::optional<Record> run(const CacheKey& key, const std::function<Result<Record>()>& work) {
    if (!begin(key)) return std::nullopt;
    try {
      return finish(work());
    } catch (const std::bad_alloc&) {
      return finish<Record>(device_failure("this machine ran out of memory"));
    }
  }

  template <class Record>
  std::optional<Record> load_or_run(const CacheKey& key, const std::function<Result<Record>()>& work) {
    std::optional<Record> cached = load_cached<Record>(key);
    return cached ? std::move(cached) : run(key, work);
  }

  // run() in two parts, for steps that share their work. finish() must follow if begin() is true.
  bool begin(const CacheKey& key);
  template <class Record>
  std::optional<Record> finish(Result<Record> result) {
    if (!result.ok()) {
      fail(result.error());
      return std::nullopt;
    }
    cache().write(key_, Serializer::encode(std::pair(succeed(), *result)));
    return result.take();
  }

  // The steps that need this one are skipped.
  void fail(const Error& error);
  void mark_cached(std::string_view reason, const std::string& earlier_log = "");
  // A cluster's node has left some or all of the result in the cache.
  void record_node_time(const std::string& node, double seconds);

 private:
  friend class StepList;

  Bytes read_cached(const CacheKey& key) const;
  std::string succeed();  // returns the log
  // The list's mutex must be held for skip_dependents(), append() and write_log().
  void skip_dependents();
  void append(std::string_view text);
  void write_log() const;

  StepList& list_;
  StepSummary summary_;
  std::string label_;  // goes before its activities in the progress bar
  std::vector<Step*> dependents_;
  std::string log_, activity_;
  Hash key_;
  std::optional<Stopwatch> running_;
};

// Several threads may use the list at once, each with steps of its own.
class StepList {
 public:
  StepList(StepPolicy policy, int64_t cache_limit, const Observer& observer)
      : policy_(std::move(policy)), observer_(observer), cache_(cache_limit, observer.notice) {}

  const StepPolicy& policy() const { return policy_; }
  const Observer& observer() const { return observer_; }
  StepCache& cache() { return cache_; }

  // The step keeps its address. `needs` may hold nulls.
  Step& add(StepSummary summary, std::initializer_list<Step*> needs = {}, std::string label = "");
  std::vector<StepSummary> summaries() const;
  Result<void> first_failure() const;

  // Logs are held back until the output folder is known to be safe to write to.
  std::vector<Path> log_files() const;
  void start_writing_logs();
  // Logs the line to each step that is running on the device.
  void log_on(std::string_view device, std::string_view line);
  // Reports to the observer, and logs each new activity to the steps.
  Progress progress_of(std::vector<Step*> steps, std::string label);

 private:
  friend class Step;

  StepPolicy policy_;
  Observer observer_;
  StepCache cache_;
  std::deque<Step> steps_;
  bool writes_logs_ = false;
  mutable std::mutex mutex_;
};

// Recognizes a step's log by its extension and its first line.
bool is_step_log(const Path& file);

// The current time, in ISO 8601.
std::string time_in_utc();

}  // namespace edgewise
