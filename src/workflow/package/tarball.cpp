#include "workflow/package/tarball.h"

#include <archive.h>
#include <archive_entry.h>

#include <chrono>

#include "base/environment.h"
#include "base/text.h"

namespace edgewise::package {
namespace {

// The time of the archive's files, since 1970.
Result<std::chrono::nanoseconds> archive_date() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const char* text = environment_value("SOURCE_DATE_EPOCH");
  if (!text) return now;
  const std::chrono::seconds fixed(parse_number<int64_t>(text).value_or(-1));
  if (fixed.count() < 0)
    return invalid("SOURCE_DATE_EPOCH: '{}' is not a number of seconds since 1970", text);
  return fixed <= std::chrono::floor<std::chrono::seconds>(now) ? fixed : now;
}

la_ssize_t append_to_bytes(archive* /*writer*/, void* destination, const void* block, size_t size) {
  Bytes& bytes = *static_cast<Bytes*>(destination);
  bytes.insert(bytes.end(), static_cast<const std::byte*>(block),
               static_cast<const std::byte*>(block) + size);
  return static_cast<la_ssize_t>(size);
}

}  // namespace

Result<Bytes> tarball(const std::string& folder, const Files& files) {
  const int64_t date = EW_TRY(archive_date()).count();
  Bytes bytes;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  const auto check = [&](int64_t status) -> Result<void> {
    if (status >= ARCHIVE_WARN) return {};
    return device_failure("cannot write the archive: {}", archive_error_string(writer.get()));
  };
  // pax records fractions of a second. In whole seconds, a file could seem older than a build that ended
  // just before the file was made.
  EW_TRY(check(archive_write_set_format_pax(writer.get())));
  EW_TRY(check(archive_write_add_filter_gzip(writer.get())));
  // Weights hardly shrink at any level, and a timestamp would make the bytes differ between runs.
  EW_TRY(check(archive_write_set_options(writer.get(), "gzip:compression-level=1,gzip:!timestamp")));
  EW_TRY(check(archive_write_set_bytes_in_last_block(writer.get(), 1)));  // no padding after the gzip data
  EW_TRY(check(archive_write_open(writer.get(), &bytes, nullptr, append_to_bytes, nullptr)));
  for (const auto& [path, file] : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_copy_pathname(entry.get(), (Path(folder) / path).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(file.bytes()));
    archive_entry_set_mtime(entry.get(), date / std::nano::den, date % std::nano::den);
    EW_TRY(check(archive_write_header(writer.get(), entry.get())));
    for (std::span<const std::byte> rest = file.bytes(); !rest.empty();) {
      const la_ssize_t written = archive_write_data(writer.get(), rest.data(), rest.size());
      EW_TRY(check(written > 0 ? ARCHIVE_OK : ARCHIVE_FATAL));
      rest = rest.subspan(written);
    }
  }
  EW_TRY(check(archive_write_close(writer.get())));
  return bytes;
}

}  // namespace edgewise::package
