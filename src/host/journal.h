#pragma once

#include <map>
#include <mutex>

#include "base/hash.h"

namespace edgewise {

// The finished parts of a job. They are kept in a file in the cache folder, so that they take no memory and a
// later try need not repeat them. The file is disposable: what is damaged is done again, and what cannot be
// written stays in memory. Any thread may use it.
class Journal {
 public:
  // One that has no file.
  Journal() = default;
  // `job` tells the job from others that may be under way.
  explicit Journal(std::string_view job);

  // Whether an earlier try wrote the part. Its key covers all that its result depends on.
  bool had(const Hash& part) const { return earlier_.contains(part); }
  void forget_earlier() { earlier_.clear(); }
  void write(const Hash& part, std::span<const std::byte> result);
  // Of a part that is there.
  Result<Bytes> read(const Hash& part) const;
  // For when the job is done.
  void discard();

 private:
  // Of a whole record in the file.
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
