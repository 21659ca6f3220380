#pragma once

#include "base/tensor.h"

namespace edgewise {

// nvdla_runtime's output.dimg, as float32. `scale` is the int8 quantization scale, or 0 for float16.
Result<Tensor> read_dimg(std::string_view file, const Shape& shape, float scale);

}  // namespace edgewise
