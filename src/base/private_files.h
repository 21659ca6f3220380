// Caches hold the user's models and samples, so only that user may read them, whatever the umask.
#pragma once

#include "base/file.h"

namespace edgewise {

// Creates the path's missing folders. Existing folders may be the user's own, and keep their permissions.
std::error_code create_private_folders(const Path& path);

// As write_file(), but only this user can read the file.
Result<void> write_private_file(const Path& path, std::span<const std::span<const std::byte>> parts,
                                Durability durability);
inline Result<void> write_private_file(const Path& path, std::string_view text) {
  const std::span<const std::byte> parts[] = {bytes_of(text)};
  return write_private_file(path, parts, Durability::kDurable);
}

// Whether the file is named as cache entries are. Anything else in a cache folder belongs to the user.
bool is_named_by_hash(const Path& path);

// Whether this user owns the file or folder, and its mode gives others access. Links are not followed.
bool is_open_to_others(const Path& path);
// Removes the group's and others' permissions, if is_open_to_others().
void make_private(const Path& path);
// make_private(), recursively.
void make_tree_private(const Path& path);

}  // namespace edgewise
