// A plan is a compiled model: fused steps on fixed shapes, with weights in a layout that is independent of
// the CPU. docs/plan-format.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/tensor.h"
#include "engine/ops/op.h"
#include "engine/plan/narrow_storage.h"

namespace edgewise {

using TensorId = uint32_t;  // an index into Plan::tensors

struct Plan {
  struct Value {
    TensorType type;
    std::optional<Tensor> constant;
    std::optional<NarrowStorage> storage;
    bool awaits_widening = false;  // see parse_plan_description()
  };

  struct Step {
    std::string name;  // of the model's layer
    Op op;
    std::vector<TensorId> inputs, outputs;
  };
  struct Binding {
    std::string name;
    TensorId tensor;
  };

  std::vector<Value> tensors;
  std::vector<Step> steps;  // in the order that they run
  std::vector<Binding> inputs, outputs;
  // Notes for the user on how the plan departs from the model's exact semantics.
  std::vector<std::string> notes;
  // The file that holds the constants, if any.
  FileBytes source;
  // A hash of that file, or 0.
  uint64_t fingerprint = 0;

  TensorTypes types_of(const std::vector<TensorId>& ids) const;
  std::vector<Port> input_ports() const;
  std::vector<Port> output_ports() const;
};

// Proves that running the plan stays inside its tensors: each is written once and before it is read, and each
// step's outputs are what its shape rule gives.
Result<void> verify(const Plan& plan);

}  // namespace edgewise
