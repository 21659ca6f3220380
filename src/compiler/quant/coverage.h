// How much of a model is really quantized.
#pragma once

#include <map>

#include "compiler/graph/graph.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Fractions of all multiply-accumulates and of all weights: those of convolutions, matrix products, recurrent
// layers and embedding tables. Biases and other per-channel constants are left out.
struct Coverage {
  std::map<QuantType, double> weights;
  double quantized_weights = 0, quantized_macs = 0;  // narrower than float32
  double integer_macs = 0;                           // with integer activations too

  // Takes an imported graph, or a recipe's result.
  static Coverage of(const Graph& graph);
};

}  // namespace edgewise
