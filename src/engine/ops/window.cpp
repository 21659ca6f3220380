#include "engine/ops/window.h"

#include <algorithm>

namespace edgewise::ops {

Result<ImageShape> ImageShape::of(const TensorType& type, Layout layout) {
  if (type.rank() != 4) return invalid("expected an input with 4 axes, got {}", type);
  const Shape& s = type.shape;
  if (layout == Layout::kChannelsLast) return ImageShape{s[0], s[1], s[2], s[3]};
  return ImageShape{s[0], s[2], s[3], s[1]};
}

Shape ImageShape::in(Layout layout) const {
  if (layout == Layout::kChannelsLast) return {batch, height, width, channels};
  return {batch, channels, height, width};
}

void WindowAxis::fields(FieldVisitor& visit) {
  visit("size", size);
  visit("stride", stride);
  visit("dilation", dilation);
  visit("pad_before", pad_before);
  visit("pad_after", pad_after);
}

WindowAxis::Taps WindowAxis::taps_within(int64_t output, int64_t low, int64_t high) const {
  const auto taps_before = [&](int64_t position) {
    return std::min(size, divide_up(std::max<int64_t>(position - start(output), 0), dilation));
  };
  const int64_t first = taps_before(low);
  return {first, taps_before(high) - first};
}

Result<void> WindowAxis::check() const {
  constexpr int64_t kLimit = int64_t{1} << 24;
  const struct {
    const char* name;
    int64_t value, min;
  } numbers[] = {{"window size", size, 1},
                 {"stride", stride, 1},
                 {"dilation", dilation, 1},
                 {"padding", pad_before, 0},
                 {"padding", pad_after, 0}};
  for (const auto& [name, value, min] : numbers) {
    if (value < min || value > kLimit)
      return invalid("a {} of {} is outside {} to {}", name, value, min, kLimit);
  }
  return {};
}

Result<int64_t> WindowAxis::positions(int64_t extent, bool overhang) const {
  EW_TRY(check());
  const int64_t travel = extent + pad_before + pad_after - reach() + (overhang ? stride - 1 : 0);
  if (travel < 0 || extent == 0)
    return invalid("a window of {} does not fit an input of {}", reach(), extent);
  const int64_t count = travel / stride + 1;
  return overhang && start(count - 1) >= extent ? count - 1 : count;
}

Result<ImageShape> Window::slide_over(ImageShape input, bool overhang) const {
  ImageShape output = input;
  output.height = EW_TRY(rows.positions(input.height, overhang));
  output.width = EW_TRY(columns.positions(input.width, overhang));
  // Kernels may make a padded copy, so that must be within limits too.
  input.height += rows.pad_before + rows.pad_after;
  input.width += columns.pad_before + columns.pad_after;
  EW_TRY(TensorType{DType::kUint8, input.in(Layout::kChannelsLast)}.check());
  return output;
}

}  // namespace edgewise::ops
