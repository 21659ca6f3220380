// A layer with small weights and a large image waits on memory for its rows, which each strip visits in
// pieces too short for the hardware to foresee. The matrix kernels' idle prefetches bring in the next band's
// instead.
#pragma once

#include <array>

#include "runtime/conv/problem.h"

namespace edgewise::runtime {

class Lookahead {
 public:
  Lookahead() = default;

  // `input_size` and `output_size` are those of an element. What lies in a ring is near already.
  Lookahead(const ConvProblem& p, const Band& band, size_t residual, int64_t input_size,
            int64_t output_size) {
    const int64_t next = band.first % p.output.height + band.count,
                  rows = std::min(band.count, p.output.height - next);
    const auto add = [&](const std::byte* tensor, int64_t row_bytes, int64_t height, int64_t first,
                         int64_t count) {
      if (count <= 0 || height * row_bytes < kFarBytes) return;
      const int64_t image = band.first / p.output.height;
      regions_[count_++] = {tensor + (image * height + first) * row_bytes,
                            static_cast<size_t>(count * row_bytes)};
    };
    const auto is_whole = [&](size_t input) {
      return input < band.inputs.size() && !(band.input_ring.data && band.ring_input == input);
    };
    const int64_t top = std::max<int64_t>(p.window.rows.start(next), 0);
    if (is_whole(0) && rows > 0) {
      add(band.inputs[0], p.input.width * p.input_pitch * input_size, p.input.height, top,
          std::min(p.rows_under(rows), p.input.height - top));
    }
    if (is_whole(residual))
      add(band.inputs[residual], p.output.width * p.residual_pitch * output_size, p.output.height, next,
          rows);
    if (!band.output_ring.data)
      add(band.result, p.output.width * p.output_pitch * output_size, p.output.height, next, rows);
  }

  // At most `bytes` of what is left.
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
