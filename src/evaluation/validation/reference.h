// The sources of the outputs that a model is validated against.
#pragma once

#include "evaluation/validation/thresholds.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct Reference {
  std::string_view kind;  // as in JSON
  std::string description;
  Precision precision = Precision::kFloat32;
  // Takes and gives tensors in the order of the model that is being checked.
  std::function<Result<std::vector<Tensor>>(int64_t inference, std::span<const Tensor> inputs)> run;
};

// Runs a plan in this process.
Result<Reference> plan_reference(const Plan& plan, const Artifact& checked, Isa isa);

// ONNX Runtime with its graph optimisations off, through the Python that $EDGEWISE_PYTHON names, or python3.
// `pinned` are the inputs that the checked model has no port for.
Result<Reference> onnxruntime_reference(const Path& model, const Artifact& checked,
                                        const std::map<std::string, Tensor>& pinned);

// A folder that `run` wrote, a .npy file or an .npz file. Each array holds the outputs of all inferences in
// turn.
bool holds_saved_outputs(const Path& path);
Result<Reference> saved_reference(const Path& path, const Artifact& checked, int64_t inferences);

// For each of `ours`, its index among `theirs`: by name where all are there, and otherwise by order.
// `kind` is "input" or "output".
Result<std::vector<size_t>> pair_ports(const std::vector<Port>& ours, const std::vector<Port>& theirs,
                                       std::string_view kind);

// The same elements in the same order, whatever axes of 1 lie between.
bool are_shapes_alike(const Shape& a, const Shape& b);

}  // namespace edgewise
