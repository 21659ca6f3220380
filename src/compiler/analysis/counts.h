#pragma once

#include "compiler/analysis/weights.h"

namespace edgewise::analysis {

// A sum, some of whose terms may be unknown. It is then a lower bound.
struct Total {
  int64_t value = 0;
  bool is_partial = false;

  void add(std::optional<int64_t> term) {
    value = saturating_add(value, term.value_or(0));
    is_partial |= !term;
  }
  std::optional<int64_t> exact() const { return is_partial ? std::nullopt : std::optional(value); }
};

struct LayerCounts {
  std::string op_class;  // the operator, or for a convolution "Conv 3x3"
  Total parameters, parameter_bytes;
  Total output_bytes, bytes;  // the second, of all that it reads and writes
  std::optional<int64_t> accumulator_figure;
};

struct Counts {
  std::vector<LayerCounts> layers;  // one for each of the survey's nodes
  Total macs, parameters, parameter_bytes;
  // The most that is alive at once, with the nodes run in order, none fused and none in place.
  Total peak_activation_bytes, peak_activation_elements;
  std::map<std::string, int64_t> ops;      // every node
  std::map<std::string, int64_t> classes;  // by op_class, without Constant
};

Counts count(const Survey& survey, const std::vector<Weight>& weights);

}  // namespace edgewise::analysis
