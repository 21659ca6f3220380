#include "base/dtype.h"

#include <cmath>
#include <limits>

namespace edgewise {
namespace {

uint64_t truncate_to_bits(double x) {
  if (std::isnan(x)) return 0;
  if (x >= 0x1p64) return std::numeric_limits<uint64_t>::max();
  if (x >= 0) return static_cast<uint64_t>(x);
  return x < -0x1p63 ? std::numeric_limits<int64_t>::min() : static_cast<int64_t>(x);
}

template <class To, class From>
To convert_one(From x) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert_one<To>(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, int64_t> && std::is_floating_point_v<From>) {
    // Exporters write "to the end" as a huge float, which must not turn negative.
    return x >= 0x1p63 ? std::numeric_limits<To>::max() : static_cast<To>(truncate_to_bits(x));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    return static_cast<To>(truncate_to_bits(x));
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

template <class To, class From>
void convert_all(const From* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = convert_one<To>(from[i]);
}

}  // namespace

void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  with_storage_type(from_type, [&](auto from_zero) {
    const auto* source = static_cast<const decltype(from_zero)*>(from);
    if (to_type == DType::kBool) return convert_all<bool>(source, to, count);
    with_storage_type(to_type, [&](auto to_zero) { convert_all<decltype(to_zero)>(source, to, count); });
  });
}

}  // namespace edgewise
