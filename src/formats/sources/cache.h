// Where downloaded and converted models are kept, each in a folder named for a hash of contents.
#pragma once

#include <string>

#include "base/file.h"

namespace edgewise::formats {

// The folder `kind` under $EDGEWISE_CACHE, $XDG_CACHE_HOME/edgewise or ~/.cache/edgewise. It may not exist
// yet.
Result<Path> cache_folder(std::string_view kind);

// In lower-case hexadecimal.
Result<std::string> sha256_of(std::string_view contents);

// Null where the variable is empty too.
const char* environment_value(const char* name);

}  // namespace edgewise::formats
