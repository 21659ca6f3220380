// The right-hand side of a matrix product, cut into panels for a GEMM kernel.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "engine/kernels/kernels.h"

namespace edgewise::runtime {

template <class Input>
using GemmKernels = std::span<const kernels::GemmKernel<Input>>;

// The cost of one panel, in columns: its width, plus the loads of weights (per row of the tile).
template <class Input>
double panel_cost(const kernels::GemmKernel<Input>& kernel) {
  constexpr double kCostOfRow = 3;  // loading its inputs, and storing to a part of a cache line
  return kernel.nr * (1.0 + 1.0 / kernel.mr) + kCostOfRow;
}

// With one or two rows, every kernel waits for the latency of its few sums, so a wide panel takes no longer
// than a narrow one. This keeps the narrowest kernel that needs no more panels than the widest.
template <class Input>
GemmKernels<Input> kernels_for_rows(GemmKernels<Input> choices, int64_t rows, int64_t columns) {
  if (rows > 2) return choices;
  while (choices.size() > 1 && divide_up(columns, choices[1].nr) == divide_up(columns, choices[0].nr))
    choices = choices.subspan(1);
  return choices.first(1);
}

template <class Input>
const kernels::GemmKernel<Input>& cheapest_kernel(GemmKernels<Input> choices, int64_t columns) {
  const auto cost = [&](const auto& kernel) { return divide_up(columns, kernel.nr) * panel_cost(kernel); };
  return *std::min_element(choices.begin(), choices.end(),
                           [&](const auto& a, const auto& b) { return cost(a) < cost(b); });
}

struct PanelShape {
  int64_t nr, kr;          // of the kernel
  int64_t depth, columns;  // of the weights
};

// Writes weights in the layout that kernels/gemm.h describes, padded with zeros, and returns the end.
// row_of(k) points to the first column's weight for input k. Each weight passes through `transform`.
template <class Weight, class RowOf, class Transform = std::identity>
Weight* pack_panel(PanelShape shape, const RowOf& row_of, int64_t column_stride, Weight* packed,
                   Transform transform = {}) {
  const int64_t kr = std::is_integral_v<Weight> ? shape.kr : 1;
  if (shape.columns < shape.nr || shape.depth % kr != 0)
    std::fill_n(packed, round_up(shape.depth, kr) * shape.nr, Weight{});
  for (int64_t group = 0; group < shape.depth; group += kr, packed += kr * shape.nr) {
    for (int64_t i = 0; i < std::min(kr, shape.depth - group); ++i) {
      const Weight* from = row_of(group + i);
      if (kr == 1 && column_stride == 1) {
#pragma omp simd
        for (int64_t c = 0; c < shape.columns; ++c) packed[c] = transform(from[c]);
      } else {
        for (int64_t c = 0; c < shape.columns; ++c) packed[c * kr + i] = transform(from[c * column_stride]);
      }
    }
  }
  return packed;
}

template <class Input>
class Panels {
 public:
  using Kernel = kernels::GemmKernel<Input>;
  using Arguments = kernels::GemmArguments<Input>;
  using Weight = kernels::WeightOf<Input>;
  using Sum = kernels::SumOf<Input>;

  // A deep panel is multiplied in blocks that stay in the L1 cache. fp16 sums are also added in fp32 between
  // blocks, before their rounding errors grow.
  static constexpr int64_t kBlockDepth = std::is_same_v<Input, Half> ? 128 : 1024 / sizeof(Input);

  // `segments` say where a row's inputs lie. The kernel reads up to kr - 1 inputs past each, against zeros.
  Panels(const Kernel& kernel, int64_t columns, const std::vector<kernels::Segment>& segments)
      : kernel_(kernel), columns_(columns), segments_(segments) {
    for (const kernels::Segment& segment : segments) {
      const int64_t length = round_up(segment.length, kernel_.kr);
      const int64_t piece = round_up(divide_up(length, divide_up(length, kBlockDepth)), kernel_.kr);
      for (int64_t done = 0; done < length; done += piece) {
        const kernels::Segment part{segment.offset + done, std::min(piece, length - done)};
        if (blocks_.empty() || blocks_.back().depth + part.length > kBlockDepth) blocks_.emplace_back();
        blocks_.back().segments.push_back(part);
        blocks_.back().depth += part.length;
      }
      depth_ += length;
    }
  }
  Panels(GemmKernels<Input> choices, int64_t columns, const std::vector<kernels::Segment>& segments)
      : Panels(cheapest_kernel(choices, columns), columns, segments) {}

  std::string name(std::string_view type) const {
    return fmt::format("gemm_{}_{}x{}", type, kernel_.mr, kernel_.nr);
  }
  const Kernel& kernel() const { return kernel_; }
  int64_t count() const { return divide_up(columns_, width()); }
  int64_t width() const { return kernel_.nr; }
  int64_t columns_of(int64_t panel) const { return std::min(width(), columns_ - panel * width()); }
  int64_t panel_elements() const { return depth_ * width(); }

  // Writes one panel, as pack_panel() does. Inputs are counted along the segments.
  template <class RowOf>
  void pack(int64_t panel, const RowOf& row_of, int64_t column_stride, Weight* packed) const {
    int64_t first = 0;
    for (const kernels::Segment& segment : segments_) {
      const auto segment_row = [&](int64_t k) { return row_of(first + k); };
      packed = pack_panel({width(), kernel_.kr, segment.length, columns_of(panel)}, segment_row,
                          column_stride, packed);
      first += segment.length;
    }
  }

  // Multiplies by one panel, block by block, with the sums between blocks in `partial`, which has room for
  // rows x width(). fetch(first, count, arguments) points the arguments to those elements of the panel.
  template <class Fetch>
  void multiply(Arguments g, Sum* partial, const Fetch& fetch) const {
    int64_t done = 0;
    for (const Block& block : blocks_) {
      g.segments = block.segments.data();
      g.segment_count = std::ssize(block.segments);
      fetch(done, block.depth * width(), g);
      if (&block == &blocks_.back()) return kernel_.run(g);
      Arguments part = g;
      part.output = partial;
      part.output_stride = part.columns = width();
      part.residual = nullptr;
      part.clamp = {};
      part.requantization = nullptr;
      kernel_.run(part);
      g.initial = partial;
      g.initial_stride = width();
      done += block.depth * width();
    }
  }

  // As above, for an unconverted panel at `whole.weights`.
  void multiply(const Arguments& whole, Sum* partial) const {
    multiply(whole, partial, [&](int64_t first, int64_t count, Arguments& g) {
      g.weights = whole.weights + first;
      g.upcoming = g.weights + count;
      g.upcoming_bytes = count * int64_t{sizeof(Weight)};
    });
  }

 private:
  struct Block {
    std::vector<kernels::Segment> segments;
    int64_t depth = 0;
  };

  Kernel kernel_;
  int64_t columns_, depth_ = 0;
  std::vector<kernels::Segment> segments_;
  std::vector<Block> blocks_;
};

}  // namespace edgewise::runtime
