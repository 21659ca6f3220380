#pragma once

#include <string>

#include "base/environment.h"

namespace edgewise {

// The hash in lower-case hexadecimal, from libcrypto, which is loaded on demand.
Result<std::string> sha256_of(std::string_view contents);

}  // namespace edgewise
