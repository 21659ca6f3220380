#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/half.h"

namespace edgewise {

enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool
};

// An enumeration that is stored in files has an overload of names_of(), in the enumerators' order. Files
// store the name and never the number.
inline std::span<const std::string_view> names_of(DType /*unused*/) {
  static constexpr std::string_view kNames[] = {"float32", "float16", "float64", "int8",   "int16",  "int32",
                                                "int64",   "uint8",   "uint16",  "uint32", "uint64", "bool"};
  return kNames;
}

template <class Enum>
std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

// Sets `value` to the enumerator called `name`, or returns false.
template <class Enum>
[[nodiscard]] bool parse_name(std::string_view name, Enum& value) {
  const auto names = names_of(value);
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != name) continue;
    value = static_cast<Enum>(i);
    return true;
  }
  return false;
}

// Calls `f` with a zero of the C++ type that stores `dtype`. A bool is stored as a byte.
template <class F>
decltype(auto) with_storage_type(DType dtype, F&& f) {
  switch (dtype) {
    // NOLINTBEGIN(bugprone-branch-clone): the types differ
    case DType::kFloat32: return f(float{});
    case DType::kFloat16: return f(Half{});
    case DType::kFloat64: return f(double{});
    case DType::kInt8: return f(int8_t{});
    case DType::kInt16: return f(int16_t{});
    case DType::kInt32: return f(int32_t{});
    case DType::kInt64: return f(int64_t{});
    case DType::kUint16: return f(uint16_t{});
    case DType::kUint32: return f(uint32_t{});
    case DType::kUint64: return f(uint64_t{});
    default:
      return f(uint8_t{});
      // NOLINTEND(bugprone-branch-clone)
  }
}

template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, Half>) return DType::kFloat16;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  const auto one_byte = static_cast<int>(std::is_signed_v<T> ? DType::kInt8 : DType::kUint8);
  return static_cast<DType>(one_byte + std::countr_zero(sizeof(T)));
}

inline int64_t size_of(DType dtype) {
  return with_storage_type(dtype, [](auto zero) { return int64_t{sizeof zero}; });
}
constexpr bool is_float(DType dtype) { return dtype <= DType::kFloat64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUint64; }

// Converts elements as ONNX's Cast does: integers wrap, floats are truncated, and anything but zero is true.
// Where ONNX leaves the result undefined, a float beyond 64 bits saturates and NaN gives 0.
void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace edgewise
