// The cache of packed weights and tuning results for one plan, build and CPU. It is disposable: a file that
// is not exactly what this build wrote for this key is ignored and replaced.
#pragma once

#include <optional>
#include <vector>

#include "base/file.h"
#include "base/tensor.h"

namespace edgewise {

// Tuning results and compiled programs from a device, each under a hash of all that it depends on. Unlike a
// cache file, this holds no weights, and suits every program with this version of the runtime.
using Tuning = std::vector<std::pair<uint64_t, Tensor>>;

struct CacheLocation {
  Path folder;  // empty for the user's own cache folder
  int64_t max_bytes = int64_t{2} << 30;
  Tuning shipped;  // embedded in an application; applies even if the folder is not used
};

}  // namespace edgewise

namespace edgewise::runtime {

struct CacheContents {
  std::vector<int64_t> choices;  // one for each step; none if the plan was not tuned
  std::vector<Tensor> entries;   // of a WeightStore
};

// Copies bytes into a cache entry.
Tensor entry_of(std::span<const std::byte> bytes);

Result<Path> folder_of(const CacheLocation& place);
// Whether `name` is exactly the name of a cache file.
bool is_cache_file(const std::string& name);
// The file may not exist.
Result<Path> cache_file_path(const CacheLocation& place, uint64_t key);

// The entries are views of the mapped file.
std::optional<CacheContents> read_cache_file(const CacheLocation& place, uint64_t key);

// Writes atomically, and evicts the least recently used files to keep the folder within its limits.
Result<void> write_cache_file(const CacheLocation& place, uint64_t key, const CacheContents& contents);

// Removes every cache file, and then the folder if it is empty. Returns the files' sizes.
std::vector<int64_t> remove_cache_files(const CacheLocation& place);

}  // namespace edgewise::runtime
