// Where downloaded and converted models are kept, each in a folder named for a hash of contents.
#pragma once

#include <string>

#include "base/environment.h"

namespace edgewise {

// In lower-case hexadecimal.
Result<std::string> sha256_of(std::string_view contents);

}  // namespace edgewise
