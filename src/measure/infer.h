#pragma once

#include "backends/backend.h"

namespace edgewise {

// One inference. The inputs have the types that the artifact takes.
Result<std::vector<Tensor>> infer(const Target& target, const Artifact& artifact,
                                  std::span<const Tensor> inputs);

}  // namespace edgewise
