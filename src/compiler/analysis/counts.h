#pragma once

#include "compiler/analysis/weights.h"

namespace edgewise::analysis {

// A sum whose terms may be unknown, in which case it is a lower bound.
struct Total {
  int64_t value = 0;
  bool is_partial = false;

  void add(std::optional<int64_t> term) {
    value = saturating_add(value, term.value_or(0));
    is_partial |= !term;
  }
  std::optional<int64_t> exact() const { return is_partial ? std::nullopt : std::optional(value); }
  // Empty where nothing at all is known.
  std::optional<int64_t> lower_bound() const { return value > 0 ? value : exact(); }
};

struct LayerCounts {
  std::string op_class;  // the operator, or for a convolution "Conv 3x3"
  Total parameters, parameter_bytes;
  Total output_bytes, bytes;  // `bytes` counts inputs and outputs
  std::optional<int64_t> accumulator_figure;
};

struct Counts {
  std::vector<LayerCounts> layers;  // by node
  Total macs, parameters, parameter_bytes;
  // The peak of live activations, in the file's order, with no fusion and nothing in place.
  Total peak_activation_bytes, peak_activation_elements;
  std::map<std::string, int64_t> ops;      // every node
  std::map<std::string, int64_t> classes;  // by op_class, without Constant
};

Counts count(const ModelInfo& info, const std::vector<Weight>& weights);

}  // namespace edgewise::analysis
