// How much of a model is really quantized.
#pragma once

#include <map>

#include "compiler/graph/graph.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Shares of all the multiply-accumulates, and of all the weights: those of convolutions, matrix products and
// recurrent layers, and embedding tables. Biases and other constants with a number for each channel are left
// out.
struct Coverage {
  std::map<Numbers, double> weights;
  double quantized_weights = 0, quantized_macs = 0;  // narrower than float32
  double integer_macs = 0;                           // where the input is integers too

  // Of a graph as it is imported, or as a recipe leaves it.
  static Coverage of(const Graph& graph);
};

}  // namespace edgewise
