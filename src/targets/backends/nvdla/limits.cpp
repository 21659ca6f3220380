#include "targets/backends/nvdla/limits.h"

namespace edgewise::nvdla {
namespace {

struct WindowLimits {
  int64_t size, stride, dilation, padding;
};

Result<void> check_window(const ops::Window& window, const WindowLimits& limits) {
  for (const ops::WindowAxis& slide : {window.rows, window.columns}) {
    const std::tuple<const char*, int64_t, int64_t> parts[] = {
        {"window", slide.size, limits.size},
        {"stride", slide.stride, limits.stride},
        {"dilation", slide.dilation, limits.dilation},
        {"padding", slide.pad_before, std::min(limits.padding, slide.reach() - 1)}};
    for (const auto& [what, value, limit] : parts) {
      if (value > limit) return unsupported("its {} is {}, and NVDLA's is {} at most", what, value, limit);
    }
    if (slide.pad_before != slide.pad_after)
      return unsupported("its padding differs between the two sides, and NVDLA's cannot");
  }
  return {};
}

bool overhangs(const ops::WindowAxis& slide, int64_t extent, int64_t positions) {
  return slide.start(positions - 1) + slide.size > extent + slide.pad_after;
}

}  // namespace

Result<void> check_convolution(const ops::Window& window) {
  if (window.rows.dilation != window.columns.dilation)
    return unsupported("its two dilations differ, and NVDLA's compiler would swap them");
  return check_window(window, {32, 8, 32, 31});
}

Result<void> check_deconvolution(const ops::Window& window, int64_t groups, bool has_extra_rows) {
  if (groups > 1 || has_extra_rows)
    return unsupported("NVDLA's deconvolution has no groups and no output padding");
  return check_window(window, {32, 32, 1, 0});
}

Result<void> check_pooling(const ops::Pool& pool, const Shape& input, const Shape& output) {
  const ops::Window& window = pool.geometry.window;
  EW_TRY(check_window(window, {8, 8, 1, 7}));
  for (const auto& [slide, extent] : {std::pair(window.rows, input[2]), {window.columns, input[3]}}) {
    if (slide.start(pooled_size(slide, extent) - 1) >= extent)
      return unsupported("its stride skips pixels, so NVDLA's last window would be empty");
  }
  if (pool.kind == ops::PoolKind::kMax) return {};
  if ((window.is_padded() && !pool.geometry.count_padding) || overhangs(window.rows, input[2], output[2]) ||
      overhangs(window.columns, input[3], output[3]))
    return unsupported("its average leaves out the padding, and NVDLA's counts it");
  return {};
}

Result<void> check_dense(int64_t inputs, std::string_view config) {
  const int64_t limit = config == "nv_small" ? 4096 : 16384;
  if (inputs <= limit) return {};
  return unsupported("it has {} inputs, and {} are the most that are known to fit the buffer of {}", inputs,
                     limit, config);
}

// Channels lie in groups of so many bytes, and a Concat does not close the gaps.
Result<void> check_concatenated(int64_t channels, bool is_int8, std::string_view config) {
  const int64_t group = (config == "nv_small" ? 8 : 32) / (is_int8 ? 1 : 2);
  if (channels % group == 0) return {};
  return unsupported("it joins {} channels to others, and NVDLA can only join a multiple of {}", channels,
                     group);
}

// A last window that would start in the padding is dropped.
int64_t pooled_size(const ops::WindowAxis& slide, int64_t extent) {
  const int64_t count = divide_up(extent + 2 * slide.pad_before - slide.size, slide.stride) + 1;
  return count - (slide.pad_before > 0 && (count - 1) * slide.stride >= extent + slide.pad_before);
}

}  // namespace edgewise::nvdla
