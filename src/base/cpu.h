#pragma once

#include <span>
#include <string>
#include <string_view>

namespace edgewise {

// The instruction sets that have kernels, slowest first.
enum class Isa { kScalar, kAvx2, kAvx512 };

inline std::span<const std::string_view> names_of(Isa /*unused*/) {
  static constexpr std::string_view kNames[] = {"scalar", "avx2", "avx512"};
  return kNames;
}

bool cpu_supports(Isa isa);
Isa best_isa();

// The cores that this process may run on.
int available_cores();
// The processor's own name for itself, or "unknown".
std::string cpu_model();

}  // namespace edgewise
