#pragma once

#include <string>

#include "base/file.h"

namespace edgewise {

// Fails where libcrypto is missing.
Result<std::string> base64_of(std::span<const std::byte> bytes);

}  // namespace edgewise
