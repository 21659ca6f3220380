// The file that keeps what a load settled for one plan, build and CPU. It is disposable: a file that is not
// exactly what this build wrote for this key is ignored, and replaced.
#pragma once

#include <optional>
#include <vector>

#include "base/file.h"
#include "base/tensor.h"

namespace edgewise {

// What timing and compiling found on a device, each entry under a hash of all that it depends on. Unlike a
// cache's file, it holds no weights, and suits every program that has this version of the runtime.
using Tuning = std::vector<std::pair<uint64_t, Tensor>>;

struct CachePlace {
  Path folder;  // empty for the user's own cache folder
  int64_t most_bytes = int64_t{2} << 30;
  Tuning shipped;  // with an application. It counts even where the folder is not used
};

}  // namespace edgewise

namespace edgewise::runtime {

struct Settled {
  std::vector<int64_t> choices;  // one for each step; none if the plan was not tuned
  std::vector<Tensor> entries;   // of a WeightStore
};

// A copy, in the form that entries have.
Tensor entry_of(std::span<const std::byte> bytes);

Result<Path> folder_of(const CachePlace& place);
// Whether this is such a file's name, and nothing more.
bool is_cache_file(const std::string& name);
// It may not exist.
Result<Path> cache_file_path(const CachePlace& place, uint64_t key);

// The entries are views of the mapped file.
std::optional<Settled> read_cache_file(const CachePlace& place, uint64_t key);

// The file appears whole or not at all. Those used longest ago go, to keep the folder within its limits.
Result<void> write_cache_file(const CachePlace& place, uint64_t key, const Settled& settled);

// Removes all such files, and then the folder if it is empty. Returns their sizes.
std::vector<int64_t> remove_cache_files(const CachePlace& place);

}  // namespace edgewise::runtime
