#pragma once

#include "compiler/formats/onnx/source.h"

namespace edgewise::formats {

// Refuses to cut a graph at a name that none of its tensors has, and says what may have been meant.
Result<void> check_cut(const onnx::GraphProto& graph, std::span<const std::string> names);

}  // namespace edgewise::formats
