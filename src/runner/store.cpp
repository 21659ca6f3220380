#include "runner/store.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/memfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace edgewise::runner {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinished = ".part";
// The limit for files that are not in use. A few chunks of samples fit.
constexpr int64_t kMaxBytesInMemory = 16 << 20;

std::string unfinished_name(const Hash& key) { return key.name().append(kUnfinished); }

// Nothing for a file that the store did not write.
std::optional<Hash> key_in(std::string_view name) {
  return Hash::parse(name.ends_with(kUnfinished) ? name.substr(0, name.find('.')) : name);
}

template <class Entries>
int64_t bytes_in(const Entries& entries) {
  int64_t bytes = 0;
  for (const auto& [name, entry] : entries) bytes += entry.bytes;
  return bytes;
}

}  // namespace

void Store::rescan() {
  on_disk_.clear();
  std::error_code error;
  if (folder_.empty() || !fs::is_directory(fs::symlink_status(folder_, error))) return;
  std::vector<std::tuple<time_t, long, std::string, int64_t>> files;
  for (std::string& name : names_in_folder(folder_)) {
    struct stat status {};
    if (key_in(name) && lstat((folder_ / name).c_str(), &status) == 0 && S_ISREG(status.st_mode))
      files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, std::move(name), status.st_size);
  }
  std::sort(files.begin(), files.end());
  for (const auto& [second, nanosecond, name, bytes] : files) on_disk_[name] = {bytes, ++uses_};
}

int64_t Store::trim(const Hash& pinned) {
  rescan();
  const auto found = on_disk_.find(pinned.name());
  const int64_t pinned_bytes = found == on_disk_.end() ? 0 : found->second.bytes;
  shrink(on_disk_, bytes_in(on_disk_) - std::max(limit_, pinned_bytes), {pinned});
  return std::max<int64_t>(bytes_in(on_disk_) + spare_bytes() - pinned_bytes, 0);
}

// Negative if the store is over its limit. The store must not fill the device's disk, still less a tmpfs.
int64_t Store::spare_bytes() const {
  struct statfs disk {};
  if (statfs(folder_.c_str(), &disk) != 0) return 0;
  const auto size = static_cast<int64_t>(disk.f_blocks) * disk.f_bsize;
  const int64_t reserve = disk.f_type == TMPFS_MAGIC ? size / 2 : std::min<int64_t>(size / 10, 1 << 30);
  return std::min(limit_ - bytes_in(on_disk_), static_cast<int64_t>(disk.f_bavail) * disk.f_bsize - reserve);
}

void Store::erase(Entries& entries, const std::string& name) {
  if (&entries == &on_disk_ && entries.contains(name)) unlink((folder_ / name).c_str());
  entries.erase(name);
}

// Evicts that many bytes. If that is impossible, evicts nothing from the disk, where files are worth keeping.
bool Store::shrink(Entries& entries, int64_t bytes, const std::set<Hash>& pinned) {
  if (bytes <= 0) return true;
  std::vector<std::pair<int64_t, std::string>> by_age;
  int64_t droppable = 0;
  for (const auto& [name, entry] : entries) {
    if (pinned.contains(*key_in(name))) continue;
    by_age.emplace_back(entry.used, name);
    droppable += entry.bytes;
  }
  if (droppable < bytes && &entries == &on_disk_) return false;
  std::sort(by_age.begin(), by_age.end());
  for (size_t i = 0; i < by_age.size() && bytes > 0; ++i) {
    bytes -= entries.at(by_age[i].second).bytes;
    erase(entries, by_age[i].second);
  }
  return bytes <= 0;
}

Result<UploadStatus> Store::offer(const BeginUpload& offer, const std::set<Hash>& in_use) {
  upload_.reset();
  if (const Result<Descriptor> file = open(offer.key); file.ok()) {
    if (lseek(file->get(), 0, SEEK_END) == offer.bytes)
      return UploadStatus{offer.bytes, in_memory_.contains(offer.key.name())};
  }
  drop(offer.key);
  upload_ = start_on_disk(offer, in_use);
  if (!upload_) upload_ = EW_TRY(start_in_memory(offer, in_use));
  const UploadStatus holding{upload_->received, upload_->is_in_memory};
  if (holding.bytes == offer.bytes) EW_TRY(append({}));
  return holding;
}

std::optional<Store::Upload> Store::start_on_disk(const BeginUpload& offer, std::set<Hash> pinned) {
  std::error_code error;
  if (folder_.empty() || has_failed_ || !fs::is_directory(fs::symlink_status(folder_, error)))
    return std::nullopt;
  const std::string name = unfinished_name(offer.key);
  pinned.insert(offer.key);
  const int64_t earlier = on_disk_.contains(name) ? on_disk_.at(name).bytes : 0;
  if (!shrink(on_disk_, offer.bytes - earlier - spare_bytes(), pinned)) return std::nullopt;
  Descriptor file(
      ::open((folder_ / name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  // Another host may be sending the same file.
  if (!file.is_open() || flock(file.get(), LOCK_EX | LOCK_NB) != 0) return std::nullopt;
  int64_t received = lseek(file.get(), 0, SEEK_END);
  if (received > offer.bytes) received = ftruncate(file.get(), 0);
  if (received < 0) return std::nullopt;
  on_disk_[name] = {offer.bytes, ++uses_};
  return Upload{offer, received, std::move(file), false};
}

Result<Store::Upload> Store::start_in_memory(const BeginUpload& offer, const std::set<Hash>& pinned) {
  shrink(in_memory_, bytes_in(in_memory_) + offer.bytes - kMaxBytesInMemory, pinned);
  // Android declares memfd_create() only from version 11.
  Descriptor file(static_cast<int>(syscall(SYS_memfd_create, "edgewise", MFD_CLOEXEC)));
  if (file.is_open()) return Upload{offer, 0, std::move(file), true};
  return device_failure("the device has no room for {} bytes, on its disk or in memory", offer.bytes)
      .hint("free some space, or name another folder with --device-dir");
}

Result<void> Store::append(std::span<const std::byte> part) {
  // Parts that were in flight when an upload failed come here too.
  if (!upload_ || std::ssize(part) > upload_->offer.bytes - upload_->received)
    return device_failure("no upload is under way").transient();
  if (!upload_->file.write_all(part)) return abandon_upload();
  upload_->received += std::ssize(part);
  const auto [key, bytes] = upload_->offer;
  if (upload_->received < bytes) return {};
  if (upload_->is_in_memory) {
    in_memory_[key.name()] = {bytes, ++uses_, std::move(upload_->file)};
  } else {
    if (rename((folder_ / unfinished_name(key)).c_str(), (folder_ / key.name()).c_str()) != 0)
      return abandon_upload();
    on_disk_.erase(unfinished_name(key));
    on_disk_[key.name()] = {bytes, ++uses_};
  }
  upload_.reset();
  return {};
}

// After a failure on the disk, the next try goes to memory.
Error Store::abandon_upload() {
  const Error error = device_failure("the device cannot store a file: {}", std::strerror(errno));
  const Upload upload = *std::exchange(upload_, std::nullopt);
  if (upload.is_in_memory) return error;
  has_failed_ = true;
  erase(on_disk_, unfinished_name(upload.offer.key));
  return error.transient();
}

Result<Descriptor> Store::open(const Hash& key) {
  Descriptor file;
  if (const auto held = in_memory_.find(key.name()); held != in_memory_.end()) {
    held->second.used = ++uses_;
    file = Descriptor(fcntl(held->second.memory.get(), F_DUPFD_CLOEXEC, 0));
  } else if (!folder_.empty()) {
    file = Descriptor(::open((folder_ / key.name()).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
      on_disk_[key.name()] = {status.st_size, ++uses_};
      futimens(file.get(), nullptr);
    }
  }
  if (file.is_open()) return file;
  return device_failure("a stored file has gone from the device").transient();
}

void Store::drop(const Hash& key) {
  erase(in_memory_, key.name());
  erase(on_disk_, key.name());
}

std::vector<int64_t> Store::clean() {
  rescan();
  std::vector<int64_t> removed;
  removed.reserve(on_disk_.size());
  for (const auto& [name, entry] : on_disk_) removed.push_back(entry.bytes);
  while (!on_disk_.empty()) erase(on_disk_, std::string(on_disk_.begin()->first));
  if (!folder_.empty()) rmdir(folder_.c_str());
  return removed;
}

}  // namespace edgewise::runner
