// Every job of a sweep, with what it needs, its log, and its result in the cache.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <new>

#include "base/serializer.h"
#include "base/stopwatch.h"
#include "host/step_cache.h"
#include "workflow/sweep/request.h"

namespace edgewise {

// Several threads may use it at once, each with jobs of its own.
class JobList {
 public:
  JobList(const SweepRequest& request, StepCache& cache) : request_(request), cache_(cache) {}

  // It keeps its address. `needs` may hold nulls, for stages that are left out.
  Job& add(Job job, std::initializer_list<const Job*> needs);
  std::vector<Job> snapshot() const;
  std::vector<Path> log_files() const;  // of every job
  Job state_of(const Job& job) const;
  // Logs are held back until the sweep is known to be able to start.
  void start_writing_logs();

  // The job's result from the cache, where it is there and `is_usable` agrees.
  template <class Record>
  std::optional<Record> recall(Job& job, const CacheKey& cache_key,
                               const std::function<bool(const Record&)>& is_usable = {}) {
    const std::optional<Bytes> bytes =
        job.is_pending() && !request_.is_fresh ? cache_.read(cache_key.key()) : std::nullopt;
    if (!bytes) return std::nullopt;
    Result<std::pair<std::string, Record>> kept = Serializer::decode<std::pair<std::string, Record>>(*bytes);
    if (!kept.ok() || (is_usable && !is_usable(kept->second))) return std::nullopt;
    pass(job, kept->first, "taken from the cache");
    return std::move(kept->second);
  }

  // Whether the job is to be done now: it is pending, and this is no dry run. If so, finish() must follow.
  bool begin(Job& job, const CacheKey& cache_key);
  template <class Record>
  std::optional<Record> finish(Job& job, Result<Record> result) {
    if (!result.ok()) {
      fail(job, result.error());
      return std::nullopt;
    }
    const auto [key, log] = succeed(job);
    cache_.write(key, Serializer::encode(std::pair(log, *result)));
    return result.take();
  }

  template <class Record>
  std::optional<Record> perform(Job& job, const CacheKey& cache_key,
                                const std::function<Result<Record>()>& work) {
    if (!begin(job, cache_key)) return std::nullopt;
    try {
      return finish(job, work());
    } catch (const std::bad_alloc&) {
      return finish<Record>(job, device_failure("this machine ran out of memory"));
    }
  }

  template <class Record>
  std::optional<Record> recall_or_perform(Job& job, const CacheKey& cache_key,
                                          const std::function<Result<Record>()>& work) {
    std::optional<Record> kept = recall<Record>(job, cache_key);
    return kept ? std::move(kept) : perform(job, cache_key, work);
  }

  // For a job that only serves others, when they all have their results.
  void spare(Job& job) { pass(job, "", "not needed, since the jobs that it serves are cached"); }
  // A cluster's node has left some or all of its result in the cache.
  void credit(Job& job, const std::string& node, double seconds);
  // Those that need it are skipped.
  void fail(Job& job, const Error& error);

  void log(const Job& job, std::string_view text);
  // To the log of each job that is under way on the device.
  void log_on(std::string_view device, std::string_view line);
  // It logs each new activity, and passes all on to the sweep's own, after `subject`.
  Progress progress_of(std::vector<const Job*> jobs, std::string subject);

 private:
  struct Entry {
    Job job;
    std::vector<Entry*> needed_by;
    std::string log, activity;
    Hash key;
    std::optional<Stopwatch> running;
  };

  Entry& entry_of(const Job& job) const { return *by_address_.at(&job); }
  std::pair<Hash, std::string> succeed(Job& job);
  void pass(Job& job, const std::string& earlier_log, std::string_view reason);
  void skip_after(const Entry& failed);
  void append(Entry& entry, std::string_view line);
  void append_lines(Entry& entry, std::string_view text);
  void write_log(const Entry& entry) const;

  const SweepRequest& request_;
  StepCache& cache_;
  std::deque<Entry> entries_;
  std::map<const Job*, Entry*> by_address_;
  bool writes_logs_ = false;
  mutable std::mutex mutex_;
};

// By its name and its first line.
bool is_job_log(const Path& file);

// As in ISO 8601.
std::string time_in_utc();

// Text that can be a part of a file's name. Different texts stay different.
std::string name_for_file(std::string_view text);

}  // namespace edgewise
