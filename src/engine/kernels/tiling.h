// What the GEMM kernels of all instruction sets share: how rows are split into register tiles. Files that
// include this are compiled for different instruction sets, so every function here is either always inlined
// or a template over a type that belongs to one file.
#pragma once

#include "engine/kernels/gemm.h"
#include "engine/kernels/inline.h"

namespace edgewise::kernels {

template <class Dot>
using ArgumentsOf = GemmArguments<typename Dot::Input>;

// Prefetches the next panel, one cache line per step of the inner loop, so that its load from memory overlaps
// the work on this panel.
struct Prefetcher {
  uintptr_t next, end;

  // The bytes to advance by at each step: none, once the panel is done.
  EW_INLINE uintptr_t pace() const { return next < end ? 64 : 0; }

  static EW_INLINE void fetch(uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the end of the weights
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }
};

// Runs `tiles` tiles of `height` rows, which is at most kRows.
template <class Dot, int kRows, int kVectors>
EW_INLINE void gemm_tiles(const ArgumentsOf<Dot>& g, uint32_t row, uint32_t tiles, uint32_t height,
                          Prefetcher& ahead) {
  if constexpr (kRows > 1) {
    if (height < kRows) return gemm_tiles<Dot, kRows - 1, kVectors>(g, row, tiles, height, ahead);
  }
  Dot::template Tile<kRows, kVectors>::run(g, row, tiles, ahead);
}

// Rows are distributed evenly among the tiles: a last tile of one row would be bound by loading its weights.
template <class Dot, int kRows, int kVectors>
void gemm(const ArgumentsOf<Dot>& g) {
  const auto upcoming = reinterpret_cast<uintptr_t>(g.upcoming ? g.upcoming : g.weights);
  Prefetcher ahead{upcoming, upcoming + static_cast<uintptr_t>(g.upcoming_bytes)};
  const auto rows = static_cast<uint32_t>(g.rows);  // 32-bit division is several times faster
  const uint32_t tiles = (rows + kRows - 1) / kRows;
  const uint32_t height = rows / tiles, taller = rows % tiles;
  if (taller > 0) gemm_tiles<Dot, kRows, kVectors>(g, 0, taller, height + 1, ahead);
  gemm_tiles<Dot, kRows, kVectors>(g, taller * (height + 1), tiles - taller, height, ahead);
}

// The defaults of a `Dot`, which wraps one multiply-accumulate instruction. A `Dot` also names its Input
// type, the kDepth inputs that share a lane, the kColumns of a vector of weights, and its Tile.
struct DotDefaults {
  static constexpr int32_t kInputOffset = 0;
  static constexpr bool kNeedsSmallPairs = false, kRequantizes = false;
};

template <class Dot, int kRows, int kVectors>
consteval GemmKernel<typename Dot::Input> gemm_kernel(float speed = 1) {
  return {.mr = kRows,
          .nr = int64_t{kVectors} * Dot::kColumns,
          .kr = Dot::kDepth,
          .run = gemm<Dot, kRows, kVectors>,
          .speed = speed,
          .input_offset = Dot::kInputOffset,
          .needs_small_pairs = Dot::kNeedsSmallPairs,
          .requantizes = Dot::kRequantizes};
}

}  // namespace edgewise::kernels
