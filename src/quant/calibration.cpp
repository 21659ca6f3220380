#include "quant/calibration.h"

#include <cmath>

#include "compiler/compile.h"
#include "graph/copier.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "runtime/session.h"

namespace edgewise {
namespace {

// A graph whose outputs are the minimum and the maximum of each value. Each pair is taken as soon as its
// value is there, so that the value's memory is reused as in an ordinary run.
Result<Graph> with_probes(const Graph& graph, const ValueIds& values) {
  Copier copier(graph);
  std::vector<bool> is_probed(graph.value_count());
  for (const ValueId value : values) is_probed[value] = true;
  std::vector<ValueIds> extremes(graph.value_count());
  const auto probe = [&](ValueId value) -> Result<void> {
    if (!is_probed[value]) return {};
    for (const ops::ReduceKind kind : {ops::ReduceKind::kMin, ops::ReduceKind::kMax}) {
      const ops::Reduce reduce{kind, ops::identity_order(graph.type(value).rank())};
      extremes[value].push_back(EW_TRY(copier.to().add(reduce, {copier(value)})));
    }
    return {};
  };
  for (const NamedValue& input : graph.inputs()) EW_TRY(probe(input.value));
  for (const Node* node : copier.live_nodes()) {
    EW_TRY(copier.copy(*node));
    for (const ValueId output : node->outputs) EW_TRY(probe(output));
  }
  for (const ValueId value : values) {
    for (const ValueId extreme : extremes[value]) copier.to().add_output("", extreme);
  }
  return std::move(copier.to());
}

Error not_finite(const Graph& graph, ValueId value) {
  const Node* producer = graph.producer(value);
  return invalid("{} is NaN or infinite on the calibration data",
                 producer ? fmt::format("node '{}'", producer->name) : "an input")
      .hint("check the weights, the data and its preprocessing");
}

}  // namespace

Result<std::vector<Range>> measure_ranges(const Graph& graph, const ValueIds& values,
                                          const RecipeOptions& options) {
  const CalibrationData& data = options.calibration;
  if (data.batches < 1) return invalid("there is no calibration data").hint("name some with --calib");
  const Plan plan = EW_TRY(compile(EW_TRY(with_probes(graph, values))));
  Session session = EW_TRY(Session::create(plan, {.threads = options.threads}));
  std::vector<Range> ranges(values.size());
  for (int64_t batch = 0; batch < data.batches; ++batch) {
    const std::vector<Tensor> extremes = EW_TRY(session.run_on(EW_TRY(data.load(batch))));
    for (size_t i = 0; i < values.size(); ++i) {
      const Range seen{extremes[2 * i].values<float>()[0], extremes[2 * i + 1].values<float>()[0]};
      if (!std::isfinite(seen.low) || !std::isfinite(seen.high)) return not_finite(graph, values[i]);
      ranges[i].include(seen);
    }
    options.progress("calibrating", batch + 1, data.batches);
  }
  return ranges;
}

}  // namespace edgewise
