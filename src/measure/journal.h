#pragma once

#include <map>
#include <mutex>

#include "runner/key.h"

namespace edgewise {

using Bytes = std::vector<std::byte>;

// The finished parts of an unfinished job, so that a later try need not repeat them. It is a file in the
// cache folder, and disposable: what is damaged or cannot be written is simply done again. Any thread may use
// it.
class Journal {
 public:
  // `job` tells the job from others that may be under way.
  explicit Journal(std::string_view job);

  // Only among what earlier tries wrote. A part's key covers all that its result depends on.
  const Bytes* find(const runner::Key& part) const;
  void write(const runner::Key& part, std::span<const std::byte> result);
  // For when the job is done.
  void discard();

 private:
  Path path_;
  std::map<runner::Key, Bytes> earlier_;
  std::mutex mutex_;
  Descriptor file_;
};

}  // namespace edgewise
