// Applies the inputs and outputs that another tool's file declares to the model that was really opened.
#pragma once

#include "compiler/formats/model.h"
#include "workflow/config/model_source.h"

namespace edgewise {

struct GraphWithSample {
  Graph graph;
  std::vector<Tensor> sample;  // one for each input, if the source gives all of them
};

// Adds the declared shapes and outputs to `options`, where the user has set none.
Result<GraphWithSample> import_with_declared_ports(const Model& model, const ModelSource& source,
                                                   bool is_converted, ImportOptions& options);

}  // namespace edgewise
