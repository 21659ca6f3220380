// Asks our own engine about each node, since it may still refuse what the importer has lowered.
#pragma once

#include <functional>

#include "compiler/formats/survey.h"

namespace edgewise::analysis {

// Compiles and loads a graph. The caller gives it, since the compiler is a later module.
using EngineTrial = std::function<Result<void>(const Graph&)>;

// Tries each node as a graph of its own, so that one refusal hides no other, and marks those that fail.
void try_on_engine(Survey& survey, const EngineTrial& trial);

}  // namespace edgewise::analysis
