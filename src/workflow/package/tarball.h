#pragma once

#include <map>

#include "base/file.h"

namespace edgewise::package {

// By their paths. A folder's path has at most 155 bytes, and a file's name 100.
using Files = std::map<std::string, FileBytes>;

// A .tar.gz of the files under `folder`, without owners. They are dated now, or $SOURCE_DATE_EPOCH where that
// is earlier, and then the same files give the same bytes.
//
// It has no entries for folders, which therefore get the time of unpacking. A build can depend on that.
Result<Bytes> tarball(const std::string& folder, const Files& files);

}  // namespace edgewise::package
