// Which of a folder's Arrow or Parquet files to read.
#pragma once

#include <vector>

#include "base/file.h"

namespace edgewise {

bool is_shard_name(const Path& path);

// Empty for a folder of images or tensors, where such files only hold metadata.
std::vector<Path> shards_in(const Path& folder);

// Fails if the names leave the split ambiguous. The folder must have shards.
Result<std::vector<Path>> shards_of_one_split(const Path& folder, bool prefers_training);

}  // namespace edgewise
