// The files of this folder are kernels for any vector width, written with Highway. A file such as
// x86/avx2.cpp picks the instruction set and includes them. Only functions between HWY_BEFORE_NAMESPACE and
// HWY_AFTER_NAMESPACE use that set, so its instructions cannot leak into code that other files share.
#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "engine/kernels/inline.h"
#include "engine/kernels/kernels.h"

#define EW_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::Rebind<int32_t, FloatTag>;
using U8Tag = hn::Rebind<uint8_t, FloatTag>;  // as many bytes as there are floats
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
inline constexpr U8Tag kU8;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// Loads and stores all the lanes of a vector.
struct FullVector {
  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    return hn::LoadU(tag, from);
  }
  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    hn::StoreU(vector, tag, to);
  }
};

// Loads and stores the first `count` lanes, and touches no memory past them. Without mask instructions it
// recurses: the whole lower half of the vector if that fits, and then a part of the next half.
struct PartialVector {
  int64_t count;

  template <class Tag>
  static constexpr bool kHasMasks = HWY_TARGET <= HWY_AVX3 ||
                                    (HWY_TARGET == HWY_AVX2 && sizeof(hn::TFromD<Tag>) == 4);

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    constexpr int kHalf = hn::MaxLanes(Tag()) / 2;
    if constexpr (kHasMasks<Tag>) {
      return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
    } else if constexpr (kHalf == 0) {
      return count > 0 ? hn::LoadU(tag, from) : hn::Zero(tag);
    } else {
      const hn::Half<Tag> half;
      const int whole = static_cast<int>(count) >= kHalf ? kHalf : 0;
      const auto rest = PartialVector{count - whole}.load(half, from + whole);
      return whole ? hn::Combine(tag, rest, hn::LoadU(half, from)) : hn::Combine(tag, hn::Zero(half), rest);
    }
  }

  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    constexpr int kHalf = hn::MaxLanes(Tag()) / 2;
    if constexpr (kHasMasks<Tag>) {
      hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
    } else if constexpr (kHalf == 0) {
      if (count > 0) hn::StoreU(vector, tag, to);
    } else {
      const hn::Half<Tag> half;
      const int whole = static_cast<int>(count) >= kHalf ? kHalf : 0;
      auto rest = hn::LowerHalf(half, vector);
      if (whole) {
        hn::StoreU(rest, half, to);
        rest = hn::UpperHalf(half, vector);
      }
      PartialVector{count - whole}.store(rest, half, to + whole);
    }
  }
};

// Calls body(index, access) for each vector of `count` elements. `access` is a PartialVector for the tail.
template <int64_t kStep = kLanes, class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kStep <= count; index += kStep) body(index, FullVector{});
  if (index < count) body(index, PartialVector{count - index});
}

// Highway's Max and Min treat NaN as each instruction set does. If `x` is NaN, the keeping_nan functions give
// `x` and max_dropping_nan() gives `bound`. maximum() and minimum() give NaN if either operand is NaN.
#if HWY_ARCH_ARM
HWY_INLINE Floats max_keeping_nan(Floats bound, Floats x) { return Floats(vmaxq_f32(bound.raw, x.raw)); }
HWY_INLINE Floats min_keeping_nan(Floats bound, Floats x) { return Floats(vminq_f32(bound.raw, x.raw)); }
HWY_INLINE Floats max_dropping_nan(Floats bound, Floats x) {
  return HWY_ARCH_ARM_A64 ? hn::Max(x, bound) : hn::IfThenElse(x > bound, x, bound);
}
HWY_INLINE Floats maximum(Floats a, Floats b) { return max_keeping_nan(a, b); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return min_keeping_nan(a, b); }
#else
// x86 gives the second operand where either is NaN.
HWY_INLINE Floats max_keeping_nan(Floats bound, Floats x) { return hn::Max(bound, x); }
HWY_INLINE Floats min_keeping_nan(Floats bound, Floats x) { return hn::Min(bound, x); }
HWY_INLINE Floats max_dropping_nan(Floats bound, Floats x) { return hn::Max(x, bound); }
HWY_INLINE Floats maximum(Floats a, Floats b) { return hn::IfThenElse(a == a, hn::Max(a, b), a); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return hn::IfThenElse(a == a, hn::Min(a, b), a); }
#endif

#if HWY_ARCH_ARM_V7
// ARMv7 NEON only estimates quotients and roots, so the scalar unit computes them. This operator is a better
// match than Highway's template.
HWY_INLINE Floats operator/(Floats a, Floats b) {
  return Floats(
      float32x4_t{a.raw[0] / b.raw[0], a.raw[1] / b.raw[1], a.raw[2] / b.raw[2], a.raw[3] / b.raw[3]});
}
HWY_INLINE Floats square_root(Floats x) {
  return Floats(float32x4_t{__builtin_sqrtf(x.raw[0]), __builtin_sqrtf(x.raw[1]), __builtin_sqrtf(x.raw[2]),
                            __builtin_sqrtf(x.raw[3])});
}
#else
HWY_INLINE Floats square_root(Floats x) { return hn::Sqrt(x); }
#endif

struct Bounds {
  Floats low, high;

  explicit Bounds(const ops::Clamp& clamp)
      : low(hn::Set(kFloats, clamp.low)), high(hn::Set(kFloats, clamp.high)) {}
  HWY_INLINE Floats keeping_nan(Floats x) const { return min_keeping_nan(high, max_keeping_nan(low, x)); }
  HWY_INLINE Floats lowering_nan(Floats x) const { return hn::Min(max_dropping_nan(low, x), high); }
};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
