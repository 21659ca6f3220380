#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// One inference. The inputs have the types that the artifact takes.
Result<std::vector<Tensor>> infer(const Target& target, const Artifact& artifact,
                                  std::span<const Tensor> inputs);

// Many inferences, on one load. `take` gets each one's outputs, once and in order.
Result<void> infer_each(
    const Target& target, const Artifact& artifact, int64_t inferences,
    const std::function<Result<std::vector<Tensor>>(int64_t inference)>& load,
    const std::function<Result<void>(std::span<const Tensor> inputs, std::span<const Tensor> outputs)>& take);

}  // namespace edgewise
