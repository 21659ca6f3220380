// Shared by the depthwise methods, which give each output channel a vector lane.
#pragma once

#include "engine/runtime/conv/problem.h"

namespace edgewise::runtime {

inline RowWork channelwise_work(const ConvProblem& p, int64_t min_rows, int64_t max_rows,
                                int64_t weight_bytes) {
  RowWork work = p.row_work();
  if (p.is_pointwise()) min_rows = max_rows = divide_up(4096, p.output.channels);
  work.min_rows = min_rows;
  work.max_rows = max_rows;
  work.max_parts = divide_up(p.output.channels, kPartChannels);
  work.prefers_parts = p.output.height < 2 * std::max<int64_t>(min_rows, 4);
  work.weight_bytes = weight_bytes;
  work.ring_inputs = {0};
  return work;
}

// Calls visit(first, count) for blocks that cover the band's channels. A last few channels would not fill a
// vector, so they join the block before them, which then has fewer than `block` + kPartChannels.
template <class Visitor>
void for_each_channel_block(const ConvProblem& p, const Band& band, int64_t block, const Visitor& visit) {
  const auto [start, end] = band.channel_range(p.output.channels);
  for (int64_t first = start, count = 0; first < end; first += count) {
    count = end - first < block + kPartChannels / 2 ? end - first : block;
    visit(first, count);
  }
}

// The kernel's arguments, apart from the pointers.
template <class T>
kernels::DepthwiseRow<T> depthwise_row(const ConvProblem& p, int64_t channels) {
  const ops::WindowAxis& columns = p.window.columns;
  return {.input_width = p.input.width,
          .input_pitch = channels,
          .weight_pitch = p.output.channels,
          .tap_columns = columns.size,
          .stride = columns.stride,
          .dilation = columns.dilation,
          .pad_before = columns.pad_before,
          .output_width = p.output.width,
          .output_pitch = channels,
          .channels = channels};
}

}  // namespace edgewise::runtime
