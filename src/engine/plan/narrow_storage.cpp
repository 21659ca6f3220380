#include "engine/plan/narrow_storage.h"

#include <algorithm>

namespace edgewise {
namespace {

bool fits_four_bits(std::span<const int8_t> values) {
  return std::ranges::all_of(values, [](int8_t x) { return x >= -8 && x <= 7; });
}

// `to` starts as zeros.
void write_nibbles(std::span<const int8_t> values, uint8_t* to) {
  for (size_t i = 0; i < values.size(); ++i) to[i / 2] |= (values[i] & 15) << (i % 2 * 4);
}

int8_t nibble_at(const uint8_t* nibbles, int64_t index) {
  return static_cast<int8_t>((((nibbles[index / 2] >> (index % 2 * 4)) & 15) ^ 8) - 8);
}

}  // namespace

std::optional<NarrowStorage> NarrowStorage::of(const Tensor& tensor) {
  const auto fits_fp16 = [](float x) { return static_cast<float>(Half(x)) == x; };
  if (tensor.dtype() == DType::kFloat32 && std::ranges::all_of(tensor.values<float>(), fits_fp16))
    return NarrowStorage{Format::kFloat16, 0, tensor.converted(DType::kFloat16)};
  if (tensor.dtype() != DType::kInt8 || !fits_four_bits(tensor.values<int8_t>())) return std::nullopt;
  Tensor nibbles({DType::kUint8, {divide_up(tensor.elements(), 2)}});
  write_nibbles(tensor.values<int8_t>(), nibbles.values<uint8_t>().data());
  return NarrowStorage{Format::kInt4, 0, nibbles};
}

NarrowStorage NarrowStorage::in_blocks(const Tensor& values, const Tensor& scales, const Tensor& zero_points,
                                       int64_t block) {
  const bool is_int4 = fits_four_bits(values.values<int8_t>());
  NarrowStorage storage{is_int4 ? Format::kInt4Blocks : Format::kInt8Blocks, block};
  storage.bytes = Tensor({DType::kUint8, {*storage.size_for({DType::kFloat32, values.shape()})}});
  std::byte* to = std::ranges::copy(scales.bytes(), storage.bytes.bytes().data()).out;
  to = std::ranges::copy(zero_points.converted(DType::kInt8).bytes(), to).out;
  is_int4 ? write_nibbles(values.values<int8_t>(), reinterpret_cast<uint8_t*>(to))
          : void(std::ranges::copy(values.bytes(), to));
  return storage;
}

std::optional<int64_t> NarrowStorage::size_for(const TensorType& type) const {
  if (type.dtype != (format == Format::kInt4 ? DType::kInt8 : DType::kFloat32)) return std::nullopt;
  if (format <= Format::kInt4) return divide_up(type.bytes(), 2);
  if (type.rank() < 2 || block < 1 || block > type.extent(1, type.rank())) return std::nullopt;
  const int64_t blocks = type.shape[0] * divide_up(type.extent(1, type.rank()), block);
  return 5 * blocks + divide_up(type.elements(), format == Format::kInt4Blocks ? 2 : 1);
}

void NarrowStorage::widen_into(Tensor& tensor) const {
  const auto* stored = reinterpret_cast<const uint8_t*>(bytes.bytes().data());
  const int64_t count = tensor.elements();
  if (format == Format::kFloat16)
    return convert(stored, DType::kFloat16, tensor.bytes().data(), DType::kFloat32, count);
  if (format == Format::kInt4) {
    for (int64_t i = 0; int8_t & value : tensor.values<int8_t>()) value = nibble_at(stored, i++);
    return;
  }
  const int64_t columns = tensor.type().extent(1, tensor.type().rank()),
                blocks = tensor.shape()[0] * divide_up(columns, block);
  const auto* scale = reinterpret_cast<const float*>(stored);
  const auto* zero_point = reinterpret_cast<const int8_t*>(scale + blocks);
  const uint8_t* values = stored + 5 * blocks;
  float* weights = tensor.values<float>().data();
  for (int64_t i = 0; i < count; ++scale, ++zero_point) {
    for (const int64_t end = std::min(i + block, round_up(i + 1, columns)); i < end; ++i) {
      const int8_t value =
          format == Format::kInt4Blocks ? nibble_at(values, i) : static_cast<int8_t>(values[i]);
      weights[i] = static_cast<float>(value - *zero_point) * *scale;
    }
  }
}

}  // namespace edgewise
