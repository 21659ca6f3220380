// Kernels that move elements without arithmetic.
#pragma once

#include "kernels/vector/overlap.h"
#include "kernels/vector/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

#if HWY_ARCH_X86

// A shuffle picks from 16 entries by the low bits of an index, or gives zero for a negative one. Lowering a
// 7-bit index by 16 at a time therefore visits each row of the table up to its own. The rows are stored as
// differences, so that all but that one cancel.
class ByteTable {
 public:
  explicit ByteTable(const uint8_t* table) {
    for (int row = 0; row < 16; ++row) {
      rows_[row] = hn::LoadDup128(kBytes, table + 16 * row);
      if (row % 8 > 0) rows_[row] = hn::Xor(rows_[row], hn::LoadDup128(kBytes, table + 16 * (row - 1)));
    }
  }

  HWY_INLINE Bytes operator()(Bytes x) const {
    const Bytes top_bit = hn::Set(kBytes, 0x80);
    Bytes index = hn::AndNot(top_bit, x), low = hn::Zero(kBytes), high = low;
    EW_UNROLL for (int row = 0; row < 8; ++row, index -= hn::Set(kBytes, 16)) {
      low = hn::Xor(low, hn::TableLookupBytesOr0(rows_[row], index));
      high = hn::Xor(high, hn::TableLookupBytesOr0(rows_[8 + row], index));
    }
    return hn::IfThenElse(hn::TestBit(x, top_bit), high, low);
  }

 private:
  Bytes rows_[16];
};

#elif HWY_ARCH_ARM_A64

// tbx picks from 64 entries, and keeps what it has for an index past them.
class ByteTable {
 public:
  explicit ByteTable(const uint8_t* table) {
    for (int i = 0; i < 16; ++i) quarters_[i / 4].val[i % 4] = vld1q_u8(table + 16 * i);
  }

  HWY_INLINE Bytes operator()(Bytes x) const {
    uint8x16_t y = vqtbl4q_u8(quarters_[0], x.raw);
    EW_UNROLL for (int i = 1; i < 4; ++i) y = vqtbx4q_u8(y, quarters_[i], (x - hn::Set(kBytes, 64 * i)).raw);
    return Bytes(y);
  }

 private:
  uint8x16x4_t quarters_[4];
};

#endif

inline void lookup(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count) {
  int64_t i = 0;
#if HWY_ARCH_X86 || HWY_ARCH_ARM_A64  // ARMv7's tables hold 32 entries, which is no quicker than loads
  const ByteTable entries(table);
  for (; i + 4 * kLanes <= count; i += 4 * kLanes)
    hn::StoreU(entries(hn::LoadU(kBytes, x + i)), kBytes, y + i);
#endif
  for (; i < count; ++i) y[i] = table[x[i]];
}

template <class T>
void interleave(const T* a, const T* b, T* y, int64_t count) {
  constexpr hn::Full128<T> kTag;  // wider vectors would need a second shuffle, and gain nothing
  constexpr int64_t kStep = 16 / sizeof(T);
  if (count < kStep) {
    for (int64_t i = 0; i < count; ++i) y[2 * i] = a[i], y[2 * i + 1] = b[i];
    return;
  }
  for_each_overlapping<kStep>(count, [=](int64_t i) EW_INLINE_LAMBDA {
    const auto first = hn::LoadU(kTag, a + i), second = hn::LoadU(kTag, b + i);
    hn::StoreU(hn::InterleaveLower(kTag, first, second), kTag, y + 2 * i);
    hn::StoreU(hn::InterleaveUpper(kTag, first, second), kTag, y + 2 * i + kStep);
  });
}

template <class T>
void interleave_three(const T* a, const T* b, const T* c, T* y, int64_t count) {
  constexpr hn::Full128<T> kTag;
  constexpr int64_t kStep = 16 / sizeof(T);
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep)
    hn::StoreInterleaved3(hn::LoadU(kTag, a + i), hn::LoadU(kTag, b + i), hn::LoadU(kTag, c + i), kTag,
                          y + 3 * i);
  for (; i < count; ++i) y[3 * i] = a[i], y[3 * i + 1] = b[i], y[3 * i + 2] = c[i];
}

template <class T>
inline constexpr Interleavers<T> kInterleavers{interleave<T>, interleave_three<T>};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
