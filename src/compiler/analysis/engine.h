// Asks our own engine about each node, since it may still refuse what the importer has lowered.
#pragma once

#include <functional>

#include "compiler/formats/model_info.h"

namespace edgewise::analysis {

// Compiles and loads a graph. The caller supplies this, since `emit` is a later module.
using LoadCheck = std::function<Result<void>(const Graph&)>;

// Tries each node as a graph of its own, so that one refusal hides no other, and marks those that fail.
void check_on_engine(ModelInfo& info, const LoadCheck& check_load);

}  // namespace edgewise::analysis
