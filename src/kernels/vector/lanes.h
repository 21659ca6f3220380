// The files of this folder are kernels for any vector width, written with Highway. A file such as
// x86/avx2.cpp picks the instruction set and includes them. Only functions between HWY_BEFORE_NAMESPACE and
// HWY_AFTER_NAMESPACE use that set, so nothing that they share with other files can hold its instructions.
#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "kernels/inline.h"
#include "kernels/kernels.h"

#define EW_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::Rebind<int32_t, FloatTag>;
using LevelTag = hn::Rebind<uint8_t, FloatTag>;  // as many bytes as there are floats
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
inline constexpr LevelTag kLevels;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// Loads and stores whole vectors.
struct Whole {
  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    return hn::LoadU(tag, from);
  }
  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    hn::StoreU(vector, tag, to);
  }
};

// Loads and stores the first `count` lanes, and touches no memory past them.
struct Part {
  int64_t count;

  template <class Tag>
  static constexpr bool kHasMasks = HWY_TARGET <= HWY_AVX3 ||
                                    (HWY_TARGET == HWY_AVX2 && sizeof(hn::TFromD<Tag>) == 4);

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    if constexpr (kHasMasks<Tag>) return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
    hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())] = {};
    std::memcpy(lanes, from, count * sizeof *from);
    return hn::LoadU(tag, lanes);
  }
  template <class Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    if constexpr (kHasMasks<Tag>) return hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
    hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())];
    hn::StoreU(vector, tag, lanes);
    std::memcpy(to, lanes, count * sizeof *to);
  }
};

// Calls body(index, access) for each vector of `count` elements, where `access` is Whole or, at the end,
// Part.
template <int64_t kStep = kLanes, class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kStep <= count; index += kStep) body(index, Whole{});
  if (index < count) body(index, Part{count - index});
}

struct Bounds {
  Floats low, high;

  explicit Bounds(const ops::Clamp& clamp)
      : low(hn::Set(kFloats, clamp.low)), high(hn::Set(kFloats, clamp.high)) {}
  // On x86, Min and Max give their second operand where either is NaN. The order of operands uses that.
  HWY_INLINE Floats keeping_nan(Floats x) const { return hn::Min(high, hn::Max(low, x)); }
  HWY_INLINE Floats lowering_nan(Floats x) const { return hn::Min(hn::Max(x, low), high); }
};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
