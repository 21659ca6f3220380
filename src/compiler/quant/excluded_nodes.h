// Mixed precision: the nodes that a recipe keeps in float32.
#pragma once

#include "compiler/graph/graph.h"

namespace edgewise {

using ExcludedNodes = std::vector<bool>;  // by a node's first output

// The nodes of `baseline` that match --keep-float and --keep-float-types. A pattern or a type that matches
// nothing is an error. `model` is the graph before fusion, which serves to explain that error.
Result<ExcludedNodes> find_excluded_nodes(const Graph& model, const Graph& baseline,
                                          const std::vector<std::string>& patterns,
                                          const std::vector<std::string>& types);

// Adds box-decoding layers: a final layer that follows a softmax, as YOLOv8's DFL convolution does.
void exclude_box_decoding(const Graph& graph, ExcludedNodes& excluded);

// Adds the nodes other than layers that read only excluded nodes, or that only excluded nodes read. On a
// target that quantizes every operator, they would otherwise round the values that a float layer is there to
// keep.
void exclude_neighbours(const Graph& graph, ExcludedNodes& excluded);

// "'a', 'b' and 7 more", for a note.
std::string abbreviated_list(const std::vector<std::string>& names);

}  // namespace edgewise
