#pragma once

#include <map>
#include <mutex>

#include "base/hash.h"

namespace edgewise {

// An append-only log of a job's finished parts, in the cache folder, so that they take no memory and an
// interrupted job can resume. The file is disposable: a damaged part is recomputed, and a part that cannot be
// written stays in memory. Thread-safe.
class Journal {
 public:
  // A journal in memory only.
  Journal() = default;
  // `job` identifies the job among others that may be running.
  explicit Journal(std::string_view job);

  // Whether an earlier run wrote the part. `part` hashes all that the part's result depends on.
  bool had(const Hash& part) const { return earlier_.contains(part); }
  void forget_earlier() { earlier_.clear(); }
  void write(const Hash& part, std::span<const std::byte> result);
  // The part must have been written, by this run or an earlier one.
  Result<Bytes> read(const Hash& part) const;
  // Removes the file, once the job is done.
  void discard();

 private:
  // A record's position in the file.
  struct Place {
    int64_t offset, bytes;
  };

  int64_t index_records(const FileBytes& file);
  void open_file();

  Path path_;
  Descriptor file_;
  std::map<Hash, Place> earlier_, written_;
  std::map<Hash, Bytes> unwritten_;
  mutable std::mutex mutex_;
};

}  // namespace edgewise
