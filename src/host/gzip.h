#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"

namespace edgewise {

bool is_gzip(std::span<const std::byte> file);

// The contents, or their first `limit` bytes. Checksums are verified where it reads to the end.
Result<std::vector<std::byte>> gunzip(std::span<const std::byte> file, int64_t limit);

}  // namespace edgewise
