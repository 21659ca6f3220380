// x86 intrinsics in portable code: SIMDe's, and the few that it lacks.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/adds.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/maddubs.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/packs.h>
#include <simde/x86/avx512/packus.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/setr.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/fma.h>

#include <cmath>
#include <cstring>

namespace edgewise::testing {

// Copies the 32-bit lanes that `mask` names, and touches no others.
inline void copy_lanes(void* to, const void* from, uint16_t mask) {
  for (int lane = 0; lane < 16; ++lane) {
    if (mask >> lane & 1)
      std::memcpy(static_cast<char*>(to) + 4 * lane, static_cast<const char*>(from) + 4 * lane, 4);
  }
}

inline simde__m512 load_lanes(uint16_t mask, const float* from) {
  simde__m512 x{};
  copy_lanes(&x, from, mask);
  return x;
}

template <class Vector>
void store_lanes(void* to, uint16_t mask, Vector x) {
  copy_lanes(to, &x, mask);
}

// As cvtps2dq, which gives the lowest integer for NaN and for whatever else does not fit.
template <class Ints, class Floats>
Ints round_lanes(Floats x) {
  Ints rounded;
  for (size_t at = 0; at < sizeof x; at += 4) {
    float real;
    std::memcpy(&real, reinterpret_cast<const char*>(&x) + at, 4);
    const int32_t whole = std::abs(real) < 0x1p31f ? static_cast<int32_t>(std::nearbyint(real)) : INT32_MIN;
    std::memcpy(reinterpret_cast<char*>(&rounded) + at, &whole, 4);
  }
  return rounded;
}

}  // namespace edgewise::testing

#define __mmask16 simde__mmask16
#define _mm512_maskz_loadu_ps edgewise::testing::load_lanes
#define _mm512_mask_storeu_ps edgewise::testing::store_lanes
#define _mm512_mask_storeu_epi32 edgewise::testing::store_lanes
#define _mm512_cvtps_epi32 edgewise::testing::round_lanes<simde__m512i>
#undef _mm256_cvtps_epi32
#define _mm256_cvtps_epi32 edgewise::testing::round_lanes<simde__m256i>
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#undef _mm512_madd_epi16  // SIMDe 0.7.4 gives its alias the wrong parameters
#define _mm512_madd_epi16 simde_mm512_madd_epi16
