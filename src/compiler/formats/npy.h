// NumPy's .npy files.
#pragma once

#include <string>

#include "base/file.h"
#include "base/tensor.h"

namespace edgewise {

// Reads versions 1 to 3, in either byte order and either axis order. Errors name the file.
Result<Tensor> read_npy(const Path& path);
Result<Tensor> parse_npy(std::span<const std::byte> bytes);

// An array that is read in place, so that its file need not fit in memory.
struct NpyArray {
  TensorType type;
  FileBytes file;
  std::span<const std::byte> elements;  // row-major and little-endian, but perhaps not aligned

  // `bytes` are a .npy file, and a part of `file`. An array in another order is copied.
  static Result<NpyArray> in(const FileBytes& file, std::span<const std::byte> bytes);
  // A copy of `count` elements.
  Tensor part(int64_t first, int64_t count) const;
};

bool is_npy(std::span<const std::byte> bytes);

// A .npy file is this, followed by the tensor's bytes.
std::string npy_header(const Tensor& tensor);

}  // namespace edgewise
