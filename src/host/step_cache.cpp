#include "host/step_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

#include "base/environment.h"
#include "base/private_files.h"
#include "host/cache_folder.h"

namespace edgewise {
namespace {

std::optional<FileBytes> open_and_mark_used(const Path& path) {
  Result<FileBytes> file = FileBytes::open(path);
  if (!file.ok()) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return file.take();
}

// A record under another step's name fails it too.
Hash checksum_of(const Hash& step, std::span<const std::byte> record) {
  const Hash own = Hash::of(record);
  return {own.high ^ step.high, own.low ^ step.low};
}

}  // namespace

CacheKey::CacheKey(std::string_view kind) {
  static const std::string build = Hash::of(bytes_of(build_notes())).name();
  add("step", "{}", kind).add("edgewise", "{}, build {}", EDGEWISE_VERSION, build);
}

Hash CacheKey::key() const {
  std::string text;
  for (const std::string& line : lines_) text += fmt::format("{} {}", line.size(), line);
  return Hash::of(bytes_of(text));
}

StepCache::StepCache(int64_t limit, Notice notice) : limit_(limit), notice_(std::move(notice)) {
  if (const Result<Path> folder = cache_folder("steps"); folder.ok()) folder_ = *folder;
}

std::optional<Bytes> StepCache::read(const Hash& step) const {
  Hash checksum;
  const std::optional<FileBytes> file =
      folder_.empty() ? std::nullopt : open_and_mark_used(folder_ / step.name());
  if (!file || file->bytes().size() < sizeof checksum) return std::nullopt;
  std::memcpy(&checksum, file->bytes().data(), sizeof checksum);
  const std::span<const std::byte> record = file->bytes().subspan(sizeof checksum);
  if (checksum != checksum_of(step, record)) return std::nullopt;
  return Bytes(record.begin(), record.end());
}

void StepCache::write(const Hash& step, std::span<const std::byte> record) {
  const Hash checksum = checksum_of(step, record);
  const std::span<const std::byte> parts[] = {std::as_bytes(std::span(&checksum, 1)), record};
  keep(folder_ / step.name(), parts);
}

std::optional<FileBytes> StepCache::read_file(const Hash& contents) const {
  std::optional<FileBytes> file =
      folder_.empty() ? std::nullopt : open_and_mark_used(folder_ / contents.name());
  return file && Hash::of(file->bytes()) == contents ? file : std::nullopt;
}

Hash StepCache::write_file(std::span<const std::byte> contents) {
  const Hash key = Hash::of(contents);
  if (!read_file(key)) keep(folder_ / key.name(), {&contents, 1});
  return key;
}

void StepCache::keep(const Path& path, std::span<const std::span<const std::byte>> parts) {
  int64_t bytes = 0;
  for (const std::span<const std::byte> part : parts) bytes += std::ssize(part);
  if (folder_.empty() || bytes > limit_) return;
  // The results may be on the same disk, and they come first.
  constexpr int64_t kSpareBytes = 16 << 20;
  std::error_code unknown = create_private_folders(folder_);
  const std::filesystem::space_info space = std::filesystem::space(folder_, unknown);
  const Result<void> kept = !unknown && space.available < 2 * bytes + kSpareBytes
                                ? invalid("{}: its disk is nearly full", folder_.string())
                                : write_private_file(path, parts, Durability::kDisposable);
  if (!kept.ok() && !has_complained_.exchange(true))
    notice_(fmt::format("some steps are not being cached: {}", kept.error().message()));
  if ((bytes_since_trim_ += bytes) > limit_ / 16) trim();
}

void StepCache::trim() {
  bytes_since_trim_ = 0;
  trim_cache(limit_);
}

}  // namespace edgewise
