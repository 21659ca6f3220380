#include "engine/opencl/cache.h"

#include <xxhash.h>

#include "engine/opencl/sources.h"

namespace edgewise::opencl {
namespace {

uint64_t key_of(const DeviceInfo& device) {
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{} {} {}\n", device.platform, device.name, device.version, device.driver,
                  device.compute_units, device.largest_group, sizeof(void*)) +
      all_sources();
  return XXH3_64bits(text.data(), text.size());
}

}  // namespace

Cache::Cache(const DeviceInfo& device, std::optional<CachePlace> place, const Tuning& shipped)
    : place_(std::move(place)), key_(key_of(device)), earlier_(read()) {
  earlier_.insert(shipped.begin(), shipped.end());
}

// The device counts, since what is shipped may come from several.
uint64_t Cache::hash_of(std::string_view question) const {
  return XXH3_64bits_withSeed(question.data(), question.size(), key_);
}

// The file's list of choices holds the hashes of its entries' questions.
Cache::Entries Cache::read() const {
  const std::optional<runtime::Settled> file =
      place_ ? runtime::read_cache_file(*place_, key_) : std::nullopt;
  Entries entries;
  for (size_t i = 0; file && i < std::min(file->choices.size(), file->entries.size()); ++i)
    entries.emplace(file->choices[i], file->entries[i]);
  return entries;
}

std::optional<std::span<const std::byte>> Cache::find(std::string_view question) {
  for (const Entries* entries : {&news_, &earlier_}) {
    if (const auto entry = entries->find(hash_of(question)); entry != entries->end())
      return used_.insert(*entry).first->second.bytes();
  }
  return std::nullopt;
}

void Cache::put(std::string_view question, std::span<const std::byte> answer) {
  used_[hash_of(question)] = news_[hash_of(question)] = runtime::entry_of(answer);
}

Result<void> Cache::save() const {
  if (!place_ || !has_news()) return {};
  Entries all = news_;
  all.merge(read());
  runtime::Settled file;
  for (const auto& [hash, entry] : all) {
    file.choices.push_back(static_cast<int64_t>(hash));
    file.entries.push_back(entry);
  }
  return runtime::write_cache_file(*place_, key_, file);
}

Result<Path> Cache::path(const DeviceInfo& device, const CachePlace& place) {
  return runtime::cache_file_path(place, key_of(device));
}

}  // namespace edgewise::opencl
