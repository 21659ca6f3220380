// The nodes that a recipe leaves in float32.
#pragma once

#include "compiler/graph/graph.h"

namespace edgewise {

using Exemptions = std::vector<bool>;  // by a node's first output

// Those of `baseline` that the user names, or gives a pattern or a type for. Each must match something in
// `model`, which is the same graph as it was imported.
Result<Exemptions> exemptions_for(const Graph& model, const Graph& baseline,
                                  const std::vector<std::string>& patterns,
                                  const std::vector<std::string>& types);

// Adds the layers that decode boxes: those that follow a softmax, as YOLOv8's does, and lead to no other.
void exempt_decoding_tails(const Graph& graph, Exemptions& exempt);

// "'a', 'b' and 7 more", for a note.
std::string some_of(const std::vector<std::string>& names);

}  // namespace edgewise
