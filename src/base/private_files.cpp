// write_private_file() is in file.cpp, beside write_file().
#include "base/private_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace edgewise {

std::error_code create_private_folders(const Path& path) {
  Path made;
  for (const Path& name : path) {
    made /= name;
    if (is_folder(made) || mkdir(made.c_str(), S_IRWXU) == 0) continue;
    const int cause = errno;
    if (!is_folder(made)) return {cause == EEXIST ? ENOTDIR : cause, std::generic_category()};
  }
  return {};
}

bool is_named_by_hash(const Path& path) {
  const std::string stem = path.stem();
  return (stem.size() == 16 || stem.size() == 32 || stem.size() == 64) &&
         stem.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_open_to_others(const Path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && !S_ISLNK(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) != 0;
}

void make_private(const Path& path) {
  using std::filesystem::perms;
  if (std::error_code ignored; is_open_to_others(path))
    permissions(path, perms::group_all | perms::others_all, std::filesystem::perm_options::remove, ignored);
}

void make_tree_private(const Path& path) {
  if (!is_open_to_others(path)) return;
  for (const std::string& name : names_in_folder(path)) make_tree_private(path / name);
  make_private(path);
}

}  // namespace edgewise
