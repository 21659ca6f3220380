#include "workflow/sweep/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "host/output_file.h"

namespace edgewise {
namespace {

namespace fs = std::filesystem;

// Each record is a hash, a space and a path from the folder, and ends with a zero byte.
constexpr const char* kManifestName = ".edgewise-outputs";
constexpr std::string_view kBeingWritten = "-";  // in place of a hash

Descriptor open_folder(const Path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::optional<std::pair<uint64_t, uint64_t>> inode_of(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

// Empty where it cannot be read.
std::string hash_of_file(const Path& file) {
  const Result<FileBytes> contents = FileBytes::open(file);
  return contents.ok() ? Hash::of(contents->bytes()).name() : "";
}

}  // namespace

Descriptor wait_for_folder(const Path& folder, const Notice& notice) {
  std::error_code error, ignored;
  fs::create_directories(folder, ignored);
  Descriptor lock = open_folder(folder);
  if (lock.is_open() && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    notice(fmt::format("waiting for another sweep that writes to {}", folder.string()));
    flock(lock.get(), LOCK_EX);
  }
  // Remove the partial files of a sweep that was killed.
  for (const Path& place : {folder, folder / "logs"}) {
    for (fs::directory_iterator file(place, error), end; !error && file != end; file.increment(error)) {
      if (is_partial_file(file->path())) fs::remove(file->path(), ignored);
    }
  }
  return lock;
}

Descriptor try_lock_folder(const Path& folder) {
  Descriptor lock = open_folder(folder);
  if (lock.is_open() && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return {};
  return lock;
}

void FileSet::add(std::span<const Path> files) {
  for (const Path& file : files) {
    if (const auto inode = inode_of(file)) by_inode_.emplace(*inode, file);
  }
}

const Path* FileSet::find(const Path& file) const {
  const auto inode = inode_of(resolved_path(file));
  return inode && by_inode_.contains(*inode) ? &by_inode_.at(*inode) : nullptr;
}

OutputFolder::OutputFolder(Path folder, std::function<bool(const Path&)> is_recognized)
    : folder_(std::move(folder)), is_recognized_(std::move(is_recognized)) {
  const Result<FileBytes> list = FileBytes::open(folder_ / kManifestName);
  for (const std::string_view record : split(list.ok() ? list->text() : "", '\0')) {
    const size_t gap = record.find(' ');
    if (gap != std::string_view::npos)
      known_hashes_.insert(hashes_[name_of(folder_ / record.substr(gap + 1))] = record.substr(0, gap));
  }
}

std::string OutputFolder::name_of(const Path& file) const {
  const Path place = resolved_path(file.parent_path() / ".") / file.filename(),
             name = place.lexically_relative(resolved_path(folder_ / "."));
  return name.empty() || *name.begin() == ".." ? place : name;
}

// A copy of one of our files over another holds nothing of the user's.
bool OutputFolder::is_listed(const Path& file) const {
  const auto entry = hashes_.find(name_of(file));
  return entry != hashes_.end() &&
         (entry->second == kBeingWritten || known_hashes_.contains(hash_of_file(file)));
}

void OutputFolder::register_existing(std::span<const Path> files) {
  for (const Path& file : files) {
    if (is_file(file)) known_hashes_.insert(hashes_[name_of(file)] = hash_of_file(file));
  }
}

std::vector<Path> OutputFolder::files() const {
  std::vector<Path> files;
  for (const auto& entry : hashes_) {
    // The manifest may have come with a stranger's folder, so it never has a file elsewhere removed.
    if (const Path file = folder_ / entry.first;
        Path(entry.first).is_relative() && is_file(file) && is_listed(file))
      files.push_back(file);
  }
  return files;
}

Result<void> OutputFolder::check(std::span<const Path> files) const {
  for (const Path& file : files) {
    const bool was_written = hashes_.contains(name_of(file));
    if (!is_file(resolved_path(file)) || (was_written ? is_listed(file) : is_recognized_(file))) continue;
    return invalid("{}: writing here would overwrite a file that {}", file.string(),
                   was_written ? "has changed since a sweep wrote it" : "no sweep wrote")
        .hint("move or remove it, or write elsewhere");
  }
  return {};
}

Result<void> OutputFolder::reserve(std::span<const Path> files) {
  EW_TRY(check(files));
  for (const Path& file : files) hashes_[*reserved_.insert(name_of(file)).first] = kBeingWritten;
  return save();
}

bool OutputFolder::is_reserved(const Path& file) const { return reserved_.contains(name_of(file)); }

bool OutputFolder::is_unchanged(const Path& file) const { return known_hashes_.contains(hash_of_file(file)); }

Result<void> OutputFolder::commit() {
  for (const std::string& name : reserved_) hashes_[name] = hash_of_file(folder_ / name);
  std::erase_if(hashes_,
                [&](const auto& entry) { return entry.second.empty() || !is_file(folder_ / entry.first); });
  return save();
}

Result<void> OutputFolder::save() const {
  std::string list;
  for (const auto& [name, hash] : hashes_) list += fmt::format("{} {}", hash, name) + '\0';
  return write_file(folder_ / kManifestName, list);
}

}  // namespace edgewise
