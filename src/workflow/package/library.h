// Makes static libraries without a compiler, so that packaging for a board needs none of its toolchain.
#pragma once

#include "base/file.h"

namespace edgewise::package {

// An `ar` archive of `runtime`, which is an ELF object, and of another for the same CPU. In that one,
// `symbol` is the start of `data`, at a multiple of kAlignment. Errors do not name the runtime's file.
Result<Bytes> static_library(std::span<const std::byte> runtime, const std::string& symbol,
                             std::span<const std::byte> data);

}  // namespace edgewise::package
