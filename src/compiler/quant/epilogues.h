// The runs of operators that the engine fuses into one ops::Epilogue, and that so need no Q/DQ between them.
#pragma once

#include "compiler/graph/copier.h"
#include "compiler/quant/excluded_nodes.h"

namespace edgewise {

// A mean over an image's rows and columns.
bool is_global_average(const Graph& graph, const Node& node);

// For the product of a tensor and a smaller one, as in squeeze-and-excite: the input that is the gate.
std::optional<size_t> gate_input(const Graph& graph, const Node& node);

// For a product with positive constants along one axis: the input that is scaled.
std::optional<size_t> scaled_input(const Graph& graph, const Node& node);

// An epilogue starts at a layer. A global average has one too, which can only scale.
class Epilogues {
 public:
  Epilogues() = default;
  Epilogues(const Graph& graph, const ExcludedNodes& excluded);

  // The value before this one in its epilogue, or kNoValue.
  ValueId previous(ValueId value) const {
    return value < stages_.size() ? stages_[value].previous : kNoValue;
  }

 private:
  struct Stage {
    bool is_open = false;  // an epilogue may continue from here
    ValueId previous = kNoValue;
    bool has_activation = false, has_residual = false, has_scale = false;
  };

  static std::optional<Stage> continued(const Graph& graph, const Node& node, size_t input, Stage stage);

  std::vector<Stage> stages_;
};

}  // namespace edgewise
