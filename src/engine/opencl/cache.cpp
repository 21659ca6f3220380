#include "engine/opencl/cache.h"

#include <xxhash.h>

#include "engine/opencl/sources.h"

namespace edgewise::opencl {
namespace {

uint64_t device_key_of(const DeviceInfo& device) {
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{} {} {}\n", device.platform, device.name, device.version, device.driver,
                  device.compute_units, device.max_group_size, sizeof(void*)) +
      all_sources();
  return XXH3_64bits(text.data(), text.size());
}

}  // namespace

Cache::Cache(const DeviceInfo& device, std::optional<CacheLocation> place, const Tuning& shipped)
    : place_(std::move(place)), device_key_(device_key_of(device)), loaded_(read()) {
  loaded_.insert(shipped.begin(), shipped.end());
}

// The hash is seeded by the device, since a package may ship entries for several devices.
uint64_t Cache::hash_of(std::string_view key) const {
  return XXH3_64bits_withSeed(key.data(), key.size(), device_key_);
}

// The file's list of choices holds the hashes of the entries' keys.
Cache::Entries Cache::read() const {
  const std::optional<runtime::CacheContents> file =
      place_ ? runtime::read_cache_file(*place_, device_key_) : std::nullopt;
  Entries entries;
  for (size_t i = 0; file && i < std::min(file->choices.size(), file->entries.size()); ++i)
    entries.emplace(file->choices[i], file->entries[i]);
  return entries;
}

std::optional<std::span<const std::byte>> Cache::find(std::string_view key) {
  for (const Entries* entries : {&added_, &loaded_}) {
    if (const auto entry = entries->find(hash_of(key)); entry != entries->end())
      return used_.insert(*entry).first->second.bytes();
  }
  return std::nullopt;
}

void Cache::put(std::string_view key, std::span<const std::byte> value) {
  used_[hash_of(key)] = added_[hash_of(key)] = runtime::entry_of(value);
}

Result<void> Cache::save() const {
  if (!place_ || !has_new_entries()) return {};
  Entries all = added_;
  all.merge(read());
  runtime::CacheContents file;
  for (const auto& [hash, entry] : all) {
    file.choices.push_back(static_cast<int64_t>(hash));
    file.entries.push_back(entry);
  }
  return runtime::write_cache_file(*place_, device_key_, file);
}

Result<Path> Cache::path(const DeviceInfo& device, const CacheLocation& place) {
  return runtime::cache_file_path(place, device_key_of(device));
}

}  // namespace edgewise::opencl
