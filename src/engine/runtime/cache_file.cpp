#include "engine/runtime/cache_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/private_files.h"

namespace edgewise::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCacheExtension = ".ewc";
constexpr size_t kMaxCacheFiles = 256;

// The header is followed by the choices, the entries' sizes, and the entries, each aligned to kAlignment.
struct CacheHeader {
  std::array<char, 8> magic{'\x89', 'E', 'W', 'C', '\r', '\n', '\x1a', '\n'};
  uint64_t version = 1;
  uint64_t key = 0;
  uint64_t hash = 0;  // XXH3-64 of all that follows it
  uint64_t choices = 0, entries = 0;
};

constexpr size_t kHashedFrom = offsetof(CacheHeader, choices);

Path cache_path(const Path& folder, uint64_t key) {
  return folder / fmt::format("{:016x}{}", key, kCacheExtension);
}

uint64_t hash_parts(std::span<const std::span<const std::byte>> parts) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  for (const std::span<const std::byte> part : parts)
    XXH3_64bits_update(state.get(), part.data(), part.size());
  return XXH3_64bits_digest(state.get());
}

// Removes the least recently used cache files until `bytes` are left, and returns their sizes. Only files
// made by write_cache_file() are removed. Another process may be doing the same, so failures are ignored.
std::vector<int64_t> shrink_cache(const Path& folder, int64_t bytes,
                                  fs::file_time_type::duration abandoned_after) {
  std::vector<std::tuple<fs::file_time_type, int64_t, Path>> files;
  std::error_code ignored;
  for (const std::string& name : names_in_folder(folder)) {
    const Path path = folder / name;
    const fs::file_time_type used = fs::last_write_time(path, ignored);
    if (is_partial_file(path) && used <= fs::file_time_type::clock::now() - abandoned_after)
      fs::remove(path, ignored);  // its writer was killed
    const uintmax_t size = fs::file_size(path, ignored);
    if (ignored || !is_cache_file(name)) continue;
    files.emplace_back(used, size, path);
    make_private(path);  // version 0.1.0 left the mode to the umask
  }
  std::sort(files.rbegin(), files.rend());
  std::vector<int64_t> removed;
  for (size_t i = 0; i < files.size(); ++i) {
    const auto& [used, size, path] = files[i];
    bytes -= size;
    if ((bytes < 0 || i + 1 >= kMaxCacheFiles) && fs::remove(path, ignored)) removed.push_back(size);
  }
  return removed;
}

}  // namespace

Tensor entry_of(std::span<const std::byte> bytes) {
  Tensor entry({DType::kUint8, {std::ssize(bytes)}});
  std::copy(bytes.begin(), bytes.end(), entry.bytes().begin());
  return entry;
}

Result<Path> folder_of(const CacheLocation& place) {
  return place.folder.empty() ? cache_folder("packed") : place.folder;
}

bool is_cache_file(const std::string& name) {
  return name == cache_path("", std::strtoull(name.c_str(), nullptr, 16)).string();
}

Result<Path> cache_file_path(const CacheLocation& place, uint64_t key) {
  return cache_path(EW_TRY(folder_of(place)), key);
}

std::optional<CacheContents> read_cache_file(const CacheLocation& place, uint64_t key) {
  const Result<Path> path = cache_file_path(place, key);
  if (!path.ok()) return std::nullopt;
  const Result<FileBytes> file = FileBytes::open(*path);
  CacheHeader header;
  if (!file.ok() || file->bytes().size() < sizeof header) return std::nullopt;
  const std::span<const std::byte> bytes = file->bytes(), hashed[] = {bytes.subspan(kHashedFrom)};
  std::memcpy(&header, bytes.data(), sizeof header);
  const uint64_t room = (bytes.size() - sizeof header) / sizeof(int64_t);
  if (header.magic != CacheHeader{}.magic || header.version != CacheHeader{}.version || header.key != key ||
      header.choices > room || header.entries > room - header.choices)
    return std::nullopt;
  file->populate(bytes);
  if (hash_parts(hashed) != header.hash) return std::nullopt;

  const auto* numbers = reinterpret_cast<const int64_t*>(bytes.data() + sizeof header);
  CacheContents contents{{numbers, numbers + header.choices}};
  auto offset = static_cast<int64_t>(sizeof header + (header.choices + header.entries) * sizeof(int64_t));
  for (const int64_t size : std::span(numbers + header.choices, header.entries)) {
    offset = round_up(offset, kAlignment);
    if (size < 0 || size > std::ssize(bytes) - offset) return std::nullopt;
    contents.entries.emplace_back(TensorType{DType::kUint8, {size}}, file->share(offset));
    offset += size;
  }
  utimensat(AT_FDCWD, path->c_str(), nullptr, 0);  // marks the file as used, if allowed
  return contents;
}

Result<void> write_cache_file(const CacheLocation& place, uint64_t key, const CacheContents& contents) {
  const Path folder = EW_TRY(folder_of(place));
  CacheHeader header{.key = key, .choices = contents.choices.size(), .entries = contents.entries.size()};
  std::vector<int64_t> numbers = contents.choices;
  for (const Tensor& entry : contents.entries) numbers.push_back(entry.elements());
  const std::span<const std::byte> head = std::as_bytes(std::span(&header, 1));
  std::vector<std::span<const std::byte>> parts = {head.subspan(kHashedFrom),
                                                   std::as_bytes(std::span(numbers))};
  static constexpr std::array<std::byte, kAlignment> kPadding{};
  uintmax_t bytes = sizeof header + parts.back().size();
  for (const Tensor& entry : contents.entries) {
    parts.emplace_back(kPadding.data(), -bytes % kAlignment);
    bytes += parts.back().size() + entry.bytes().size();
    parts.push_back(entry.bytes());
  }
  if (bytes > place.max_bytes)
    return invalid("the entries exceed the cache's limit of {} MiB", place.max_bytes >> 20);
  shrink_cache(folder, place.max_bytes - static_cast<int64_t>(bytes), std::chrono::hours(1));
  // A cache must not fill the device's disk.
  std::error_code unknown = create_private_folders(folder);
  if (const fs::space_info space = fs::space(folder, unknown); !unknown && space.available / 2 < bytes)
    return invalid("{} has too little room for {} MiB", folder.string(), divide_up(bytes, 1 << 20));
  header.hash = hash_parts(parts);
  parts[0] = head;
  return write_private_file(cache_path(folder, key), parts, Durability::kDisposable);
}

std::vector<int64_t> remove_cache_files(const CacheLocation& place) {
  const Result<Path> folder = folder_of(place);
  std::error_code ignored;
  if (!folder.ok() || !fs::is_directory(fs::symlink_status(*folder, ignored))) return {};
  std::vector<int64_t> removed = shrink_cache(*folder, -1, {});
  fs::remove(*folder, ignored);
  return removed;
}

}  // namespace edgewise::runtime
