// The geometry that convolution and pooling share. A window has two axes; a 1-D model is a column of pixels.
#pragma once

#include "engine/ops/op.h"

namespace edgewise::ops {

// Models arrive channels first (NCHW). The compiler turns them channels last (NHWC), which is all that runs.
enum class Layout { kChannelsFirst, kChannelsLast };

inline std::span<const std::string_view> names_of(Layout /*unused*/) {
  static constexpr std::string_view kNames[] = {"channels_first", "channels_last"};
  return kNames;
}

// The sizes of a rank-4 tensor, by meaning.
struct ImageShape {
  int64_t batch, height, width, channels;

  static Result<ImageShape> of(const TensorType& type, Layout layout);
  Shape in(Layout layout) const;
};

// A window's size, stride, dilation and padding along one axis. A tap is one position within the window.
struct WindowAxis {
  int64_t size = 1, stride = 1, dilation = 1;
  int64_t pad_before = 0, pad_after = 0;

  void fields(FieldVisitor& visit);
  bool operator==(const WindowAxis&) const = default;

  int64_t reach() const { return (size - 1) * dilation + 1; }
  bool is_padded() const { return pad_before > 0 || pad_after > 0; }
  // The input position of the window's first tap.
  int64_t start(int64_t output) const { return output * stride - pad_before; }

  struct Taps {
    int64_t first, count;
    bool operator==(const Taps&) const = default;
  };
  // The taps that fall in [low, high), for the window at `output`.
  Taps taps_within(int64_t output, int64_t low, int64_t high) const;

  // Rejects sizes, strides and pads that are not positive or could overflow.
  Result<void> check() const;
  // The number of positions. With `overhang`, a last window that starts inside the input counts even where it
  // reaches past the padding.
  Result<int64_t> positions(int64_t extent, bool overhang = false) const;
};

struct Window {
  WindowAxis rows, columns;

  void fields(FieldVisitor& visit) {
    visit("rows", rows);
    visit("columns", columns);
  }
  bool operator==(const Window&) const = default;

  int64_t area() const { return rows.size * columns.size; }
  bool is_padded() const { return rows.is_padded() || columns.is_padded(); }
  bool suits_winograd() const {
    const auto suits = [](const WindowAxis& s) { return s.size == 3 && s.stride == 1 && s.dilation == 1; };
    return suits(rows) && suits(columns);
  }
  // `input`, with the height and width that the window leaves.
  Result<ImageShape> slide_over(ImageShape input, bool overhang = false) const;
};

}  // namespace edgewise::ops
