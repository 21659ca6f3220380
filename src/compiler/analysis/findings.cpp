#include "compiler/analysis/findings.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/analysis/layer.h"

namespace edgewise::analysis {
namespace {

// As fractions of the widest channel's range.
constexpr double kDeadShare = 1e-7;        // lost in float32's rounding of the widest
constexpr double kNarrowShare = 1.0 / 64;  // under two of int8's 127 steps
constexpr int64_t kAccumulatorLimit = int64_t{1} << 31;
constexpr int64_t kOverflowingTerms = kAccumulatorLimit / (128 * 128);

enum BatchNormInput { kScale = 1, kVariance = 4, kBatchNormInputs };

class FindingCollector {
 public:
  explicit FindingCollector(const ModelInfo& info) : info_(info) {}

  std::vector<Finding> find(const std::vector<Weight>& weights) {
    for (node_ = 0; node_ < info_.nodes.size(); ++node_) {
      const Layer layer(info_, info_.nodes[node_]);
      if (layer.node().op == "BatchNormalization") check_batch_norm(layer);
      check_sums(layer);
    }
    for (const Weight& weight : weights) {
      node_ = weight.node;
      if (!info_.values[weight.value].constant) continue;
      check_values(weight, weight.statistics);
      if (weight.statistics.nans + weight.statistics.infinities == 0) check_channels(weight);
    }
    std::ranges::stable_sort(findings_, [](const Finding& a, const Finding& b) { return a.node < b.node; });
    return std::move(findings_);
  }

 private:
  template <class... Args>
  void report(std::string_view kind, fmt::format_string<Args...> format, Args&&... args) {
    findings_.push_back({kind, node_, fmt::vformat(format, fmt::make_format_args(args...))});
  }

  void check_batch_norm(const Layer& layer) {
    constexpr std::string_view kKind = "invalid_batch_norm";
    const ModelInfo::Node& node = layer.node();
    if (node.inputs.size() != kBatchNormInputs)
      return report(kKind, "the node has {} inputs, not 5", node.inputs.size());
    if (node.reason && node.reason->kind() == ErrorKind::kInvalid)
      return report(kKind, "{}", node.reason->message());
    const Doubles variances = layer.setting("", kVariance, {}).value_or(Doubles());
    const double epsilon = layer.number("epsilon", 1e-5);
    const auto count = std::ranges::count_if(
        variances, [&](double variance) { return variance < 0 || variance + epsilon <= 0; });
    if (count > 0)
      return report(kKind, "{} of {} variances are negative, or zero with no epsilon", count,
                    variances.size());
    if (node.inputs[0].value) norms_[*node.inputs[0].value] = &node;
  }

  void check_sums(const Layer& layer) {
    if (const std::optional<int64_t> size = layer.accumulator_figure(); size >= kAccumulatorLimit)
      report("large_accumulator", "input channels times output elements, {}, reach 2^31", *size);
    if (const std::optional<int64_t> terms = layer.terms(); terms >= kOverflowingTerms)
      report("int32_overflow", "each output sums {} products, which in int8 can overflow an int32", *terms);
  }

  void check_values(const Weight& weight, const Statistics& statistics) {
    const std::string& name = info_.values[weight.value].name;
    // A lone infinity is how attention masks are written.
    if (statistics.nans > 0 || (statistics.infinities > 0 && weight.is_parameter))
      report("non_finite", "'{}' holds {} NaN and {} infinite values", name, statistics.nans,
             statistics.infinities);
    const double farthest = -statistics.min > statistics.max ? statistics.min : statistics.max;
    if ((is_real(weight) || weight.is_dequantized) && std::abs(farthest) > Half::kLargest)
      report("beyond_fp16", "'{}' reaches {:.4g}, and fp16 ends at {}", name, farthest, Half::kLargest);
  }

  void check_channels(const Weight& weight) {
    const std::string& name = info_.values[weight.value].name;
    Doubles peaks = weight.statistics.peaks;
    if (peaks.empty() || (!is_real(weight) && !weight.is_dequantized)) return;
    const double floor = kDeadShare * std::ranges::max(peaks);
    if (const auto dead = std::ranges::count_if(peaks, [&](double peak) { return peak <= floor; }))
      report("dead_channels", "{} of {} channels of '{}' are zero, or next to it", dead, peaks.size(), name);
    if (weight.role != "weight" || !is_real(weight)) return;

    std::ranges::replace_if(
        peaks, [&](double peak) { return peak <= floor; }, 0.0);
    const bool is_folded = fold_batch_norm(info_.nodes[weight.node], peaks);
    const double widest = std::ranges::max(peaks);
    const auto narrow =
        std::ranges::count_if(peaks, [&](double peak) { return peak > 0 && peak < widest * kNarrowShare; });
    if (narrow == 0) return;
    report("uneven_channels",
           "{} of {} channels of '{}' span under 1/64 of the widest{}, so quantize it per channel", narrow,
           peaks.size(), name, is_folded ? " once the BatchNormalization is folded in" : "");
  }

  // Quantization sees the weight times the scale of the following BatchNormalization.
  bool fold_batch_norm(const ModelInfo::Node& node, Doubles& peaks) const {
    if (node.outputs.empty() || !node.outputs[0].value || !norms_.contains(*node.outputs[0].value))
      return false;
    const Layer norm(info_, *norms_.at(*node.outputs[0].value));
    const Doubles scales = norm.setting("", kScale, {}).value_or(Doubles());
    const Doubles variances = norm.setting("", kVariance, {}).value_or(Doubles());
    if (scales.size() != peaks.size() || variances.size() != peaks.size()) return false;
    const double epsilon = norm.number("epsilon", 1e-5);
    for (size_t i = 0; i < peaks.size(); ++i)
      peaks[i] *= std::abs(scales[i]) / std::sqrt(variances[i] + epsilon);
    return true;
  }

  bool is_real(const Weight& weight) const { return is_float(info_.values[weight.value].constant->dtype()); }

  const ModelInfo& info_;
  size_t node_ = 0;
  std::unordered_map<size_t, const ModelInfo::Node*> norms_;  // valid BatchNormalizations, by input
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> collect_findings(const ModelInfo& info, const std::vector<Weight>& weights) {
  return FindingCollector(info).find(weights);
}

}  // namespace edgewise::analysis
