// The x86 GEMM kernels: 32 bits of each row's inputs are broadcast against a panel of weights.
#pragma once

#include <cstring>

#include "engine/kernels/kernels.h"
#include "engine/kernels/tiling.h"
#include "engine/kernels/x86/registers.h"

namespace edgewise::kernels::x86 {

template <class Dot, int kRows, int kVectors>
struct BroadcastTile {
  using R = typename Dot::Register;
  using Input = typename Dot::Input;
  using Sum = SumOf<Input>;
  using Vector = decltype(R::splat(Sum{}));
  using Sums = Vector[kRows][kVectors];

  static EW_INLINE Vector broadcast(const Input* input) {
    Sum lane;
    std::memcpy(&lane, input, sizeof lane);
    return R::splat(lane);
  }

  // Where the inner loop has got to in the panel, and in the memory that it prefetches.
  struct Cursor {
    const WeightOf<Input>* weights;
    uintptr_t upcoming, pace;
  };

  static EW_INLINE void accumulate(const Input* const (&rows)[kRows], int64_t k, int64_t end, Cursor& at,
                                   Sums& sums) {
    constexpr int kStep = R::kLanes * Dot::kDepth;
    do {
      Vector w[kVectors];
      EW_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = R::load(at.weights + v * kStep);
      at.weights += kVectors * kStep;
      Prefetcher::fetch(at.upcoming);
      at.upcoming += at.pace;
      EW_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector x = broadcast(rows[r] + k);
        EW_UNROLL for (int v = 0; v < kVectors; ++v) Dot::accumulate(sums[r][v], x, w[v]);
      }
      k += Dot::kDepth;
    } while (k != end);
  }

  // The 16-bit sums of a run take the registers, and the 32-bit ones wait in memory.
  static EW_INLINE void accumulate_in_runs(const Input* const (&rows)[kRows], int64_t k, int64_t end,
                                           Cursor& at, Sums& sums) {
    for (; k < end; k += Dot::kRun) {
      Sums narrow;
      EW_UNROLL for (auto& row : narrow) { EW_UNROLL for (Vector& sum : row) sum = R::splat(0); }
      accumulate(rows, k, k + Dot::kRun < end ? k + Dot::kRun : end, at, narrow);
      EW_UNROLL for (int r = 0; r < kRows; ++r) {
        EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            R::add(sums[r][v], Dot::widen(narrow[r][v]));
      }
      pin_in_memory(sums);
    }
  }

  static EW_INLINE void multiply(const ArgumentsOf<Dot>& g, int64_t first_row, Prefetcher& ahead,
                                 Sums& sums) {
    const Input* rows[kRows];
    EW_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = g.input + g.row_offsets[first_row + r];
    Cursor at{g.weights, ahead.next, ahead.pace()};
    // As a do-while loop, this makes GCC 12 spill the sums.
    for (const Segment* segment = g.segments; segment != g.segments + g.segment_count; ++segment) {
      if constexpr (requires { Dot::kRun; }) {
        accumulate_in_runs(rows, segment->offset, segment->offset + segment->length, at, sums);
      } else {
        accumulate(rows, segment->offset, segment->offset + segment->length, at, sums);
      }
    }
    ahead.next = at.upcoming;
  }

  // `mask` is absent for a full vector.
  template <class... Mask>
  static EW_INLINE void finish(const ArgumentsOf<Dot>& g, int64_t first_row, int v, Sums& sums,
                               Mask... mask) {
    if constexpr (std::is_floating_point_v<Sum>) {
      if (const float* residual = g.residual) {
        residual += first_row * g.residual_stride + v * R::kLanes;
        EW_UNROLL for (int r = 0; r < kRows; ++r) {
          sums[r][v] = R::add(sums[r][v], R::load(residual + r * g.residual_stride, mask...));
        }
      }
      const Vector low = R::splat(g.clamp.low), high = R::splat(g.clamp.high);
      EW_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = R::min(high, R::max(low, sums[r][v]));
    }
    const int64_t stride = g.output_stride;
    Sum* output = g.output + first_row * stride + v * R::kLanes;
    EW_UNROLL for (int r = 0; r < kRows; ++r) R::store(sums[r][v], output + r * stride, mask...);
  }

  // As Rounder in vector/rounding.h, which these files cannot use: they are also compiled over SIMDe.
  // Four vectors are packed at once, so a narrow tile goes several rows at a time. NaN and values below the
  // range of int32 convert to the lowest integer, so the lower bound can wait for the bytes.
  static EW_INLINE void requantize(const Requantization<int32_t>& q, int64_t first_row, const Sums& sums) {
    using Floats = typename R::Floats;
    constexpr int kRowsAtOnce = 4 / kVectors, kColumns = kVectors * R::kLanes;
    const auto zero_point = static_cast<int16_t>(q.rounding.zero_point);
    const auto lowest = static_cast<char>(_mm_cvtss_si32(_mm_set_ss(q.rounding.clamp.low)) + zero_point);
    const Floats high = R::splat(q.rounding.clamp.high);
    Floats scales[kVectors], offsets[kVectors];
    EW_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales[v] = R::load(q.scales + v * R::kLanes);
      offsets[v] = R::load(q.offsets + v * R::kLanes);
    }
    const int64_t stride = q.output_stride;
    uint8_t* output = q.output + first_row * stride;
    EW_UNROLL for (int top = 0; top < kRows; top += kRowsAtOnce) {
      Floats x[4];
      EW_UNROLL for (int i = 0; i < 4; ++i) {
        const int r = top + i / kVectors < kRows ? top + i / kVectors : top, v = i % kVectors;
        x[i] = R::min(high, __builtin_convertvector(sums[r][v], Floats) * scales[v] + offsets[v]);
      }
      const auto bytes =
          R::to_bytes(R::to_words(x[0], x[1], zero_point), R::to_words(x[2], x[3], zero_point), lowest);
      EW_UNROLL for (int r = 0; r < kRowsAtOnce; ++r) {
        if (top + r < kRows)
          std::memcpy(output + (top + r) * stride, reinterpret_cast<const char*>(&bytes) + r * kColumns,
                      kColumns);
      }
    }
  }

  static EW_NOINLINE void run(const ArgumentsOf<Dot>& g, int64_t first_row, int64_t tiles,
                              Prefetcher& ahead) {
    for (; tiles > 0; --tiles, first_row += kRows) {
      Sums sums;
      EW_UNROLL for (int r = 0; r < kRows; ++r) {
        const Sum* initial = g.initial + (first_row + r) * g.initial_stride;
        EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = R::load(initial + v * R::kLanes);
      }
      multiply(g, first_row, ahead, sums);
      if constexpr (Dot::kRequantizes) {
        if (g.requantization) {
          requantize(*g.requantization, first_row, sums);
          continue;
        }
      }
      EW_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int left = static_cast<int>(g.columns) - v * R::kLanes;
        if (left >= R::kLanes) {
          finish(g, first_row, v, sums);
        } else if (left > 0) {
          finish(g, first_row, v, sums, R::first(left));
        }
      }
    }
  }
};

template <class Dot, class R, class In>
struct BroadcastDot : DotDefaults {
  using Register = R;
  using Input = In;
  static constexpr int kDepth = 4 / sizeof(In), kColumns = R::kLanes;
  template <int kRows, int kVectors>
  using Tile = BroadcastTile<Dot, kRows, kVectors>;
};

template <class R>
struct Fmadd : BroadcastDot<Fmadd<R>, R, float> {
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) { sum = R::fmadd(x, w, sum); }
};

// Pairs of 16-bit products, summed in 32 bits.
template <class R>
struct Maddwd : BroadcastDot<Maddwd<R>, R, int16_t> {
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) {
    sum = R::add(sum, R::maddwd(x, w));
    pin(sum);
  }
};

// Pairs of 8-bit products are summed in 16 bits, with saturation, and then widened by a product with ones.
template <class R>
struct Maddubsw : BroadcastDot<Maddubsw<R>, R, uint8_t> {
  static constexpr bool kNeedsSmallPairs = true;
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) {
    sum = R::add(sum, R::maddwd(R::maddubsw(x, w), R::splat(0x00010001)));
    pin(sum);
  }
};

// With weights from -8 to 7, a lane's 16 products in a run are within 16 * 255 * 8 = 32,640, so they are
// summed in 16 bits and widened once.
template <class R>
struct MaddubswRuns : BroadcastDot<MaddubswRuns<R>, R, uint8_t> {
  static constexpr int64_t kRun = 32;  // inputs
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) {
    sum = R::add_words(sum, R::maddubsw(x, w));
    pin(sum);
  }
  static EW_INLINE auto widen(auto sum) { return R::maddwd(sum, R::splat(0x00010001)); }
};

// VNNI does either job in one instruction, and without saturation.
template <class R>
struct Dpwssd : BroadcastDot<Dpwssd<R>, R, int16_t> {
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) {
    sum = R::dpwssd(sum, x, w);
    pin(sum);
  }
};

template <class R>
struct Dpbusd : BroadcastDot<Dpbusd<R>, R, uint8_t> {
  // Only here are products so quick that storing and loading the sums takes a noticeable time.
  static constexpr bool kRequantizes = true;
  static EW_INLINE void accumulate(auto& sum, auto x, auto w) {
    sum = R::dpbusd(sum, x, w);
    pin(sum);
  }
};

}  // namespace edgewise::kernels::x86
