#include "host/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstring>

#include "base/environment.h"
#include "base/private_files.h"

namespace edgewise {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kJournalFormat =
    "2";  // a part of the file's name, so no other format is ever read

// The result follows it.
struct JournalRecord {
  Hash checksum;  // of the rest, and the result
  Hash part;
  uint64_t bytes;
};

bool is_whole_record(std::span<const std::byte> record) {
  Hash checksum;
  std::memcpy(&checksum, record.data(), sizeof checksum);
  return Hash::of(record.subspan(sizeof checksum)) == checksum;
}

void remove_abandoned_journals(const Path& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::days(30);
  std::error_code error, ignored;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (Hash::parse(file->path().filename().string()) && file->last_write_time(ignored) < long_ago)
      fs::remove(file->path(), ignored);
  }
}

}  // namespace

Journal::Journal(std::string_view job) {
  const Result<Path> folder = cache_folder("unfinished");
  if (!folder.ok()) return;
  remove_abandoned_journals(*folder);
  path_ = *folder / Hash::of(bytes_of(fmt::format("{} {} {}", kJournalFormat, EDGEWISE_VERSION, job))).name();
  const Result<FileBytes> file = FileBytes::open(path_);
  if (!file.ok()) return;
  // New records would be out of reach behind a torn one. Another process may be using the file, so it is
  // replaced and not cut.
  if (const int64_t whole = index_records(*file); whole < std::ssize(file->bytes()))
    (void)write_private_file(path_, file->text().substr(0, whole));
  open_file();
  // Another process may have replaced it meanwhile.
  std::erase_if(earlier_, [&](const auto& entry) { return !read(entry.first).ok(); });
}

// Returns how many bytes are whole records.
int64_t Journal::index_records(const FileBytes& file) {
  std::span<const std::byte> rest = file.bytes();
  for (JournalRecord record{}; rest.size() >= sizeof record;
       rest = rest.subspan(sizeof record + record.bytes)) {
    std::memcpy(&record, rest.data(), sizeof record);
    if (record.bytes > rest.size() - sizeof record) break;
    const std::span<const std::byte> whole = rest.first(sizeof record + record.bytes);
    if (!is_whole_record(whole)) break;
    earlier_[record.part] = {rest.data() - file.bytes().data(), std::ssize(whole)};
    file.evict_behind(whole);
  }
  return rest.data() - file.bytes().data();
}

void Journal::open_file() {
  if (file_.is_open() || path_.empty()) return;
  create_private_folders(path_.parent_path());
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
}

void Journal::write(const Hash& part, std::span<const std::byte> result) {
  JournalRecord record{.part = part, .bytes = result.size()};
  Bytes whole(sizeof record);
  std::memcpy(whole.data(), &record, sizeof record);
  whole.insert(whole.end(), result.begin(), result.end());
  record.checksum = Hash::of(std::span(whole).subspan(sizeof record.checksum));
  std::memcpy(whole.data(), &record, sizeof record);

  const std::lock_guard lock(mutex_);
  open_file();
  // One call, so that no other process's record comes in between.
  if (file_.is_open() && ::write(file_.get(), whole.data(), whole.size()) == std::ssize(whole)) {
    written_[part] = {lseek(file_.get(), 0, SEEK_CUR) - std::ssize(whole), std::ssize(whole)};
  } else {
    unwritten_[part].assign(result.begin(), result.end());
  }
}

Result<Bytes> Journal::read(const Hash& part) const {
  const std::lock_guard lock(mutex_);
  if (unwritten_.contains(part)) return unwritten_.at(part);
  const Place place = written_.contains(part) ? written_.at(part) : earlier_.at(part);
  Bytes record(place.bytes);
  if (pread(file_.get(), record.data(), record.size(), place.offset) != place.bytes ||
      !is_whole_record(record) ||
      std::memcmp(&record[offsetof(JournalRecord, part)], &part, sizeof part) != 0)
    return device_failure("{}: the scores kept there cannot be read back", path_.string())
        .hint("check the disk");
  record.erase(record.begin(), record.begin() + sizeof(JournalRecord));
  return record;
}

void Journal::discard() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

}  // namespace edgewise
