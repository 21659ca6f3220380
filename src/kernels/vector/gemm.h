// The matrix kernel. A tile of sums stays in registers while inputs are broadcast against a panel of weights.
//
// `Dot` supplies the arithmetic: the types Input and Sum, the number kDepth of inputs that share a 32-bit
// lane, and load(), broadcast() and accumulate().
#pragma once

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

struct FloatDot {
  using Input = float;
  using Sum = float;
  static constexpr int64_t kDepth = 1;
  static HWY_INLINE Floats load(const float* weights) { return hn::LoadU(kFloats, weights); }
  static HWY_INLINE Floats broadcast(const float* input) { return hn::Set(kFloats, *input); }
  static HWY_INLINE Floats accumulate(Floats sum, Floats x, Floats w) { return hn::MulAdd(x, w, sum); }
};

template <class Dot>
using ArgumentsOf = GemmArguments<typename Dot::Input>;

// Walks through the next panel, a cache line for each step of the inner loop, so that its trip from memory is
// spread over this panel's work.
struct Prefetcher {
  uintptr_t next, end;

  // The bytes to advance by at each step: none, once the panel is done.
  HWY_INLINE uintptr_t pace() const { return next < end ? 64 : 0; }
};

template <class Dot, int kRows, int kVectors>
struct GemmTile {
  using SumTag = hn::Rebind<typename Dot::Sum, FloatTag>;
  using Sums = hn::Vec<SumTag>[kRows][kVectors];

  static HWY_INLINE void multiply(const ArgumentsOf<Dot>& g, int64_t first_row, Prefetcher& ahead,
                                  Sums& sums) {
    const typename Dot::Input* rows[kRows];
    EW_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = g.input + g.row_offsets[first_row + r];
    const typename Dot::Input* weights = g.weights;
    uintptr_t upcoming = ahead.next;
    const uintptr_t pace = ahead.pace();
    for (const Segment* segment = g.segments; segment != g.segments + g.segment_count; ++segment) {
      const int64_t end = segment->offset + segment->length;
      int64_t k = segment->offset;
      do {
        hn::Vec<SumTag> w[kVectors];
        EW_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = Dot::load(weights + v * kLanes * Dot::kDepth);
        weights += kVectors * kLanes * Dot::kDepth;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights, where no pointer may
        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
        upcoming += pace;
        EW_UNROLL for (int r = 0; r < kRows; ++r) {
          const auto x = Dot::broadcast(rows[r] + k);
          EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Dot::accumulate(sums[r][v], x, w[v]);
        }
        k += Dot::kDepth;
      } while (k != end);
    }
    ahead.next = upcoming;
  }

  template <class Access>
  static HWY_INLINE void finish(const ArgumentsOf<Dot>& g, int64_t first_row, int v, Access access,
                                Sums& sums) {
    const int64_t stride = g.output_stride;
    const int64_t start = first_row * stride + v * kLanes;
    if constexpr (std::is_floating_point_v<typename Dot::Sum>) {
      if (const float* residual = g.residual) {
        EW_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] +=
            access.load(kFloats, residual + (first_row + r) * g.residual_stride + v * kLanes);
      }
      const Bounds bounds(g.clamp);
      EW_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = bounds.keeping_nan(sums[r][v]);
    }
    typename Dot::Sum* output = g.output + start;
    EW_UNROLL for (int r = 0; r < kRows; ++r) access.store(sums[r][v], SumTag(), output + r * stride);
  }

  static HWY_NOINLINE void run(const ArgumentsOf<Dot>& g, int64_t first_row, int64_t tiles,
                               Prefetcher& ahead) {
    for (; tiles > 0; --tiles, first_row += kRows) {
      Sums sums;
      EW_UNROLL for (int r = 0; r < kRows; ++r) {
        const typename Dot::Sum* initial = g.initial + (first_row + r) * g.initial_stride;
        EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::LoadU(SumTag(), initial + v * kLanes);
      }
      multiply(g, first_row, ahead, sums);
      EW_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t left = g.columns - v * kLanes;
        if (left >= kLanes) {
          finish(g, first_row, v, Whole{}, sums);
        } else if (left > 0) {
          finish(g, first_row, v, Part{left}, sums);
        }
      }
    }
  }
};

// Runs `tiles` tiles of `height` rows, which is at most kRows.
template <class Dot, int kRows, int kVectors>
HWY_INLINE void gemm_tiles(const ArgumentsOf<Dot>& g, int64_t row, int64_t tiles, int64_t height,
                           Prefetcher& ahead) {
  if constexpr (kRows > 1) {
    if (height < kRows) return gemm_tiles<Dot, kRows - 1, kVectors>(g, row, tiles, height, ahead);
  }
  GemmTile<Dot, kRows, kVectors>::run(g, row, tiles, ahead);
}

// Rows are dealt evenly among the tiles: a last tile of one row would wait on its weights and fill few units.
template <class Dot, int kRows, int kVectors>
void gemm(const ArgumentsOf<Dot>& g) {
  const auto upcoming = reinterpret_cast<uintptr_t>(g.upcoming ? g.upcoming : g.weights);
  Prefetcher ahead{upcoming, upcoming + g.upcoming_bytes};
  const auto rows = static_cast<uint32_t>(g.rows);  // 32-bit division is several times quicker
  const uint32_t tiles = (rows + kRows - 1) / kRows;
  const uint32_t height = rows / tiles, taller = rows % tiles;
  if (taller > 0) gemm_tiles<Dot, kRows, kVectors>(g, 0, taller, height + 1, ahead);
  gemm_tiles<Dot, kRows, kVectors>(g, taller * (height + 1), tiles - taller, height, ahead);
}

template <class Dot, int kRows, int kVectors>
inline constexpr GemmKernel<typename Dot::Input> kGemm{kRows, int64_t{kVectors} * kLanes, Dot::kDepth,
                                                       gemm<Dot, kRows, kVectors>};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
