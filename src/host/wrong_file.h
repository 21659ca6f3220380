#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"

namespace edgewise {

// Recognises files that people often have in place of their data: an empty file, a Git LFS pointer, an
// archive, a web page.
std::optional<Error> diagnose_wrong_file(std::string_view contents);

}  // namespace edgewise
