#include "compiler/quant/calibration/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "base/thread_pool.h"
#include "compiler/emit/compile.h"
#include "compiler/graph/copier.h"
#include "compiler/quant/calibration/collectors.h"
#include "compiler/quant/recipes.h"
#include "engine/ops/movement.h"
#include "engine/runtime/session.h"

namespace edgewise {
namespace {

const Axes kChannelsLast = {0, 2, 3, 1};

Shape channels_last(const Shape& s) { return {s[0], s[2], s[3], s[1]}; }

// A graph that outputs every activation. Images are NHWC, as in the engine, so none is transposed.
struct ProbedGraph {
  Graph graph;
  std::vector<size_t> of_values, of_layers;  // indices into the outputs
  ValueIds values;
  std::vector<std::optional<int64_t>> channel_axes;  // of `values`: the axis that the output has last

  static Result<ProbedGraph> of(const Graph& graph, const std::vector<Layer>& layers) {
    Copier copier(graph);
    for (const Node* node : copier.live_nodes()) EW_TRY(copier.copy(*node));
    std::map<std::pair<ValueId, bool>, size_t> outputs;
    const auto probe = [&](ValueId value, bool is_image) -> Result<size_t> {
      const auto [entry, is_new] = outputs.try_emplace({value, is_image}, outputs.size());
      if (is_new)
        copier.to().add_output(
            "", is_image ? EW_TRY(copier.to().add(ops::Transpose{kChannelsLast}, {copier(value)}))
                         : copier(value));
      return entry->second;
    };
    ProbedGraph probed;
    for (const Layer& layer : layers)
      probed.of_layers.push_back(EW_TRY(probe(layer.input(), !layer.is_dense())));
    for (ValueId value = 0; value < graph.value_count(); ++value) {
      if (!is_activation(graph, value) || copier.old_uses(value) == 0) continue;
      probed.values.push_back(value);
      const int64_t rank = graph.type(value).rank();
      const bool feeds_dense = outputs.contains({value, false}), is_image = rank == 4 && !feeds_dense;
      probed.channel_axes.push_back(is_image || feeds_dense ? std::optional(is_image ? 1 : rank - 1)
                                                            : std::nullopt);
      probed.of_values.push_back(EW_TRY(probe(value, is_image)));
    }
    probed.graph = std::move(copier.to());
    return probed;
  }
};

Result<void> check_inputs(const Graph& graph, const std::vector<Tensor>& inputs, int64_t batch) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    // An additive mask holds minus infinity. Where that reaches a layer, the recipe names the layer.
    const auto is_usable = [](float x) { return x < INFINITY; };
    if (!is_float(inputs[i].dtype()) || std::ranges::all_of(inputs[i].to_vector<float>(), is_usable))
      continue;
    return invalid("input '{}' is NaN or infinite in calibration batch {}, counting from 0",
                   graph.inputs()[i].name, batch)
        .hint("fix or remove that sample")
        .about("calib");
  }
  return {};
}

}  // namespace

int64_t Moments::segment_length(int64_t columns) {
  constexpr int64_t kLongest = 9 * kLongestBlock;
  return round_up(divide_up(columns, divide_up(columns, kLongest)), kLongestBlock);
}

Result<Statistics> Statistics::gather(const Graph& graph, const CalibrationData& data,
                                      CalibrationDetail detail, int threads, const Progress& progress) {
  const std::vector<Layer> layers = layers_of(graph);
  const ProbedGraph probed = EW_TRY(ProbedGraph::of(graph, layers));
  Statistics statistics{detail, data.samples, std::vector<Histogram>(graph.value_count())};
  statistics.channels.resize(graph.value_count());
  if (probed.values.empty()) return statistics;
  Session session = EW_TRY(Session::create(EW_TRY(compile(probed.graph)), {.threads = threads}));

  std::vector<HistogramCollector> histograms(probed.values.size());
  std::vector<ChannelCollector> channels;
  for (size_t i = 0; const std::optional<int64_t> axis : probed.channel_axes) {
    const Shape& shape = graph.shape(probed.values[i++]);
    channels.push_back(axis ? ChannelCollector(*axis, shape[*axis]) : ChannelCollector());
  }
  std::vector<LayerCollector> collectors;
  for (const Layer& layer : layers) {
    const Shape &input = graph.shape(layer.input()), &output = graph.shape(layer.output());
    collectors.emplace_back(layer, layer.is_dense() ? input : channels_last(input),
                            layer.is_dense() ? output : channels_last(output), detail, data.batches);
  }
  const auto output = [&](size_t index) {
    return std::span(reinterpret_cast<const float*>(session.output(index).data()),
                     session.output(index).size() / sizeof(float));
  };
  ThreadPool pool(threads);
  constexpr size_t kEnoughDistinct = 128;
  std::set<std::string> distinct;
  for (int64_t batch = 0; batch < data.batches; ++batch) {
    const std::vector<Tensor> inputs = EW_TRY(data.load(batch));
    EW_TRY(check_inputs(graph, inputs, batch));
    for (size_t i = 0; i < inputs.size(); ++i) std::ranges::copy(inputs[i].bytes(), session.input(i).begin());
    if (distinct.size() < kEnoughDistinct)
      distinct.insert(join(inputs, [](const Tensor& input) { return Hash::of(input.bytes()).name(); }));
    EW_TRY(session.run());
    pool.for_each(std::ssize(histograms), [&](int64_t i, int /*thread*/) {
      histograms[i].add(output(probed.of_values[i]));
      channels[i].add(output(probed.of_values[i]), batch);
    });
    pool.for_each(std::ssize(collectors),
                  [&](int64_t i, int /*thread*/) { collectors[i].add(output(probed.of_layers[i]), batch); });
    progress("calibrating", batch + 1, data.batches);
  }
  for (size_t i = 0; i < histograms.size(); ++i) {
    statistics.values[probed.values[i]] = histograms[i].finish();
    statistics.channels[probed.values[i]] = channels[i].finish();
  }
  if (distinct.size() < kEnoughDistinct)
    statistics.samples = data.samples * std::ssize(distinct) / data.batches;
  statistics.layers.resize(collectors.size());
  pool.for_each(std::ssize(collectors),
                [&](int64_t i, int /*thread*/) { statistics.layers[i] = collectors[i].finish(); });
  return statistics;
}

bool Statistics::fits(const Graph& graph) const {
  const auto suits = [this](const LayerStatistics& stats, const Layer& layer) {
    const size_t channels = layer.channels();
    if (stats.peaks.size() != channels || stats.means.size() != channels ||
        stats.mean_magnitudes.size() != channels || stats.mean_squares.size() != channels)
      return false;
    if (detail == CalibrationDetail::kRanges) return true;
    const int64_t length = Moments::segment_length(layer.columns()),
                  count = divide_up(layer.columns(), length);
    const Moments& moments = stats.moments;
    bool fits = std::ssize(moments.segments) == count * layer.geometry.groups &&
                std::ssize(moments.means) == layer.channels() * layer.taps();
    for (int64_t i = 0; fits && i < std::ssize(moments.segments); ++i)
      fits = moments.segments[i].rows == std::min(length, layer.columns() - i % count * length);
    return fits && moments.patches > 0;
  };
  if (values.size() != graph.value_count() || channels.size() != graph.value_count()) return false;
  for (ValueId value = 0; value < channels.size(); ++value) {
    const auto& [axis, lows, highs, spread, batch_width] = channels[value];
    if (lows.size() != highs.size() || !(spread >= 1) ||
        (!lows.empty() &&
         (axis < 0 || axis >= graph.type(value).rank() || std::ssize(lows) != graph.shape(value)[axis])))
      return false;
  }
  return std::ranges::equal(layers, layers_of(graph), suits);
}

}  // namespace edgewise
