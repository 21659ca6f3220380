// Per-layer error, through the steps of the plan that really runs. A fused step is compared with the value of
// the reference graph that its result stands for.
#pragma once

#include "evaluation/validation/reference.h"
#include "evaluation/validation/test_inputs.h"

namespace edgewise {

struct LayerCheck {
  std::string name, op;
  std::string counterpart;  // the reference's layer
  Similarity similarity;
  double drop_db = 0;  // how far its SQNR lies below the lowest of the layers that lead to it

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit("op", op);
    visit("counterpart", counterpart);
    visit("drop_db", drop_db);
    visit.flatten(similarity);
  }
};

struct LayerTrace {
  std::vector<LayerCheck> layers;  // in the order that they run
  int64_t steps_without_counterpart = 0;
  std::optional<size_t> first_jump;  // the first layer where the error grows sharply

  void fields(RecordVisitor& visit) {
    visit.derived("first_jump", first_jump ? std::optional(layers[*first_jump]) : std::nullopt);
    visit("steps_without_counterpart", steps_without_counterpart);
    visit("layers", layers);
  }
};

struct TraceArgs {
  const Graph& model;
  CompileOptions compile;
  const Graph* other;  // the reference, unless that is the model itself
  Precision precision;
  Isa reference_isa = Isa::kScalar;
};

// The target's back end must run plans.
Result<LayerTrace> trace_layers(const Target& target, const TraceArgs& args, const TestInputs& test_inputs,
                                const Progress& progress);

}  // namespace edgewise
