// The right-hand side of a matrix product, cut into panels for a GEMM kernel.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/shape.h"
#include "kernels/kernels.h"

namespace edgewise::runtime {

template <class Input, class Sum>
class Panels {
 public:
  using Kernel = kernels::GemmKernel<Input>;
  using Arguments = kernels::GemmArguments<Input>;

  // `segments` say where a row's inputs lie. The kernel reads up to kr - 1 inputs past each, against zeros.
  Panels(std::span<const Kernel> choices, int64_t columns, const std::vector<kernels::Segment>& segments)
      : kernel_(choose(choices, columns)), columns_(columns), segments_(segments) {
    const int64_t block_depth = round_up(kBlockBytes / (width() * int64_t{sizeof(Input)}), kernel_.kr);
    for (const kernels::Segment& segment : segments) {
      const int64_t length = round_up(segment.length, kernel_.kr);
      const int64_t piece = round_up(divide_up(length, divide_up(length, block_depth)), kernel_.kr);
      for (int64_t done = 0; done < length; done += piece) {
        const kernels::Segment part{segment.offset + done, std::min(piece, length - done)};
        if (blocks_.empty() || blocks_.back().depth + part.length > block_depth) blocks_.emplace_back();
        blocks_.back().segments.push_back(part);
        blocks_.back().depth += part.length;
      }
      depth_ += length;
    }
  }

  std::string name(std::string_view type) const {
    return fmt::format("gemm_{}_{}x{}", type, kernel_.mr, kernel_.nr);
  }
  int64_t count() const { return divide_up(columns_, width()); }
  int64_t width() const { return kernel_.nr; }
  int64_t columns_of(int64_t panel) const { return std::min(width(), columns_ - panel * width()); }
  int64_t panel_elements() const { return depth_ * width(); }

  // Writes one panel. row_of(k) points to the panel's first weight for the k-th input, counted along the
  // segments.
  template <class RowOf>
  void pack(int64_t panel, const RowOf& row_of, int64_t column_stride, Input* packed) const {
    const int64_t columns = columns_of(panel), kr = kernel_.kr;
    std::fill_n(packed, panel_elements(), Input{0});
    int64_t k = 0;
    for (const kernels::Segment& segment : segments_) {
      for (int64_t i = 0; i < segment.length; ++i, ++k) {
        Input* to = packed + (i - i % kr) * width() + i % kr;
        const Input* from = row_of(k);
        for (int64_t column = 0; column < columns; ++column) to[column * kr] = from[column * column_stride];
      }
      packed += round_up(segment.length, kr) * width();
    }
  }

  // Multiplies by the panel at `whole.weights`, whose segments this fills in. A deep panel goes in blocks
  // that stay in cache, with the sums between them in `partial`, which has room for rows x width().
  void multiply(const Arguments& whole, Sum* partial) const {
    Arguments part = whole;
    part.output = partial;
    part.output_stride = part.columns = width();
    part.residual = nullptr;
    part.clamp = {};
    for (const Block& block : blocks_) {
      if (&block == &blocks_.back()) {
        part = {whole.input,   whole.row_offsets, whole.rows,          nullptr,      0,
                part.weights,  part.initial,      part.initial_stride, whole.output, whole.output_stride,
                whole.columns, whole.residual,    whole.output_stride, whole.clamp};
      }
      part.segments = block.segments.data();
      part.segment_count = std::ssize(block.segments);
      const Input* next = part.weights + block.depth * width();
      part.upcoming = next;
      part.upcoming_bytes = block.depth * width() * int64_t{sizeof(Input)};
      kernel_.run(part);
      part.weights = next;
      part.initial = partial;
      part.initial_stride = width();
    }
  }

 private:
  static constexpr int64_t kBlockBytes = 64 << 10;

  struct Block {
    std::vector<kernels::Segment> segments;
    int64_t depth = 0;
  };

  // The least work, where a tile pays for its padding columns and, more the smaller it is, for its loads.
  static Kernel choose(std::span<const Kernel> choices, int64_t columns) {
    const auto cost = [&](const Kernel& k) { return round_up(columns, k.nr) * (1.0 + 4.0 / k.nr); };
    return *std::min_element(choices.begin(), choices.end(),
                             [&](const Kernel& a, const Kernel& b) { return cost(a) < cost(b); });
  }

  Kernel kernel_;
  int64_t columns_, depth_ = 0;
  std::vector<kernels::Segment> segments_;
  std::vector<Block> blocks_;
};

}  // namespace edgewise::runtime
