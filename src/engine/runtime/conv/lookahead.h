// Prefetches the next band's rows. A layer with small weights and a large image is bound by loading its rows,
// which each strip reads in pieces too short for the hardware prefetcher. The GEMM kernels' prefetches, which
// small weights do not need, load the rows instead.
#pragma once

#include <array>

#include "engine/runtime/conv/problem.h"

namespace edgewise::runtime {

class Lookahead {
 public:
  Lookahead() = default;

  // `input_size` and `output_size` are element sizes. Tensors in a chain's ring buffer are in cache already.
  Lookahead(const ConvProblem& p, const Band& band, size_t residual, int64_t input_size,
            int64_t output_size) {
    const int64_t image = band.first / p.output.height, next = band.first % p.output.height + band.count,
                  rows = std::min(band.count, p.output.height - next);
    if (rows == 0) return;
    const auto whole = [&](size_t input) -> const std::byte* {
      const bool is_in_ring = band.input_ring.data && band.ring_input == input;
      return input < band.inputs.size() && !is_in_ring ? band.inputs[input] : nullptr;
    };
    // The rows of a view hold other tensors' channels too.
    const auto add = [&](const std::byte* tensor, const ops::ImageShape& shape, int64_t pitch, int64_t size,
                         int64_t first, int64_t end) {
      const int64_t row_bytes = shape.width * pitch * size;
      first = std::max<int64_t>(first, 0), end = std::min(end, shape.height);
      if (!tensor || first >= end || pitch != shape.channels || shape.height * row_bytes < kFarBytes) return;
      regions_[count_++] = {tensor + (image * shape.height + first) * row_bytes,
                            static_cast<size_t>((end - first) * row_bytes)};
    };
    const int64_t top = p.window.rows.start(next);
    add(whole(0), p.input, p.input_pitch, input_size, top, top + p.rows_under(rows));
    add(whole(residual), p.output, p.residual_pitch, output_size, next, next + rows);
    add(band.output_ring.data ? nullptr : band.result, p.output, p.output_pitch, output_size, next,
        next + rows);
  }

  // Takes at most `bytes` of the memory that is left to prefetch.
  std::span<const std::byte> take(size_t bytes) {
    if (taken_ == count_) return {};
    std::span<const std::byte>& region = regions_[taken_];
    const std::span<const std::byte> part = region.first(std::min(bytes, region.size()));
    region = region.subspan(part.size());
    taken_ += region.empty();
    return part;
  }

 private:
  static constexpr int64_t kFarBytes = 512 << 10;  // more than an L2 cache can be counted on to hold

  std::array<std::span<const std::byte>, 3> regions_;
  size_t count_ = 0, taken_ = 0;
};

}  // namespace edgewise::runtime
