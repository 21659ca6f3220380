#include "workflow/sweep/variant.h"

#include <cmath>

#include "compiler/emit/compile.h"
#include "engine/runtime/session.h"
#include "evaluation/metrics/similarity.h"

namespace edgewise {

Result<VariantSource> VariantSource::of(const Model& model, const ImportOptions& options) {
  Graph graph = EW_TRY(model.to_graph(options));
  return VariantSource{std::move(graph), model.has_open_batch(options), model.metadata()};
}

Result<int64_t> VariantSource::write(const Graph& variant, const Path& path) const {
  const OnnxFiles files = EW_TRY(
      serialize_onnx(variant, {has_open_batch, data_path(path).filename(), always_external, metadata}));
  int64_t bytes = std::ssize(files.model);
  std::vector<std::span<const std::byte>> parts;
  for (const Tensor& part : files.data) bytes += std::ssize(parts.emplace_back(part.bytes()));
  if (!parts.empty()) EW_TRY(write_file(data_path(path), parts, Durability::kDurable));
  EW_TRY(write_file(path, files.model));
  return bytes;
}

Result<Graph> VariantSource::read(const Path& path) const {
  return EW_TRY(Model::open(path)).to_graph(variant_import());
}

ImportOptions VariantSource::variant_import() const {
  ImportOptions options;
  for (const Port& input : graph.input_ports()) options.shapes[input.name] = input.type.shape;
  return options;
}

Result<ReferenceOutputs> ReferenceOutputs::of(const Graph& graph, const CalibrationData& data,
                                              int64_t most_batches, int threads) {
  ReferenceOutputs reference_outputs;
  reference_outputs.threads_ = threads;
  const int64_t count = std::min(most_batches, data.batches);
  for (int64_t i = 0; i < count; ++i)
    reference_outputs.inputs_.push_back(EW_TRY(data.load(i * data.batches / count)));
  reference_outputs.outputs_ = EW_TRY(reference_outputs.outputs_of(graph));
  return reference_outputs;
}

Result<std::vector<std::vector<Tensor>>> ReferenceOutputs::outputs_of(const Graph& graph) const {
  Session session = EW_TRY(Session::create(EW_TRY(compile(graph)), {.threads = threads_}));
  std::vector<std::vector<Tensor>> outputs;
  outputs.reserve(inputs_.size());
  for (const std::vector<Tensor>& inputs : inputs_) outputs.push_back(EW_TRY(session.run_on(inputs)));
  return outputs;
}

Result<double> ReferenceOutputs::noise_of(const Graph& graph) const {
  constexpr double kRuined = 1e3;
  const std::vector<std::vector<Tensor>> outputs = EW_TRY(outputs_of(graph));
  double sum = 0, count = 0;
  for (size_t output = 0; output < graph.outputs().size(); ++output) {
    if (!is_float(graph.type(graph.outputs()[output].value).dtype)) continue;
    Similarity similarity;
    for (size_t i = 0; i < outputs.size(); ++i) similarity.add(outputs[i][output], outputs_[i][output]);
    if (similarity.compared() == 0 && similarity.not_finite() == 0) continue;
    sum +=
        similarity.not_finite() > 0 ? kRuined : std::min(std::pow(10, -similarity.sqnr_db() / 10), kRuined);
    ++count;
  }
  return sum / std::max(count, 1.0);
}

}  // namespace edgewise
