#include "evaluation/tasks/classification/metrics.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "evaluation/tasks/task.h"

namespace edgewise {
namespace {

struct ClassCounts {
  int64_t support = 0, predicted = 0, correct = 0;

  static double ratio(int64_t part, int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / whole : 0;
  }
  double precision() const { return ratio(correct, predicted); }
  double recall() const { return ratio(correct, support); }
  double f1() const { return ratio(2 * correct, support + predicted); }
};

// The macro or the weighted average, over the classes that have samples.
double average(std::span<const ClassCounts> class_counts, double (ClassCounts::*metric)() const,
               bool is_weighted) {
  double sum = 0, total = 0;
  for (const ClassCounts& counts : class_counts) {
    const double weight = is_weighted ? counts.support : counts.support > 0;
    sum += weight * (counts.*metric)();
    total += weight;
  }
  return sum / total;
}

// The precision-recall curve of one class against the rest. Precision matters only at the scores of the
// positives, so it is enough to count the negatives between each two such scores.
class PrecisionRecallCurve {
 public:
  void add_positive(double score) { positives_.push_back(score); }
  void close() {
    std::ranges::sort(positives_, std::greater());
    negatives_.resize(positives_.size());
  }
  void add_negative(double score) {
    if (positives_.empty() || score < positives_.back()) return;
    ++negatives_[std::ranges::lower_bound(positives_, score, std::greater()) - positives_.begin()];
  }

  // Samples that tie share the precision after the last of them.
  double average_precision() const {
    double sum = 0, wrong = 0;
    for (size_t first = 0, end = 0; first < positives_.size(); first = end) {
      while (end < positives_.size() && positives_[end] == positives_[first]) ++end;
      wrong += negatives_[first];
      sum += static_cast<double>(end - first) * end / (end + wrong);
    }
    return sum / positives_.size();
  }

 private:
  std::vector<double> positives_;
  std::vector<int64_t> negatives_;
};

double log_sum_exp(std::span<const float> scores) {
  const double largest = *std::ranges::max_element(scores);
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - largest);
  return largest + std::log(sum);
}

// Logits are compared as the logarithms of their softmax, which keeps their order and cannot saturate.
Result<std::vector<PrecisionRecallCurve>> trace_curves(const ScoreStream& stream,
                                                       std::span<const int32_t> labels, int64_t classes,
                                                       bool are_logits) {
  std::vector<PrecisionRecallCurve> curves(classes);
  std::vector<double> shifts(labels.size());
  const auto ranked_score = [&](int64_t sample, float score) {
    const double shifted = score - shifts[sample];
    return std::isnan(shifted) ? -INFINITY : shifted;
  };
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    if (are_logits) shifts[sample] = log_sum_exp(scores);
    curves[labels[sample]].add_positive(ranked_score(sample, scores[labels[sample]]));
  }));
  std::ranges::for_each(curves, &PrecisionRecallCurve::close);
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    for (int32_t c = 0; c < classes; ++c) {
      if (c != labels[sample]) curves[c].add_negative(ranked_score(sample, scores[c]));
    }
  }));
  return curves;
}

// Only samples for which `includes(index)` is true are counted.
template <class Includes>
std::vector<ClassCounts> count_by_class(std::span<const int32_t> labels, std::span<const int32_t> predictions,
                                        int64_t classes, const Includes& includes) {
  std::vector<ClassCounts> class_counts(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (predictions[i] == kUnscored || !includes(i)) continue;
    ++class_counts[labels[i]].support;
    class_counts[labels[i]].correct += predictions[i] == labels[i];
    if (predictions[i] != kNanScores) ++class_counts[predictions[i]].predicted;
  }
  return class_counts;
}

std::vector<double> f1_without_each_group(std::span<const int32_t> labels,
                                          std::span<const int32_t> predictions, int64_t classes) {
  const JackknifeGroups groups(std::ssize(labels));
  std::vector<double> values(groups.count);
  for (int group = 0; group < groups.count; ++group) {
    const auto is_kept = [&](size_t sample) { return groups.of_sample[sample] != group; };
    values[group] = average(count_by_class(labels, predictions, classes, is_kept), &ClassCounts::f1, false);
  }
  return values;
}

std::vector<Confusion> most_confused(std::span<const int32_t> labels, std::span<const int32_t> predictions) {
  constexpr size_t kMaxPairs = 10;
  std::map<std::pair<int32_t, int32_t>, int64_t> counts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (predictions[i] >= 0 && predictions[i] != labels[i]) ++counts[{labels[i], predictions[i]}];
  }
  std::vector<Confusion> pairs;
  for (const auto& [pair, samples] : counts) {
    const auto position = std::ranges::upper_bound(pairs, samples, std::greater(), &Confusion::samples);
    pairs.insert(position, {pair.first, pair.second, samples});
    if (pairs.size() > kMaxPairs) pairs.pop_back();
  }
  return pairs;
}

}  // namespace

int32_t predicted_class(std::span<const float> scores) {
  int32_t best_class = 0;
  float best = scores[0];
  for (int32_t c = 0; c < std::ssize(scores); ++c) {
    if (scores[c] <= best) continue;
    if (std::isnan(scores[c])) return kNanScores;
    best = scores[best_class = c];
  }
  return best_class;
}

int64_t rank_of(std::span<const float> scores, int32_t label) {
  const float own = scores[label];
  if (std::isnan(own)) return INT64_MAX;
  // The comparisons are negated so that a NaN counts as ahead.
  int64_t ahead = 0;
  for (const float score : scores.first(label)) ahead += !(score < own);
  for (const float score : scores.subspan(label + 1)) ahead += !(score <= own);
  return ahead;
}

Result<Evaluation> score_classifier(const ScoreStream& stream, std::span<const int32_t> labels,
                                    int64_t classes) {
  std::string top1(labels.size(), Metric::kSkipped), top5 = top1;
  std::vector<int32_t> predictions(labels.size(), kUnscored);
  float min_score = 0, max_score = 0;
  double min_sum = INFINITY, max_sum = 0;
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    const int64_t rank = rank_of(scores, labels[sample]);
    top1[sample] = rank < 1 ? Metric::kHit : Metric::kMiss;
    top5[sample] = rank < 5 ? Metric::kHit : Metric::kMiss;
    predictions[sample] = predicted_class(scores);
    double sum = 0;
    for (const float score : scores) {
      min_score = std::min(min_score, score);
      max_score = std::max(max_score, score);
      sum += score;
    }
    min_sum = std::min(min_sum, sum);
    max_sum = std::max(max_sum, sum);
  }));
  // A quantized softmax can end a little above 1, or give raw quantized values, whose sum still hardly
  // varies between samples.
  const bool are_logits = min_score < 0 || (max_score > 1.01f && max_sum > 1.5 * min_sum);
  const std::vector<PrecisionRecallCurve> curves = EW_TRY(trace_curves(stream, labels, classes, are_logits));
  const std::vector<ClassCounts> class_counts =
      count_by_class(labels, predictions, classes, [](size_t /*sample*/) { return true; });

  Evaluation evaluation{.confusions = most_confused(labels, predictions)};
  double precisions = 0;
  for (int32_t c = 0; c < classes; ++c) {
    const ClassCounts& counts = class_counts[c];
    if (counts.support == 0) continue;
    const double precision = curves[c].average_precision();
    precisions += precision;
    evaluation.classes.push_back({c,
                                  "",
                                  counts.support,
                                  {{"recall", counts.recall()},
                                   {"precision", counts.precision()},
                                   {"f1", counts.f1()},
                                   {"ovr_ap", precision}}});
  }
  const auto averaged = [&](const char* key, double (ClassCounts::*metric)() const, bool is_weighted) {
    return Metric{metric_definition(key), average(class_counts, metric, is_weighted)};
  };
  evaluation.metrics = {
      Metric::of_hits(metric_definition("top1"), std::move(top1)),
      Metric::of_hits(metric_definition("top5"), std::move(top5)),
      Metric::of_jackknife(metric_definition("f1_macro"), average(class_counts, &ClassCounts::f1, false),
                           f1_without_each_group(labels, predictions, classes)),
      averaged("precision_macro", &ClassCounts::precision, false),
      averaged("recall_macro", &ClassCounts::recall, false),
      averaged("f1_weighted", &ClassCounts::f1, true),
      averaged("precision_weighted", &ClassCounts::precision, true),
      averaged("recall_weighted", &ClassCounts::recall, true),
      {metric_definition("ovr_ap"), precisions / evaluation.classes.size()}};
  return evaluation;
}

}  // namespace edgewise
