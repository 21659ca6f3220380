#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace edgewise {

// The instruction sets that have kernels. Of those that one CPU can have, the slowest is first.
enum class Isa { kScalar, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kNeon, kNeonFp16, kNeonDot, kNeonI8mm };

inline std::span<const std::string_view> names_of(Isa /*unused*/) {
  static constexpr std::string_view kNames[] = {"scalar", "avx2",      "avx-vnni", "avx512",   "avx512-vnni",
                                                "neon",   "neon-fp16", "neon-dot", "neon-i8mm"};
  return kNames;
}

std::vector<Isa> all_isas();
bool cpu_supports(Isa isa);
Isa best_isa();

// Whether integer vector multiplications share one pipe, as on AMD's Zen 1 and 2. A matrix kernel that
// `needs_small_pairs` multiplies twice for each sum, and is then no quicker than the one for 16-bit factors.
bool has_one_vector_multiplier();
// Whether its widest instructions run as two halves, as on AMD's Zen 1 and Zen 4.
bool splits_its_vectors();

// The cores that this process may run on.
std::vector<int> allowed_cores();
int available_cores();
// Keeps this thread, and those that it starts, on these cores. False if the system refuses.
bool keep_to_cores(const std::vector<int>& cores);

// Those of `cores` that are not the little ones of a mixed CPU. `folder` describes them, as sysfs does.
std::vector<int> big_cores_among(const std::vector<int>& cores, const std::string& folder);
// How many of the cores that the process started with are big. All are, where they are alike.
int big_cores();
// Keeps this thread, and those that it starts, on the big cores if `threads` fit there. Otherwise it may use
// all.
void prefer_big_cores(int threads);
// The processor's own name for itself, or for its kinds of core; or "unknown".
std::string cpu_model();
// Names the kinds of core that the text of an Arm machine's /proc/cpuinfo lists: "Cortex-A55 + Cortex-A76".
std::string name_arm_cores(std::string_view cpuinfo);

}  // namespace edgewise
