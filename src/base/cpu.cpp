#include "base/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace edgewise {
namespace {

#if defined(__x86_64__)

struct CpuidLeaf {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;

  // All zero where the CPU lacks the leaf.
  explicit CpuidLeaf(uint32_t leaf, uint32_t subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
};

// The compiler's checks include the system's support for the wider registers.
bool has_instructions(Isa isa) {
  switch (isa) {
    case Isa::kAvx2:
      return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2");
    case Isa::kAvxVnni: return has_instructions(Isa::kAvx2) && (CpuidLeaf(7, 1).eax >> 4 & 1);
    case Isa::kAvx512:
      return has_instructions(Isa::kAvx2) && __builtin_cpu_supports("avx512f") &&
             __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl");
    case Isa::kAvx512Vnni: return has_instructions(Isa::kAvx512) && __builtin_cpu_supports("avx512vnni");
    default: return false;
  }
}

#elif defined(__aarch64__)

// The bits are the kernel's, spelled out because older C libraries lack some of their names.
bool has_instructions(Isa isa) {
  const auto has = [](unsigned long word, int bit) { return (getauxval(word) >> bit & 1) != 0; };
  switch (isa) {
    case Isa::kNeon: return has(AT_HWCAP, 1);                                           // ASIMD
    case Isa::kNeonFp16: return has_instructions(Isa::kNeon) && has(AT_HWCAP, 10);      // ASIMDHP
    case Isa::kNeonDot: return has_instructions(Isa::kNeonFp16) && has(AT_HWCAP, 20);   // ASIMDDP
    case Isa::kNeonI8mm: return has_instructions(Isa::kNeonDot) && has(AT_HWCAP2, 13);  // I8MM
    default: return false;
  }
}

#elif defined(__arm__)

// The kernels use fused multiply-add and fp16 conversions, which VFPv4 brings.
bool has_instructions(Isa isa) {
  constexpr unsigned long kNeeded = HWCAP_ARM_NEON | HWCAP_ARM_VFPv4;
  return isa == Isa::kNeon && (getauxval(AT_HWCAP) & kNeeded) == kNeeded;
}

#else

bool has_instructions(Isa /*isa*/) { return false; }

#endif

}  // namespace

std::vector<Isa> all_isas() {
  std::vector<Isa> isas(names_of(Isa{}).size());
  for (size_t i = 0; i < isas.size(); ++i) isas[i] = static_cast<Isa>(i);
  return isas;
}

bool cpu_supports(Isa isa) { return isa == Isa::kScalar || has_instructions(isa); }

Isa best_isa() {
  static const Isa best = [] {
    std::vector<Isa> isas = all_isas();
    while (!cpu_supports(isas.back())) isas.pop_back();
    return isas.back();
  }();
  return best;
}

bool is_double_pumped() {
#if defined(__x86_64__)
  // Zen 4 is the only part of its family with AVX-512.
  return __builtin_cpu_is("znver1") || (__builtin_cpu_is("amdfam19h") && __builtin_cpu_supports("avx512f"));
#else
  return false;
#endif
}

bool has_one_vector_multiplier() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

}  // namespace edgewise
