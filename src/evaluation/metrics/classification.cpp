#include "evaluation/metrics/classification.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace edgewise {
namespace {

using Outcome = Metric::Outcome;

struct Tally {
  int64_t support = 0, answered = 0, right = 0;

  static double ratio(int64_t part, int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / whole : 0;
  }
  double precision() const { return ratio(right, answered); }
  double recall() const { return ratio(right, support); }
  double f1() const { return ratio(2 * right, support + answered); }
};

// Over the classes that have samples.
double average(std::span<const Tally> tallies, double (Tally::*figure)() const, bool is_weighted) {
  double sum = 0, total = 0;
  for (const Tally& tally : tallies) {
    const double weight = is_weighted ? tally.support : tally.support > 0;
    sum += weight * (tally.*figure)();
    total += weight;
  }
  return sum / total;
}

// One class against the rest. Precision matters only at the scores of the class's own samples, so of the
// others it is enough to count how many lie between each two of those.
class ClassCurve {
 public:
  void add_own(double score) { own_.push_back(score); }
  void close() {
    std::ranges::sort(own_, std::greater());
    others_.resize(own_.size());
  }
  void add_other(double score) {
    if (own_.empty() || score < own_.back()) return;
    ++others_[std::ranges::lower_bound(own_, score, std::greater()) - own_.begin()];
  }

  // Samples that tie share the precision after the last of them.
  double average_precision() const {
    double sum = 0, wrong = 0;
    for (size_t first = 0, end = 0; first < own_.size(); first = end) {
      while (end < own_.size() && own_[end] == own_[first]) ++end;
      wrong += others_[first];
      sum += static_cast<double>(end - first) * end / (end + wrong);
    }
    return sum / own_.size();
  }

 private:
  std::vector<double> own_;
  std::vector<int64_t> others_;
};

double log_sum_exp(std::span<const float> scores) {
  const double largest = *std::ranges::max_element(scores);
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - largest);
  return largest + std::log(sum);
}

// Logits are compared as the logarithms of their softmax, which keeps their order and cannot saturate.
Result<std::vector<ClassCurve>> trace_curves(const ScoreStream& stream, std::span<const int32_t> labels,
                                             int64_t classes, bool are_logits) {
  std::vector<ClassCurve> curves(classes);
  std::vector<double> shifts(labels.size());
  const auto level = [&](int64_t sample, float score) {
    const double shifted = score - shifts[sample];
    return std::isnan(shifted) ? -INFINITY : shifted;
  };
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    if (are_logits) shifts[sample] = log_sum_exp(scores);
    curves[labels[sample]].add_own(level(sample, scores[labels[sample]]));
  }));
  std::ranges::for_each(curves, &ClassCurve::close);
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    for (int32_t c = 0; c < classes; ++c) {
      if (c != labels[sample]) curves[c].add_other(level(sample, scores[c]));
    }
  }));
  return curves;
}

// Of the samples that `counts` says yes to.
template <class Counts>
std::vector<Tally> tally_answers(std::span<const int32_t> labels, std::span<const int32_t> answers,
                                 int64_t classes, const Counts& counts) {
  std::vector<Tally> tallies(classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (answers[i] == kUnscored || !counts(i)) continue;
    ++tallies[labels[i]].support;
    tallies[labels[i]].right += answers[i] == labels[i];
    if (answers[i] != kNoAnswer) ++tallies[answers[i]].answered;
  }
  return tallies;
}

std::vector<double> f1_without_each_group(std::span<const int32_t> labels, std::span<const int32_t> answers,
                                          int64_t classes) {
  const JackknifeGroups groups(std::ssize(labels));
  std::vector<double> values(groups.count);
  for (int group = 0; group < groups.count; ++group) {
    const auto is_kept = [&](size_t sample) { return groups.of_sample[sample] != group; };
    values[group] = average(tally_answers(labels, answers, classes, is_kept), &Tally::f1, false);
  }
  return values;
}

std::vector<Confusion> most_confused(std::span<const int32_t> labels, std::span<const int32_t> answers) {
  constexpr size_t kMostPairs = 10;
  std::map<std::pair<int32_t, int32_t>, int64_t> counts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (answers[i] >= 0 && answers[i] != labels[i]) ++counts[{labels[i], answers[i]}];
  }
  std::vector<Confusion> pairs;
  for (const auto& [pair, samples] : counts) {
    const auto place = std::ranges::upper_bound(pairs, samples, std::greater(), &Confusion::samples);
    pairs.insert(place, {pair.first, pair.second, samples});
    if (pairs.size() > kMostPairs) pairs.pop_back();
  }
  return pairs;
}

}  // namespace

int32_t answer_of(std::span<const float> scores) {
  int32_t answer = 0;
  float best = scores[0];
  for (int32_t c = 0; c < std::ssize(scores); ++c) {
    if (scores[c] <= best) continue;
    if (std::isnan(scores[c])) return kNoAnswer;
    best = scores[answer = c];
  }
  return answer;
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

Result<MetricSet> score_classifier(const ScoreStream& stream, std::span<const int32_t> labels,
                                   int64_t classes) {
  std::vector<Outcome> top1(labels.size()), top5(labels.size());
  std::vector<int32_t> answers(labels.size(), kUnscored);
  float least = 0, most = 0;
  double least_sum = INFINITY, most_sum = 0;
  EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
    const int64_t rank = rank_of(scores, labels[sample]);
    top1[sample] = rank < 1 ? Outcome::kHit : Outcome::kMiss;
    top5[sample] = rank < 5 ? Outcome::kHit : Outcome::kMiss;
    answers[sample] = answer_of(scores);
    double sum = 0;
    for (const float score : scores) {
      least = std::min(least, score);
      most = std::max(most, score);
      sum += score;
    }
    least_sum = std::min(least_sum, sum);
    most_sum = std::max(most_sum, sum);
  }));
  // A quantized softmax can end a little above 1, or count in levels, which still add up to much the same
  // each time.
  const bool are_logits = least < 0 || (most > 1.01f && most_sum > 1.5 * least_sum);
  const std::vector<ClassCurve> curves = EW_TRY(trace_curves(stream, labels, classes, are_logits));
  const std::vector<Tally> tallies =
      tally_answers(labels, answers, classes, [](size_t /*sample*/) { return true; });

  MetricSet card{.confusions = most_confused(labels, answers)};
  double precisions = 0;
  for (int32_t c = 0; c < classes; ++c) {
    const Tally& tally = tallies[c];
    if (tally.support == 0) continue;
    const double precision = curves[c].average_precision();
    precisions += precision;
    card.classes.push_back({c,
                            "",
                            tally.support,
                            {{"f1", tally.f1()},
                             {"precision", tally.precision()},
                             {"recall", tally.recall()},
                             {"ovr_ap", precision}}});
  }
  card.figures = {
      Metric::share_of_hits("top1", std::move(top1)),
      Metric::share_of_hits("top5", std::move(top5)),
      {"f1_macro", average(tallies, &Tally::f1, false), {}, f1_without_each_group(labels, answers, classes)},
      {"precision_macro", average(tallies, &Tally::precision, false)},
      {"recall_macro", average(tallies, &Tally::recall, false)},
      {"f1_weighted", average(tallies, &Tally::f1, true)},
      {"precision_weighted", average(tallies, &Tally::precision, true)},
      {"recall_weighted", average(tallies, &Tally::recall, true)},
      {"ovr_ap", precisions / card.classes.size()}};
  return card;
}

Metric agreement_of(std::span<const int32_t> answers, std::span<const int32_t> reference) {
  std::vector<Outcome> outcomes(answers.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    if (answers[i] == kUnscored || reference[i] == kUnscored) continue;
    outcomes[i] = answers[i] == reference[i] && answers[i] != kNoAnswer ? Outcome::kHit : Outcome::kMiss;
  }
  return Metric::share_of_hits("agreement", std::move(outcomes));
}

}  // namespace edgewise
