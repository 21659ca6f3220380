// Compiled programs and the winners of tuning, in one disposable file for each device and driver. It serves
// every model, and any build that has the same kernels, so it can be shipped with an application.
#pragma once

#include <map>

#include "engine/opencl/options.h"
#include "engine/runtime/cache_file.h"

namespace edgewise::opencl {

class Cache {
 public:
  // Without a place it has only what was shipped, and keeps nothing.
  Cache(const DeviceInfo& device, std::optional<CachePlace> place, const Tuning& shipped = {});

  // An entry is found by a text that holds all that it depends on.
  std::optional<std::span<const std::byte>> find(std::string_view question);
  void put(std::string_view question, std::span<const std::byte> answer);

  // All that has been found or put.
  Tuning used() const { return {used_.begin(), used_.end()}; }
  bool is_empty() const { return earlier_.empty() && news_.empty(); }
  bool has_news() const { return !news_.empty(); }
  // Adds the news to the file, as it is by now.
  Result<void> save() const;

  // Its file, which may not exist.
  static Result<Path> path(const DeviceInfo& device, const CachePlace& place);

 private:
  using Entries = std::map<uint64_t, Tensor>;
  Entries read() const;
  uint64_t hash_of(std::string_view question) const;

  std::optional<CachePlace> place_;
  uint64_t key_;
  Entries earlier_, news_, used_;
};

}  // namespace edgewise::opencl
