#pragma once

#include <map>

#include "base/file.h"

namespace edgewise::package {

// Contents by relative path.
using Files = std::map<std::string, FileBytes>;

// A .tar.gz of the files under `folder`, without owners. They are dated now, or $SOURCE_DATE_EPOCH where that
// is earlier, and then the same files give the same bytes.
//
// The archive has no entries for folders, which therefore get the time of unpacking. A build can depend on
// that.
Result<Bytes> tarball(const std::string& folder, const Files& files);

}  // namespace edgewise::package
