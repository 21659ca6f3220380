#include "runner/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/environment.h"

namespace edgewise::runner {
namespace {

constexpr std::string_view kWorkPrefix = "edgewise-work-", kRandomPart = "XXXXXX";

Descriptor lock_folder(const Path& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool is_ours = fstat(folder.get(), &status) == 0 && status.st_uid == geteuid();
  return is_ours && flock(folder.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : Descriptor();
}

}  // namespace

bool remove_tree(const Path& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return true;
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  for (const std::string& name : names_in_folder(path)) remove_tree(path / name);
  return rmdir(path.c_str()) == 0;
}

Result<std::unique_ptr<WorkFolder>> WorkFolder::make(Path parent) {
  if (const char* temporary = environment_value("TMPDIR"); parent.empty())
    parent = temporary ? temporary : "/tmp";
  std::error_code ignored;
  parent = std::filesystem::absolute(parent, ignored);
  remove_abandoned(parent);
  // Until the folder is locked, another runner may remove it as abandoned.
  for (int tries = 0; tries < 8; ++tries) {
    std::string path = parent / fmt::format("{}{}", kWorkPrefix, kRandomPart);
    if (!mkdtemp(path.data())) break;
    if (Descriptor lock = lock_folder(path); lock.is_open() && is_folder(path))
      return std::make_unique<WorkFolder>(path, std::move(lock));
    rmdir(path.c_str());
  }
  return device_failure("cannot make a folder in {}: {}", parent.string(), std::strerror(errno))
      .hint("name another place with --device-dir, or with TMPDIR on this machine");
}

void WorkFolder::remove_abandoned(const Path& parent) {
  for (const std::string& name : names_in_folder(parent)) {
    if (!name.starts_with(kWorkPrefix) || name.size() != kWorkPrefix.size() + kRandomPart.size()) continue;
    if (const Descriptor lock = lock_folder(parent / name); lock.is_open()) remove_tree(parent / name);
  }
}

WorkFolder::~WorkFolder() { remove_tree(path_); }

}  // namespace edgewise::runner
