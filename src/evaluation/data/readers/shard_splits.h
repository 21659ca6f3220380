// Which of a folder's Arrow or Parquet files to read.
#pragma once

#include <vector>

#include "base/file.h"

namespace edgewise {

bool is_shard_name(const Path& path);

// None for a folder of samples, whose metadata they would be.
std::vector<Path> shards_in(const Path& folder);

// It refuses where the names leave a choice. The folder must have shards.
Result<std::vector<Path>> shards_of_one_split(const Path& folder, bool prefers_training);

}  // namespace edgewise
