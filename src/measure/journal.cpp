#include "measure/journal.h"

#include <fcntl.h>

#include <chrono>
#include <cstring>

#include "base/environment.h"

namespace edgewise {
namespace {

namespace fs = std::filesystem;
using runner::Key;

constexpr std::string_view kJournalFormat =
    "1";  // a part of the file's name, so no other format is ever read

// The result follows it.
struct JournalRecord {
  Key checksum;  // of the rest, and the result
  Key part;
  uint64_t bytes;
};

// Returns how many bytes are whole records.
size_t read_records(std::span<const std::byte> file, std::map<Key, Bytes>& results) {
  size_t at = 0;
  for (JournalRecord record{}; file.size() - at >= sizeof record; at += sizeof record + record.bytes) {
    std::memcpy(&record, &file[at], sizeof record);
    if (record.bytes > file.size() - at - sizeof record) break;
    const std::span<const std::byte> whole = file.subspan(at, sizeof record + record.bytes);
    if (Key::of(whole.subspan(sizeof record.checksum)) != record.checksum) break;
    results[record.part].assign(whole.begin() + sizeof record, whole.end());
  }
  return at;
}

void remove_abandoned_journals(const Path& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::days(30);
  std::error_code error, ignored;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (Key::parse(file->path().filename().string()) && file->last_write_time(ignored) < long_ago)
      fs::remove(file->path(), ignored);
  }
}

}  // namespace

Journal::Journal(std::string_view job) {
  const Result<Path> folder = cache_folder("unfinished");
  if (!folder.ok()) return;
  remove_abandoned_journals(*folder);
  path_ = *folder / Key::of(bytes_of(fmt::format("{} {} {}", kJournalFormat, EDGEWISE_VERSION, job))).name();
  const Result<FileBytes> file = FileBytes::open(path_);
  if (!file.ok()) return;
  // New records would be out of reach behind a torn one. Another process may have the file mapped, so it is
  // replaced and not cut.
  if (const size_t whole = read_records(file->bytes(), earlier_); whole < file->bytes().size())
    (void)write_file(path_, file->bytes().first(whole));
}

const Bytes* Journal::find(const Key& part) const {
  const auto found = earlier_.find(part);
  return found == earlier_.end() ? nullptr : &found->second;
}

void Journal::write(const Key& part, std::span<const std::byte> result) {
  JournalRecord record{.part = part, .bytes = result.size()};
  Bytes whole(sizeof record);
  std::memcpy(whole.data(), &record, sizeof record);
  whole.insert(whole.end(), result.begin(), result.end());
  record.checksum = Key::of(std::span(whole).subspan(sizeof record.checksum));
  std::memcpy(whole.data(), &record, sizeof record);

  const std::lock_guard lock(mutex_);
  if (!file_.is_open() && !path_.empty()) {
    std::error_code ignored;
    fs::create_directories(path_.parent_path(), ignored);
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  }
  (void)file_.write_all(whole);
}

void Journal::discard() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

}  // namespace edgewise
