#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace edgewise {

// The instruction sets that have kernels. Of those that one CPU can have, the slowest is first.
enum class Isa { kScalar, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni };

inline std::span<const std::string_view> names_of(Isa /*unused*/) {
  static constexpr std::string_view kNames[] = {"scalar", "avx2", "avx-vnni", "avx512", "avx512-vnni"};
  return kNames;
}

std::vector<Isa> all_isas();
bool cpu_supports(Isa isa);
Isa best_isa();

// Whether integer vector multiplications share one pipe, as on AMD's Zen 1 and 2. A matrix kernel that
// `needs_small_pairs` multiplies twice for each sum, and is then no quicker than the one for 16-bit factors.
bool has_one_vector_multiplier();
// Whether 256-bit instructions run as two halves, as on AMD's Zen 1.
bool splits_its_vectors();

// The cores that this process may run on.
int available_cores();
// The processor's own name for itself, or "unknown".
std::string cpu_model();

}  // namespace edgewise
