#pragma once

#include <optional>

#include "base/tensor.h"

namespace edgewise {

// A constant as a plan file stores it: in fewer bits than its type has, and with no loss.
// docs/plan-format.md has the layouts.
struct NarrowStorage {
  enum class Format { kFloat16, kInt4, kInt4Blocks, kInt8Blocks };

  Format format;
  int64_t block = 0;  // the elements of a row that share a scale and a zero point
  Tensor bytes;

  // float32 as float16, or int8 as int4. Nothing, if any element would change.
  static std::optional<NarrowStorage> of(const Tensor& tensor);
  // float32 as (value - zero point) * scale. `values` are int8, and the others float32 [rows, blocks].
  static NarrowStorage in_blocks(const Tensor& values, const Tensor& scales, const Tensor& zero_points,
                                 int64_t block);

  // How many bytes a constant of this type takes. Nothing, if the format cannot hold it.
  std::optional<int64_t> size_for(const TensorType& type) const;
  void widen_into(Tensor& tensor) const;
};

inline std::span<const std::string_view> names_of(NarrowStorage::Format /*unused*/) {
  static constexpr std::string_view kNames[] = {"float16", "int4", "int4_blocks", "int8_blocks"};
  return kNames;
}

}  // namespace edgewise
