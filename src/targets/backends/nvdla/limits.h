// What NVDLA can do. Its compiler takes much more, and then hangs or computes something else.
#pragma once

#include "engine/ops/pool.h"

namespace edgewise::nvdla {

Result<void> check_convolution(const ops::Window& window);
Result<void> check_deconvolution(const ops::Window& window, int64_t groups, bool has_extra_rows);
Result<void> check_pooling(const ops::Pool& pool, const Shape& input, const Shape& output);
// `config` is the compiler's --configtarget.
Result<void> check_dense(int64_t inputs, std::string_view config);
// For each input of a Concat but the last.
Result<void> check_concatenated(int64_t channels, bool is_int8, std::string_view config);

// Along one axis, by Caffe's rule.
int64_t pooled_size(const ops::WindowAxis& slide, int64_t extent);

}  // namespace edgewise::nvdla
