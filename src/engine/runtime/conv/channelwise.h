// What the methods have in common that give each output channel a lane of its own.
#pragma once

#include "engine/runtime/conv/problem.h"

namespace edgewise::runtime {

// Threads share channels in multiples of this.
inline constexpr int64_t kPartChannels = 32;

inline RowWork channelwise_work(const ConvProblem& p, int64_t least_rows, int64_t most_rows,
                                int64_t weight_bytes) {
  RowWork work = p.row_work();
  if (p.is_pointwise()) least_rows = most_rows = divide_up(4096, p.output.channels);
  work.least_rows = least_rows;
  work.most_rows = most_rows;
  work.most_parts = divide_up(p.output.channels, kPartChannels);
  work.prefers_parts = p.output.height < 2 * std::max<int64_t>(least_rows, 4);
  work.weight_bytes = weight_bytes;
  work.ring_inputs = {0};
  return work;
}

// Calls visit(first, count) for blocks that cover the band's channels. A last few channels would fill no
// vector, so they join the block before them, which then has less than `usual` + kPartChannels.
template <class DeviceSession>
void for_each_channel_block(const ConvProblem& p, const Band& band, int64_t usual,
                            const DeviceSession& visit) {
  const auto start_of = [&](int64_t part) {
    return std::min(p.output.channels,
                    divide_up(p.output.channels, kPartChannels) * part / band.parts * kPartChannels);
  };
  for (int64_t first = start_of(band.part), end = start_of(band.part + 1), count = 0; first < end;
       first += count) {
    count = end - first < usual + kPartChannels / 2 ? end - first : usual;
    visit(first, count);
  }
}

// All that does not depend on where the pixels and the weights lie.
template <class T>
kernels::DepthwiseRow<T> depthwise_row(const ConvProblem& p, int64_t channels) {
  const ops::Slide& columns = p.window.columns;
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
