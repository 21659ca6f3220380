// NumPy's .npy files.
#pragma once

#include <string>

#include "base/file.h"
#include "base/tensor.h"

namespace edgewise {

// Reads versions 1 to 3, in either byte order and either axis order. Errors name the file.
Result<Tensor> read_npy(const Path& path);
Result<Tensor> parse_npy(std::span<const std::byte> bytes);

std::string serialize_npy(const Tensor& tensor);

}  // namespace edgewise
