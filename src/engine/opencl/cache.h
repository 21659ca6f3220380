// Compiled programs and tuning results, in one disposable file for each device and driver. The cache serves
// every model, and any build with the same kernel sources, so it can be shipped with an application.
#pragma once

#include <map>

#include "engine/opencl/options.h"
#include "engine/runtime/cache_file.h"

namespace edgewise::opencl {

class Cache {
 public:
  // Without a `place`, the cache holds only the shipped entries and saves nothing.
  Cache(const DeviceInfo& device, std::optional<CacheLocation> place, const Tuning& shipped = {});

  // An entry's key is a text that names all that the entry depends on.
  std::optional<std::span<const std::byte>> find(std::string_view key);
  void put(std::string_view key, std::span<const std::byte> value);

  // The entries that have been found or put.
  Tuning used() const { return {used_.begin(), used_.end()}; }
  bool is_empty() const { return loaded_.empty() && added_.empty(); }
  bool has_new_entries() const { return !added_.empty(); }
  // Merges the new entries into the file's current contents.
  Result<void> save() const;

  // The cache's file, which may not exist.
  static Result<Path> path(const DeviceInfo& device, const CacheLocation& place);

 private:
  using Entries = std::map<uint64_t, Tensor>;
  Entries read() const;
  uint64_t hash_of(std::string_view key) const;

  std::optional<CacheLocation> place_;
  uint64_t device_key_;
  Entries loaded_, added_, used_;
};

}  // namespace edgewise::opencl
