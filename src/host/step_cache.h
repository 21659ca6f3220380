// What sweeps have made, under the hashes of what it was made from.
//
// Any number of processes may share it without a lock. A file appears whole or not at all, is never changed,
// and is checked whenever it is read; one that is missing or damaged is made again.
#pragma once

#include <atomic>

#include "base/hash.h"
#include "base/progress.h"
#include "base/serializer.h"

namespace edgewise {

// All that a result depends on, for its key and for its log. The program's version and build are always among
// it.
class CacheKey {
 public:
  explicit CacheKey(std::string_view kind);

  template <class... Args>
  CacheKey& add(std::string_view name, fmt::format_string<Args...> format, Args&&... args) {
    const std::string value = fmt::vformat(format, fmt::make_format_args(args...));
    lines_.push_back(fmt::format("{}: {}", name, value));
    return *this;
  }
  CacheKey& add(std::string_view name, const Hash& key) { return add(name, "{}", key.name()); }

  const std::vector<std::string>& lines() const { return lines_; }
  Hash key() const;

 private:
  std::vector<std::string> lines_;
};

// Any thread may use it.
class StepCache {
 public:
  // `notice` hears, once, why something could not be kept.
  StepCache(int64_t limit, Notice notice);

  std::optional<Bytes> read(const Hash& step) const;
  // Empty if the cache lacks it.
  template <class Record>
  std::optional<Record> read_record(const Hash& step) const {
    Result<Record> record = Serializer::decode<Record>(read(step).value_or(Bytes()));
    return record.ok() ? std::optional(record.take()) : std::nullopt;
  }
  void write(const Hash& step, std::span<const std::byte> record);

  // Large results are files under the hashes of their contents, which several steps may share.
  std::optional<FileBytes> read_file(const Hash& contents) const;
  Hash write_file(std::span<const std::byte> contents);

  // Brings the cache within its limit. Writing does so too, now and then.
  void trim();

 private:
  void keep(const Path& path, std::span<const std::span<const std::byte>> parts);

  Path folder_;  // empty where there is none
  int64_t limit_;
  Notice notice_;
  std::atomic<int64_t> bytes_since_trim_ = 0;
  std::atomic<bool> has_complained_ = false;
};

}  // namespace edgewise
