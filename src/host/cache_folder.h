// The cache folder as a whole: its size, its limit, and emptying it. Only files that edgewise named are
// counted or removed, in case the folder is shared with others.
#pragma once

#include <vector>

#include "base/file.h"

namespace edgewise {

struct CacheContents {
  struct Kind {
    std::string_view folder, holds;
    int64_t files = 0, bytes = 0;
  };

  Path folder;
  int64_t limit = 0;
  std::vector<Kind> kinds;
  bool was_removed = false;
};

// $EDGEWISE_CACHE_LIMIT, or else 10 GB.
Result<int64_t> cache_limit();

Result<CacheContents> survey_cache();
// Returns what was removed. A running sweep recomputes what it then lacks.
Result<CacheContents> clear_cache();
// Evicts the least recently used steps and models, until the rest are within `limit` bytes.
void trim_cache(int64_t limit);

}  // namespace edgewise
