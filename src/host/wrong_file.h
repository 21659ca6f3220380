#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"

namespace edgewise {

// Says what a file is when it is one that people often have in place of their data: an empty file, a Git LFS
// pointer, an archive.
std::optional<Error> diagnose_wrong_file(std::string_view contents);

}  // namespace edgewise
