#pragma once

#include <string>

#include "base/file.h"
#include "base/progress.h"

namespace edgewise::formats {

// The path of the URL's cached copy. Refuses a URL that download() would not fetch.
Result<Path> downloaded_path(std::string_view address);

// The cached copy of https://host/path#sha256=HEX. Only contents with that hash are kept or returned.
Result<Path> download(std::string_view address, const Progress& progress);

}  // namespace edgewise::formats
