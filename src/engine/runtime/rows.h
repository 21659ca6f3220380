// Most steps compute their output a few rows at a time, from a few rows of their input. RowWork describes
// that, which lets one piece of code distribute rows among threads, and lets a chain fuse several steps.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/ops/window.h"

namespace edgewise::runtime {

// A ring buffer with the newest rows of a tensor that is never stored whole. No row wraps round the end.
struct Ring {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  int64_t origin = 0;  // the byte of the tensor that lies at `data`

  std::byte* at(int64_t byte) const {
    return data + (byte - origin < bytes ? byte - origin : (byte - origin) % bytes);
  }
};

// Threads split channels in multiples of this.
inline constexpr int64_t kPartChannels = 32;

// Consecutive rows of a step's output, all in one image, for one thread to compute.
struct Band {
  int64_t first, count;         // counted over all images
  int64_t part = 0, parts = 1;  // the band's share of the channels
  std::span<std::byte* const> inputs;
  std::byte* result;
  std::byte* scratch;
  const std::byte* workspace = nullptr;
  // In a chain, ring buffers stand in for one input and for the output.
  size_t ring_input = 0;
  Ring input_ring, output_ring;

  // The band's share [first, end) of so many channels.
  std::pair<int64_t, int64_t> channel_range(int64_t channels) const {
    const auto start_of = [&](int64_t index) {
      return std::min(channels, divide_up(channels, kPartChannels) * index / parts * kPartChannels);
    };
    return {start_of(part), start_of(part + 1)};
  }

  // The address of element `offset` of the whole tensor, or null for an absent optional input. The band's own
  // rows are contiguous from there. The rows under a window must be asked for one by one.
  template <class T = std::byte>
  const T* input(size_t index, int64_t offset = 0) const {
    if (index >= inputs.size()) return nullptr;
    const int64_t byte = offset * int64_t{sizeof(T)};
    return reinterpret_cast<const T*>(input_ring.data && index == ring_input ? input_ring.at(byte)
                                                                             : inputs[index] + byte);
  }
  template <class T = std::byte>
  T* output(int64_t offset) const {
    const int64_t byte = offset * int64_t{sizeof(T)};
    return reinterpret_cast<T*>(output_ring.data ? output_ring.at(byte) : result + byte);
  }
};

struct RowWork {
  struct Window {
    ops::WindowAxis slide;
    int64_t input_height;
  };

  int64_t images = 1, height = 1;  // of the output
  // Without a window, an output row needs only the same row of the input, and a row may be a single element.
  std::optional<Window> window;
  // A band has at most `max_rows`. With fewer than `min_rows`, its overhead shows.
  int64_t min_rows = 1, max_rows = 1;
  // Threads split a band's channels only if there are too few rows, or first if `prefers_parts`.
  int64_t max_parts = 1;
  bool prefers_parts = false;
  int64_t weight_bytes = 0;         // what every band reads
  std::vector<size_t> ring_inputs;  // the inputs that may come from a ring buffer
  std::function<void(const Band&)> run;

  int64_t rows() const { return images * height; }
};

}  // namespace edgewise::runtime
