// The weights in a .caffemodel. All else that it holds repeats the prototxt, or concerns training.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace edgewise::caffe {

// Each layer's float32 blobs, by its name.
using Weights = std::map<std::string, std::vector<Tensor>>;

Result<Weights> parse_caffemodel(std::string_view bytes);

}  // namespace edgewise::caffe
