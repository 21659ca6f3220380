// For ModelPorts::ends_in_softmax. Reshapes, casts and Q/DQ nodes after the Softmax do not count.
#pragma once

#include "compiler/graph/graph.h"
#include "engine/plan/plan.h"

namespace edgewise {

bool ends_in_softmax(const Graph& graph);
bool ends_in_softmax(const Plan& plan);

}  // namespace edgewise
