// The few instructions that the GEMM kernels need, under one name for both register widths. The tests also
// compile this over SIMDe, to run it on CPUs that lack them.
#pragma once

#if defined(EDGEWISE_SIMDE)
#include EDGEWISE_SIMDE
#else
#include <immintrin.h>
#endif

#include <cstdint>

#include "engine/kernels/inline.h"

namespace edgewise::kernels::x86 {

// Keeps an update of `sum` in its place. Compilers otherwise hoist all of a tile's products above its
// additions, and then spill the sums.
template <class Vector>
EW_INLINE void pin([[maybe_unused]] Vector& sum) {
#if !defined(EDGEWISE_SIMDE)
  asm volatile("" : "+v"(sum));
#endif
}

template <class Sums>
EW_INLINE void pin_in_memory(Sums& sums) {
  asm volatile("" : "+m"(sums));
}

// 16 registers of 8 lanes. Integer sums have a type with 32-bit lanes: GCC keeps a second copy of each sum
// whose type is the intrinsics' own.
struct Ymm {
  using Floats = __m256;
  using Ints = int32_t __attribute__((vector_size(32)));
  using Raw = __m256i;
  using Mask = __m256i;
  static constexpr int kLanes = 8;

  static EW_INLINE Mask first(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  static EW_INLINE Floats load(const float* from) { return _mm256_loadu_ps(from); }
  static EW_INLINE Floats load(const float* from, Mask mask) { return _mm256_maskload_ps(from, mask); }
  static EW_INLINE Ints load(const void* from) {
    return Ints(_mm256_loadu_si256(static_cast<const Raw*>(from)));
  }
  static EW_INLINE void store(Floats x, float* to) { _mm256_storeu_ps(to, x); }
  static EW_INLINE void store(Floats x, float* to, Mask mask) { _mm256_maskstore_ps(to, mask, x); }
  static EW_INLINE void store(Ints x, int32_t* to) {
    _mm256_storeu_si256(reinterpret_cast<Raw*>(to), Raw(x));
  }
  static EW_INLINE void store(Ints x, int32_t* to, Mask mask) { _mm256_maskstore_epi32(to, mask, Raw(x)); }
  static EW_INLINE Floats splat(float x) { return _mm256_set1_ps(x); }
  static EW_INLINE Ints splat(int32_t x) { return Ints(_mm256_set1_epi32(x)); }

  static EW_INLINE Floats add(Floats a, Floats b) { return _mm256_add_ps(a, b); }
  static EW_INLINE Ints add(Ints a, Ints b) { return Ints(_mm256_add_epi32(Raw(a), Raw(b))); }
  // Minimum and maximum give their second operand where either is NaN.
  static EW_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  static EW_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  static EW_INLINE Floats fmadd(Floats x, Floats w, Floats sum) { return _mm256_fmadd_ps(x, w, sum); }
  static EW_INLINE Ints add_words(Ints a, Ints b) { return Ints(_mm256_add_epi16(Raw(a), Raw(b))); }
  static EW_INLINE Ints maddwd(Ints x, Ints w) { return Ints(_mm256_madd_epi16(Raw(x), Raw(w))); }
  static EW_INLINE Ints maddubsw(Ints x, Ints w) { return Ints(_mm256_maddubs_epi16(Raw(x), Raw(w))); }
#if defined(__AVXVNNI__) || defined(EDGEWISE_SIMDE)
  static EW_INLINE Ints dpwssd(Ints sum, Ints x, Ints w) {
    return Ints(_mm256_dpwssd_avx_epi32(Raw(sum), Raw(x), Raw(w)));
  }
  static EW_INLINE Ints dpbusd(Ints sum, Ints x, Ints w) {
    return Ints(_mm256_dpbusd_avx_epi32(Raw(sum), Raw(x), Raw(w)));
  }
  // The next two saturate. Packs work on 128 bits at a time, and to_bytes() restores the order.
  static EW_INLINE Raw to_words(Floats a, Floats b, int16_t addend) {
    return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)),
                             _mm256_set1_epi16(addend));
  }
  static EW_INLINE Raw to_bytes(Raw a, Raw b, char lowest) {
    const Raw order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return _mm256_max_epu8(_mm256_permutevar8x32_epi32(_mm256_packus_epi16(a, b), order),
                           _mm256_set1_epi8(lowest));
  }
#endif
};

#if defined(__AVX512BW__) || defined(EDGEWISE_SIMDE)
// 32 registers of 16 lanes.
struct Zmm {
  using Floats = __m512;
  using Ints = int32_t __attribute__((vector_size(64)));
  using Raw = __m512i;
  using Mask = __mmask16;
  static constexpr int kLanes = 16;

  static EW_INLINE Mask first(int count) { return static_cast<Mask>((1u << count) - 1); }
  static EW_INLINE Floats load(const float* from) { return _mm512_loadu_ps(from); }
  static EW_INLINE Floats load(const float* from, Mask mask) { return _mm512_maskz_loadu_ps(mask, from); }
  static EW_INLINE Ints load(const void* from) { return Ints(_mm512_loadu_si512(from)); }
  static EW_INLINE void store(Floats x, float* to) { _mm512_storeu_ps(to, x); }
  static EW_INLINE void store(Floats x, float* to, Mask mask) { _mm512_mask_storeu_ps(to, mask, x); }
  static EW_INLINE void store(Ints x, int32_t* to) { _mm512_storeu_si512(to, Raw(x)); }
  static EW_INLINE void store(Ints x, int32_t* to, Mask mask) { _mm512_mask_storeu_epi32(to, mask, Raw(x)); }
  static EW_INLINE Floats splat(float x) { return _mm512_set1_ps(x); }
  static EW_INLINE Ints splat(int32_t x) { return Ints(_mm512_set1_epi32(x)); }

  static EW_INLINE Floats add(Floats a, Floats b) { return _mm512_add_ps(a, b); }
  static EW_INLINE Ints add(Ints a, Ints b) { return Ints(_mm512_add_epi32(Raw(a), Raw(b))); }
  static EW_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
  static EW_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
  static EW_INLINE Floats fmadd(Floats x, Floats w, Floats sum) { return _mm512_fmadd_ps(x, w, sum); }
  static EW_INLINE Ints maddwd(Ints x, Ints w) { return Ints(_mm512_madd_epi16(Raw(x), Raw(w))); }
  static EW_INLINE Ints maddubsw(Ints x, Ints w) { return Ints(_mm512_maddubs_epi16(Raw(x), Raw(w))); }
#if defined(__AVX512VNNI__) || defined(EDGEWISE_SIMDE)
  static EW_INLINE Ints dpwssd(Ints sum, Ints x, Ints w) {
    return Ints(_mm512_dpwssd_epi32(Raw(sum), Raw(x), Raw(w)));
  }
  static EW_INLINE Ints dpbusd(Ints sum, Ints x, Ints w) {
    return Ints(_mm512_dpbusd_epi32(Raw(sum), Raw(x), Raw(w)));
  }
  static EW_INLINE Raw to_words(Floats a, Floats b, int16_t addend) {
    return _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(a), _mm512_cvtps_epi32(b)),
                             _mm512_set1_epi16(addend));
  }
  static EW_INLINE Raw to_bytes(Raw a, Raw b, char lowest) {
    const Raw order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_max_epu8(_mm512_permutexvar_epi32(order, _mm512_packus_epi16(a, b)),
                           _mm512_set1_epi8(lowest));
  }
#endif
};
#endif

}  // namespace edgewise::kernels::x86
