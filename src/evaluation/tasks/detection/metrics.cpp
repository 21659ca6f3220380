#include "evaluation/tasks/detection/metrics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/cpu.h"
#include "base/thread_pool.h"
#include "evaluation/tasks/task.h"

namespace edgewise {
namespace {

constexpr int kIouThresholds = 10, kRecallPoints = 101;
constexpr int kAt50 = 0, kAt75 = 5;
constexpr int kMaxDetections[] = {1, 10, 100};

struct SizeRange {
  double min, max;
  bool holds(double area) const { return area >= min && area <= max; }
};
enum Size { kAll, kSmall, kMedium, kLarge, kSizes };
constexpr SizeRange kSizeRanges[kSizes] = {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};

// The IoU thresholds and recall points round as numpy.linspace's do, which decides ties.
double iou_threshold(int threshold) {
  return threshold == kIouThresholds - 1 ? 0.95 : threshold * ((0.95 - 0.5) / 9) + 0.5;
}
double recall_point(int point) { return point * 0.01; }

// As in COCO, a crowd annotation matches any box that lies inside it.
double coco_iou(const Box& found, const Object& object) {
  const Box& box = object.box;
  const double width = std::min(found.x + found.width, box.x + box.width) - std::max(found.x, box.x);
  const double height = std::min(found.y + found.height, box.y + box.height) - std::max(found.y, box.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height, own = found.width * found.height;
  return shared / (object.is_crowd ? own : own + box.width * box.height - shared);
}

struct TargetObject {
  int32_t image;
  const Object* object;

  bool counts_in(int size) const { return !object->is_crowd && kSizeRanges[size].holds(object->area); }
};

struct MatchedDetection {
  double score;
  int32_t image, rank;  // the rank is among its image's detections
  // A bit for each IoU threshold. A detection that is neither of these is a false positive.
  std::array<uint16_t, kSizes> true_positive{}, ignored{};
};

// Greedy matching: in order of score, each detection takes the unmatched object with the highest IoU. It
// takes a crowd, or an object of another size, only where there is no other, and is then ignored.
void match_greedily(std::span<const Detection* const> found, std::span<const TargetObject> targets,
                    std::span<MatchedDetection> matches) {
  std::vector<double> ious(targets.size());
  std::vector<std::array<uint16_t, kSizes>> taken(targets.size());
  for (size_t d = 0; d < found.size(); ++d) {
    double max = 0;
    for (size_t t = 0; t < targets.size(); ++t)
      max = std::max(max, ious[t] = coco_iou(found[d]->box, *targets[t].object));
    for (int size = 0; size < kSizes; ++size) {
      uint16_t matched = 0;
      for (int threshold = 0; threshold < kIouThresholds && max >= iou_threshold(threshold); ++threshold) {
        std::optional<size_t> best;
        const auto priority = [&](size_t t) { return std::pair(targets[t].counts_in(size), ious[t]); };
        for (size_t t = 0; t < targets.size(); ++t) {
          const bool is_free = !(taken[t][size] >> threshold & 1) || targets[t].object->is_crowd;
          if (is_free && ious[t] >= iou_threshold(threshold) && (!best || priority(t) >= priority(*best)))
            best = t;
        }
        if (!best) continue;
        taken[*best][size] |= 1 << threshold;
        matched |= 1 << threshold;
        (targets[*best].counts_in(size) ? matches[d].true_positive : matches[d].ignored)[size] |=
            1 << threshold;
      }
      if (!kSizeRanges[size].holds(found[d]->box.width * found[d]->box.height))
        matches[d].ignored[size] |= ~matched;
    }
  }
}

// `precisions` holds the precision at each true positive in turn.
double average_precision(std::vector<double> precisions, int64_t objects) {
  if (objects == 0) return NAN;
  for (size_t i = precisions.size(); i-- > 1;) precisions[i - 1] = std::max(precisions[i - 1], precisions[i]);
  double sum = 0;
  size_t i = 0;
  for (int point = 0; point < kRecallPoints; ++point) {
    while (i < precisions.size() && static_cast<double>(i + 1) / objects < recall_point(point)) ++i;
    if (i < precisions.size()) sum += precisions[i];
  }
  return sum / kRecallPoints;
}

using ByIouThreshold = std::array<double, kIouThresholds>;

// One category's metrics. Each is NaN where there is no object to find.
struct CategoryScore {
  int64_t objects = 0;
  std::array<ByIouThreshold, kSizes> precision;
  std::array<std::array<double, std::size(kMaxDetections)>, kSizes> recall;
  std::vector<ByIouThreshold> precision_without;  // each group of images
};

class Category {
 public:
  std::vector<const Detection*> found;
  std::vector<TargetObject> targets;  // in the order of their images

  CategoryScore score(const JackknifeGroups& groups) {
    match_all();
    CategoryScore result{.objects = count_objects(kAll, [](int32_t /*image*/) { return true; })};
    const auto all = [](int32_t /*image*/) { return true; };
    for (int size = 0; size < kSizes; ++size) {
      result.precision[size] = precisions(size, all);
      for (size_t i = 0; i < std::size(kMaxDetections); ++i) {
        double true_positive = 0;
        for (const MatchedDetection& matched : matches_)
          true_positive += matched.rank < kMaxDetections[i] ? std::popcount(matched.true_positive[size]) : 0;
        result.recall[size][i] = true_positive / kIouThresholds / count_objects(size, all);
      }
    }
    for (int group = 0; group < groups.count; ++group)
      result.precision_without.push_back(
          precisions(kAll, [&](int32_t image) { return groups.of_sample[image] != group; }));
    matches_ = {};
    return result;
  }

 private:
  void match_all() {
    std::ranges::stable_sort(found, {}, [](const Detection* d) { return std::pair(d->image, -d->score); });
    for (auto first = found.begin(), end = first; first != found.end(); first = end) {
      const int32_t image = (*first)->image;
      end = std::find_if(first, found.end(), [&](const Detection* d) { return d->image != image; });
      const std::span<const Detection* const> best(&*first, std::min<size_t>(end - first, kMaxDetections[2]));
      for (size_t rank = 0; rank < best.size(); ++rank)
        matches_.push_back({best[rank]->score, image, static_cast<int32_t>(rank)});
      const auto from = std::ranges::lower_bound(targets, image, {}, &TargetObject::image),
                 to = std::ranges::upper_bound(targets, image, {}, &TargetObject::image);
      match_greedily(best, std::span(targets).subspan(from - targets.begin(), to - from),
                     std::span(matches_).last(best.size()));
    }
    std::ranges::stable_sort(matches_, std::greater(), &MatchedDetection::score);
  }

  template <class Includes>
  int64_t count_objects(int size, const Includes& includes) const {
    return std::ranges::count_if(
        targets, [&](const TargetObject& t) { return t.counts_in(size) && includes(t.image); });
  }

  // Most detections are false positives at every IoU threshold, and cost one test.
  template <class Includes>
  ByIouThreshold precisions(int size, const Includes& includes) const {
    std::array<std::vector<double>, kIouThresholds> curves;
    std::array<int64_t, kIouThresholds> ignored{};
    int64_t seen = 0;
    for (const MatchedDetection& matched : matches_) {
      if (!includes(matched.image)) continue;
      ++seen;
      if (!(matched.true_positive[size] | matched.ignored[size])) continue;
      for (int threshold = 0; threshold < kIouThresholds; ++threshold) {
        ignored[threshold] += matched.ignored[size] >> threshold & 1;
        if (matched.true_positive[size] >> threshold & 1)
          curves[threshold].push_back(static_cast<double>(curves[threshold].size() + 1) /
                                      (seen - ignored[threshold]));
      }
    }
    const int64_t objects = count_objects(size, includes);
    ByIouThreshold result;
    for (int threshold = 0; threshold < kIouThresholds; ++threshold)
      result[threshold] = average_precision(std::move(curves[threshold]), objects);
    return result;
  }

  std::vector<MatchedDetection> matches_;
};

// The value at one IoU threshold, or else the mean over all ten.
double at_threshold(const ByIouThreshold& values, std::optional<int> threshold = std::nullopt) {
  return threshold ? values[*threshold] : std::accumulate(values.begin(), values.end(), 0.0) / kIouThresholds;
}

template <class Value>
double mean_over(const std::vector<CategoryScore>& scores, const Value& value) {
  double sum = 0, count = 0;
  for (const CategoryScore& score : scores) {
    if (std::isnan(value(score))) continue;
    sum += value(score);
    ++count;
  }
  return sum / count;
}

std::vector<Metric> summarize(const std::vector<CategoryScore>& scores, int groups) {
  const auto precision = [&](const char* key, Size size, std::optional<int> threshold = std::nullopt) {
    std::vector<double> left_out;
    for (int group = 0; group < groups && size == kAll; ++group)
      left_out.push_back(mean_over(scores, [&](const CategoryScore& s) {
        return at_threshold(s.precision_without[group], threshold);
      }));
    return Metric::of_jackknife(
        metric_definition(key),
        mean_over(scores, [&](const CategoryScore& s) { return at_threshold(s.precision[size], threshold); }),
        std::move(left_out));
  };

  const auto recall = [&](const char* key, Size size, int max_detections) {
    return Metric{metric_definition(key),
                  mean_over(scores, [&](const CategoryScore& s) { return s.recall[size][max_detections]; })};
  };
  return {precision("ap", kAll),         precision("ap50", kAll, kAt50),  precision("ap75", kAll, kAt75),
          precision("ap_small", kSmall), precision("ap_medium", kMedium), precision("ap_large", kLarge),
          recall("ar1", kAll, 0),        recall("ar10", kAll, 1),         recall("ar100", kAll, 2),
          recall("ar_small", kSmall, 2), recall("ar_medium", kMedium, 2), recall("ar_large", kLarge, 2)};
}

}  // namespace

Evaluation score_detector(const GroundTruth& ground_truth, std::span<const Detection> detections) {
  std::vector<Category> categories(ground_truth.category_ids.size());
  for (const Detection& detection : detections) categories[detection.category].found.push_back(&detection);
  for (int32_t image = 0; image < std::ssize(ground_truth.images); ++image) {
    for (const Object& object : ground_truth.images[image].objects)
      categories[object.category].targets.push_back({image, &object});
  }
  std::vector<size_t> present;
  for (size_t c = 0; c < categories.size(); ++c) {
    if (std::ranges::any_of(categories[c].targets, [](const TargetObject& t) { return t.counts_in(kAll); }))
      present.push_back(c);
  }
  const JackknifeGroups groups(std::ssize(ground_truth.images));
  std::vector<CategoryScore> scores(present.size());
  ThreadPool(available_cores()).for_each(std::ssize(present), [&](int64_t i, int /*thread*/) {
    scores[i] = categories[present[i]].score(groups);
  });

  Evaluation evaluation{.metrics = summarize(scores, groups.count)};
  for (size_t i = 0; i < present.size(); ++i) {
    const size_t c = present[i];
    const ByIouThreshold& precision = scores[i].precision[kAll];
    evaluation.classes.push_back({ground_truth.category_ids[c],
                                  c < ground_truth.names.size() ? ground_truth.names[c] : "",
                                  scores[i].objects,
                                  {{"ap", at_threshold(precision)},
                                   {"ap50", precision[kAt50]},
                                   {"ap75", precision[kAt75]},
                                   {"ar100", scores[i].recall[kAll][2]}}});
  }
  return evaluation;
}

}  // namespace edgewise
