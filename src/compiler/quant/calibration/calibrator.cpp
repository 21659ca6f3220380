#include "compiler/quant/calibration/calibrator.h"

namespace edgewise {
namespace {

Hash fingerprint_of(const Graph& graph) {
  std::string text;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const Tensor* constant = graph.constant(value);
    text += fmt::format("{} {};", graph.type(value), constant ? Hash::of(constant->bytes()).name() : "");
  }
  for (const Node& node : graph.nodes()) {
    text += fmt::format("{} {}", node.op.name(), fmt::join(node.inputs, ","));
    for (const Attribute& attribute : node.op.attributes())
      text += fmt::format(" {} {} {}", fmt::join(attribute.integers, ","), fmt::join(attribute.floats, ","),
                          attribute.word);
  }
  return Hash::of(bytes_of(text));
}

}  // namespace

bool Calibrator::can_describe(const Graph& graph) const {
  return data_.batches > 0 || cached_.contains(fingerprint_of(graph));
}

std::optional<Calibrator::Decision> Calibrator::decision_on(const Graph& graph) const {
  const auto found = decisions_.empty() ? decisions_.end() : decisions_.find(fingerprint_of(graph));
  return found == decisions_.end() ? std::nullopt : std::optional(found->second);
}

void Calibrator::record_decision(const Graph& graph, Decision decision) {
  decisions_[fingerprint_of(graph)] = std::move(decision);
}

Result<const Statistics*> Calibrator::statistics_of(const Graph& graph, CalibrationDetail detail) {
  const Hash key = fingerprint_of(graph);
  const auto found = cached_.find(key);
  if (found != cached_.end() && found->second.detail >= detail && found->second.fits(graph))
    return &found->second;
  if (data_.batches == 0) {
    return invalid("{}: the calibration was saved for another model or shape", file_.string())
        .hint("calibrate again, with samples for --calib")
        .about("calib");
  }
  // The first graph is the baseline. Recipes derive an equalized graph's moments from the baseline's.
  if (cached_.empty()) detail = std::max(detail, min_detail_);
  return &(cached_[key] = EW_TRY(Statistics::gather(graph, data_, detail, threads_, progress_)));
}

}  // namespace edgewise
