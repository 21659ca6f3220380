#include "compiler/quant/output_error.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/copier.h"
#include "compiler/quant/layers.h"
#include "engine/ops/all.h"
#include "engine/runtime/session.h"

namespace edgewise {
namespace {

constexpr double kMaxNoise = 1e3;

struct ErrorSums {
  double count = 0, total = 0, squares = 0, error = 0;

  void add(const Tensor& actual, const Tensor& expected) {
    const std::vector<float> a = actual.to_vector<float>(), b = expected.to_vector<float>();
    for (size_t i = 0; i < a.size(); ++i) {
      if (!std::isfinite(b[i])) continue;
      const double difference = double{a[i]} - b[i];
      count += 1;
      total += b[i];
      squares += double{b[i]} * b[i];
      error += difference * difference;
    }
  }

  // An output that hardly varies is judged against a part of its power instead.
  double noise() const {
    if (error == 0) return 0;
    return std::fmin(error / std::max(squares - total * total / count, 0.01 * squares), kMaxNoise);
  }
};

}  // namespace

Result<OutputError> OutputError::against(const Graph& graph, const CalibrationData& data, double mac_budget,
                                         int threads) {
  OutputError meter;
  meter.threads_ = threads;
  // After a last softmax or a choice of the best, an output says no more than the probes do, and says it
  // noisily. A Log is the exception, since it magnifies the smallest probabilities.
  const std::vector<bool> is_before_layer = find_values_before_layers(graph);
  std::vector<bool> is_decided(graph.value_count());
  double macs = 1;
  for (const Node& node : graph.nodes()) {
    const ValueId output = node.outputs[0];
    macs += static_cast<double>(graph.macs(node));
    if (is_before_layer[output]) continue;
    const bool is_output = std::ranges::count(graph.outputs(), output, &NamedValue::value) > 0;
    if (graph.macs(node) > 0 && is_activation(graph, output) && !is_output) meter.probes_.push_back(output);
    const auto* unary = node.op.as<ops::Unary>();
    const bool is_log = unary && unary->kind == ops::UnaryKind::kLog;
    const bool decides =
        node.op.is<ops::Softmax, ops::TopK>() ||
        (!is_log && std::ranges::any_of(node.inputs, [&](ValueId input) { return is_decided[input]; }));
    for (const ValueId result : node.outputs) is_decided[result] = decides && !meter.probes_.empty();
  }
  for (const NamedValue& output : graph.outputs())
    meter.counts_.push_back(is_float(graph.type(output.value).dtype) && !is_decided[output.value]);
  meter.counts_.resize(meter.counts_.size() + meter.probes_.size(), true);

  const int64_t count =
      std::min(static_cast<int64_t>(std::clamp(mac_budget / macs, 4.0, 64.0)), data.batches);
  Session session =
      EW_TRY(Session::create(EW_TRY(compile(EW_TRY(pruned(graph, meter.probes_)))), {.threads = threads}));
  for (int64_t i = 0; i < count; ++i) {
    meter.inputs_.push_back(EW_TRY(data.load(i * data.batches / count)));
    meter.expected_.push_back(EW_TRY(session.run_on(meter.inputs_.back())));
  }
  return meter;
}

Result<double> OutputError::noise_of(const Graph& variant, const CompileOptions& options) const {
  Session session = EW_TRY(Session::create(EW_TRY(compile(variant, options)), {.threads = threads_}));
  std::vector<ErrorSums> sums(counts_.size());
  for (size_t batch = 0; batch < inputs_.size(); ++batch) {
    const std::vector<Tensor> outputs = EW_TRY(session.run_on(inputs_[batch]));
    for (size_t i = 0; i < sums.size(); ++i) {
      if (counts_[i]) sums[i].add(outputs[i], expected_[batch][i]);
    }
  }
  double total = 0;
  for (const ErrorSums& output : sums) total += output.noise();
  return total / static_cast<double>(std::max<int64_t>(std::ranges::count(counts_, true), 1));
}

}  // namespace edgewise
