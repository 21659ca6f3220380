// Caches hold the user's models and samples, so only that user may read them, whatever the umask.
#pragma once

#include "base/file.h"

namespace edgewise {

// Makes the folders of the path that are missing. Those that exist may be the user's own, and stay as they
// are.
std::error_code create_private_folders(const Path& path);

// As write_file().
Result<void> write_private_file(const Path& path, std::span<const std::span<const std::byte>> parts,
                                Durability durability);
inline Result<void> write_private_file(const Path& path, std::string_view text) {
  const std::span<const std::byte> parts[] = {bytes_of(text)};
  return write_private_file(path, parts, Durability::kDurable);
}

// As the entries of our caches are. Anything else in their folders is the user's.
bool is_named_by_hash(const Path& path);

// Whether it is this user's file or folder, and its mode lets others in. A link is not followed.
bool is_open_to_others(const Path& path);
// Keeps others out of such a file or folder.
void make_private(const Path& path);
// The same, and first for all that a folder holds.
void make_tree_private(const Path& path);

}  // namespace edgewise
