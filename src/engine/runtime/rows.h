// Most steps make their output a few rows at a time, from a few rows of their input. Saying so lets one piece
// of code deal the rows to threads, and lets a chain run several steps on rows that never leave the cache.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/ops/window.h"

namespace edgewise::runtime {

// Room for the newest rows of a tensor that is never whole. No row wraps round its end.
struct Ring {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  int64_t origin = 0;  // the byte of the tensor that lies at `data`

  std::byte* at(int64_t byte) const {
    return data + (byte - origin < bytes ? byte - origin : (byte - origin) % bytes);
  }
};

// Consecutive rows of a step's output, all in one image, for one thread to compute.
struct Band {
  int64_t first, count;         // counted over all images
  int64_t part = 0, parts = 1;  // its share of the channels
  std::span<std::byte* const> inputs;
  std::byte* result;
  std::byte* scratch;
  const std::byte* workspace = nullptr;
  // In a chain, these stand in for one input and for the output.
  size_t ring_input = 0;
  Ring input_ring, output_ring;

  // Where element `offset` of the whole tensor is; null for an optional input that is absent. The band's own
  // rows follow one another from there. The rows under a window must be asked for one by one.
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
    ops::Slide slide;
    int64_t input_height;
  };

  int64_t images = 1, height = 1;  // of the output
  // Without one, an output row needs only the same row of the input, and a row may be as little as an
  // element.
  std::optional<Window> window;
  // A band has at most `most_rows`. With fewer than `least_rows`, its overheads show.
  int64_t least_rows = 1, most_rows = 1;
  // Threads share the channels of a band only where rows run out, or first if `prefers_parts`.
  int64_t most_parts = 1;
  bool prefers_parts = false;
  int64_t weight_bytes = 0;         // what every band reads
  std::vector<size_t> ring_inputs;  // those that may come from a ring
  std::function<void(const Band&)> run;

  int64_t rows() const { return images * height; }
};

}  // namespace edgewise::runtime
