#include "evaluation/validation/layers.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/selection.h"
#include "engine/ops/all.h"
#include "engine/plan/plan_file.h"
#include "engine/runtime/session.h"
#include "evaluation/inference/infer.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

// A step's result that stands for a value of the model.
struct Tap {
  size_t step;
  TensorId tensor;
  Origin origin;

  Result<Tensor> as_in_model(const Tensor& stored) const {
    Tensor real = Tensor::of(stored.shape(), stored.to_vector<float>());
    for (float& value : real.values<float>()) value = (value - origin.zero_point) * origin.scale;
    if (origin.order.empty()) return real;
    return EW_TRY(evaluate(ops::Transpose{origin.order}, {&real, 1}))[0];
  }
};

// A plan whose outputs are its taps.
struct TappedPlan {
  Plan plan;
  std::vector<Tap> taps;

  // A value that is quantized, or laid out afresh, is tapped once more. A reference keeps only the last of
  // those, and has its inputs tapped too.
  static Result<TappedPlan> of(const Graph& model, const CompileOptions& options, bool is_reference) {
    TracedPlan traced = EW_TRY(compile_traced(model, options));
    TappedPlan tapped{std::move(traced.plan)};
    for (size_t i = 0; is_reference && i < model.inputs().size(); ++i)
      tapped.taps.push_back({0, tapped.plan.inputs[i].tensor, {model.inputs()[i].value}});
    for (size_t step = 0; step < tapped.plan.steps.size(); ++step) {
      for (const TensorId tensor : tapped.plan.steps[step].outputs) {
        const std::optional<Origin>& origin = traced.origins[tensor];
        if (!origin || tapped.plan.tensors[tensor].type.elements() == 0) continue;
        if (is_reference)
          std::erase_if(tapped.taps, [&](const Tap& tap) { return tap.origin.value == origin->value; });
        tapped.taps.push_back({step, tensor, *origin});
      }
    }
    tapped.plan.outputs.clear();
    for (const Tap& tap : tapped.taps)
      tapped.plan.outputs.push_back({std::to_string(tapped.plan.outputs.size()), tap.tensor});
    return tapped;
  }
};

// Which values a layer with weights reads, directly or through layout and Q/DQ nodes.
std::vector<bool> read_by_layers(const Graph& graph) {
  std::vector<bool> is_read(graph.value_count());
  for (const NamedValue& output : graph.outputs()) is_read[output.value] = true;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const Op& op = node->op;
    const bool passes_on = only_selects_elements(op) || op.is<ops::Pad>() || op.is<ops::Cast>() ||
                           op.is<ops::Quantize>() || op.is<ops::Dequantize>();
    if (graph.macs(*node) > 0 || (passes_on && is_read[node->outputs[0]])) is_read[node->inputs[0]] = true;
  }
  return is_read;
}

// Another model's values are matched by their contents. Where layers have the same names, the search is kept
// to that layer and what follows it without multiplying: its normalisation, its activation, its residual sum.
// A layer's input is compared only with layers' inputs, or else a lost activation would match the value
// before it.
class Counterparts {
 public:
  Counterparts(const Graph& reference, const std::vector<Tap>& taps) : reference_(reference), taps_(taps) {}

  std::vector<size_t> same_as(ValueId value) const {
    return taps_where([&](ValueId other) { return other == value; });
  }

  std::vector<size_t> like(const Shape& shape, const std::string& layer, bool is_read) const {
    std::vector<bool> is_near(reference_.value_count());
    for (const Node& node : reference_.nodes()) {
      const bool follows = reference_.macs(node) == 0 &&
                           std::ranges::any_of(node.inputs, [&](ValueId input) { return is_near[input]; });
      for (const ValueId output : node.outputs)
        is_near[output] = follows || (!layer.empty() && node.name == layer);
    }
    const auto has_shape = [&](ValueId value) { return are_shapes_alike(reference_.shape(value), shape); };
    const auto is_alike = [&](ValueId value) { return has_shape(value) && (!is_read || is_read_[value]); };
    std::vector<size_t> found = taps_where([&](ValueId value) { return is_near[value] && is_alike(value); });
    if (found.empty()) found = taps_where(is_alike);
    return found.empty() ? taps_where(has_shape) : found;
  }

 private:
  std::vector<size_t> taps_where(const std::function<bool(ValueId)>& is_wanted) const {
    std::vector<size_t> found;
    for (size_t i = 0; i < taps_.size(); ++i) {
      if (is_wanted(taps_[i].origin.value)) found.push_back(i);
    }
    return found;
  }

  const Graph& reference_;
  const std::vector<Tap>& taps_;
  std::vector<bool> is_read_ = read_by_layers(reference_);
};

// Above these SQNRs only rounding noise is left, so they count as exact.
double clean_db(Precision precision) {
  constexpr double kClean[] = {80, 50, 30};
  return kClean[static_cast<int>(precision)];
}

double capped_sqnr(const Similarity& similarity, double cap) {
  constexpr double kNothingLeft = -10;
  return similarity.not_finite() > 0 || similarity.compared() == 0
             ? kNothingLeft
             : std::clamp(similarity.sqnr_db(), kNothingLeft, cap);
}

class LayerTracer {
 public:
  LayerTracer(const TraceArgs& args, TappedPlan ours, TappedPlan theirs)
      : job_(args),
        reference_(args.other ? *args.other : args.model),
        ours_(std::move(ours)),
        theirs_(std::move(theirs)) {
    const Counterparts counterparts(reference_, theirs_.taps);
    const std::vector<bool> is_read = read_by_layers(args.model);
    for (const Tap& tap : ours_.taps) {
      candidates_.push_back(args.other ? counterparts.like(args.model.shape(tap.origin.value),
                                                           ours_.plan.steps[tap.step].name,
                                                           is_read[tap.origin.value])
                                       : counterparts.same_as(tap.origin.value));
      similarities_.emplace_back(candidates_.back().size());
    }
  }

  Result<LayerTrace> run(const Target& target, const TestInputs& test_inputs, const Progress& progress) {
    if (ours_.taps.empty() || theirs_.taps.empty())
      return LayerTrace{.steps_without_counterpart = std::ssize(ours_.plan.steps)};
    const Artifact artifact = EW_TRY(open_plan(FileBytes::copy_of(serialize_plan(ours_.plan))));
    const Reference reference = EW_TRY(
        plan_reference(theirs_.plan, {{artifact.inputs, theirs_.plan.output_ports()}}, job_.reference_isa));
    for (int64_t i = 0; i < test_inputs.inferences; ++i) {
      progress("comparing layers", i, test_inputs.inferences);
      const std::vector<Tensor> inputs = EW_TRY(test_inputs.load(i));
      const std::vector<Tensor> actual = EW_TRY(infer(target, artifact, inputs));
      EW_TRY(compare(actual, EW_TRY(reference.run(i, inputs))));
    }
    progress("comparing layers", test_inputs.inferences, test_inputs.inferences);
    return conclude();
  }

 private:
  Result<void> compare(const std::vector<Tensor>& actual, std::vector<Tensor> expected) {
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] = EW_TRY(theirs_.taps[i].as_in_model(expected[i]));
    for (size_t i = 0; i < actual.size(); ++i) {
      const Tensor real = EW_TRY(ours_.taps[i].as_in_model(actual[i]));
      for (size_t c = 0; c < candidates_[i].size(); ++c)
        similarities_[i][c].add(real, expected[candidates_[i][c]]);
    }
    return {};
  }

  // Null where the tap has no counterpart.
  std::optional<LayerCheck> best_check(size_t tap) const {
    if (candidates_[tap].empty()) return std::nullopt;
    const auto best = std::ranges::max_element(similarities_[tap], {},
                                               [](const Similarity& s) { return capped_sqnr(s, INFINITY); });
    const Tap& theirs = theirs_.taps[candidates_[tap][best - similarities_[tap].begin()]];
    const Plan::Step& step = ours_.plan.steps[ours_.taps[tap].step];
    const Node* counterpart = reference_.producer(theirs.origin.value);
    return LayerCheck{step.name, std::string(step.op.name()), counterpart ? counterpart->name : "", *best};
  }

  // Two models may hold different values on the way to the same result, as where one has moved a scale
  // between layers. An error that all later layers are free of is such a difference.
  void drop_temporary_differences(std::vector<std::optional<LayerCheck>>& checks) const {
    constexpr double kRecoveryDb = 12;
    const Plan& plan = ours_.plan;
    std::vector<double> next(plan.tensors.size(),
                             INFINITY);  // the lowest SQNR of the layers that read a tensor
    size_t tap = checks.size();
    for (size_t step = plan.steps.size(); step-- > 0;) {
      for (; tap > 0 && ours_.taps[tap - 1].step == step; --tap) {
        if (!checks[tap - 1]) continue;
        const double own = capped_sqnr(checks[tap - 1]->similarity, clean_db(job_.precision));
        double& after = next[ours_.taps[tap - 1].tensor];
        if (std::isfinite(after) && after >= own + kRecoveryDb) {
          checks[tap - 1].reset();
        } else {
          after = own;
        }
      }
      for (const TensorId output : plan.steps[step].outputs) {
        for (const TensorId input : plan.steps[step].inputs)
          next[input] = std::min(next[input], next[output]);
      }
    }
  }

  LayerTrace conclude() const {
    std::vector<std::optional<LayerCheck>> checks;
    while (checks.size() < ours_.taps.size()) checks.push_back(best_check(checks.size()));
    if (job_.other) drop_temporary_differences(checks);

    const double clean = clean_db(job_.precision);
    std::vector<double> path_sqnr(ours_.plan.tensors.size(),
                                  clean);  // the lowest SQNR on any path to a tensor
    LayerTrace trace;
    for (size_t step = 0, tap = 0; step < ours_.plan.steps.size(); ++step) {
      double before = clean;
      for (const TensorId input : ours_.plan.steps[step].inputs) before = std::min(before, path_sqnr[input]);
      for (const TensorId output : ours_.plan.steps[step].outputs) path_sqnr[output] = before;
      const size_t earlier = trace.layers.size();
      for (; tap < checks.size() && ours_.taps[tap].step == step; ++tap) {
        if (!checks[tap]) continue;
        LayerCheck& layer = trace.layers.emplace_back(*checks[tap]);
        const double sqnr = std::min(capped_sqnr(layer.similarity, clean), before);
        path_sqnr[ours_.taps[tap].tensor] = sqnr;
        layer.drop_db = before - sqnr;
      }
      trace.steps_without_counterpart += trace.layers.size() == earlier;
    }
    // A jump doubles the error, and is at least half as large as the largest.
    double min_jump_db = 6;
    for (const LayerCheck& layer : trace.layers) min_jump_db = std::max(min_jump_db, layer.drop_db / 2);
    const auto jump = std::ranges::find_if(
        trace.layers, [&](const LayerCheck& layer) { return layer.drop_db >= min_jump_db; });
    if (jump != trace.layers.end()) trace.first_jump = jump - trace.layers.begin();
    return trace;
  }

  const TraceArgs& job_;
  const Graph& reference_;
  TappedPlan ours_, theirs_;
  std::vector<std::vector<size_t>> candidates_;  // for each of our taps, some of theirs
  std::vector<std::vector<Similarity>> similarities_;
};

}  // namespace

Result<LayerTrace> trace_layers(const Target& target, const TraceArgs& args, const TestInputs& test_inputs,
                                const Progress& progress) {
  TappedPlan ours = EW_TRY(TappedPlan::of(args.model, args.compile, false));
  TappedPlan theirs = EW_TRY(TappedPlan::of(args.other ? *args.other : args.model, {.rewrite = false}, true));
  return LayerTracer(args, std::move(ours), std::move(theirs)).run(target, test_inputs, progress);
}

}  // namespace edgewise
