#include "evaluation/metrics/detection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/cpu.h"
#include "base/thread_pool.h"

namespace edgewise {
namespace {

constexpr int kOverlaps = 10, kRecalls = 101;
constexpr int kAt50 = 0, kAt75 = 5;
constexpr int kMostPerImage[] = {1, 10, 100};

struct SizeRange {
  double least, most;
  bool holds(double area) const { return area >= least && area <= most; }
};
enum Size { kAll, kSmall, kMedium, kLarge, kSizes };
constexpr SizeRange kSizeRanges[kSizes] = {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};

// These round as numpy.linspace's do, which decides ties.
double least_overlap(int level) { return level == kOverlaps - 1 ? 0.95 : level * ((0.95 - 0.5) / 9) + 0.5; }
double recall_point(int point) { return point * 0.01; }

// A crowd takes any box that lies inside it.
double overlap_of(const Box& found, const Object& object) {
  const Box& box = object.box;
  const double width = std::min(found.x + found.width, box.x + box.width) - std::max(found.x, box.x);
  const double height = std::min(found.y + found.height, box.y + box.height) - std::max(found.y, box.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height, own = found.width * found.height;
  return shared / (object.is_crowd ? own : own + box.width * box.height - shared);
}

struct Sought {
  int32_t image;
  const Object* object;

  bool counts_in(int size) const { return !object->is_crowd && kSizeRanges[size].holds(object->area); }
};

struct Judged {
  double score;
  int32_t image, place;  // among its image's, best first
  // A bit for each level of overlap. What is neither right nor excused is wrong.
  std::array<uint16_t, kSizes> right{}, excused{};
};

// In order of score, each detection takes the free object that it overlaps most. It takes one that does not
// count only where there is no other, and is then excused.
void match(std::span<const Detection* const> found, std::span<const Sought> targets,
           std::span<Judged> verdicts) {
  std::vector<double> overlaps(targets.size());
  std::vector<std::array<uint16_t, kSizes>> taken(targets.size());
  for (size_t d = 0; d < found.size(); ++d) {
    double most = 0;
    for (size_t t = 0; t < targets.size(); ++t)
      most = std::max(most, overlaps[t] = overlap_of(found[d]->box, *targets[t].object));
    for (int size = 0; size < kSizes; ++size) {
      uint16_t matched = 0;
      for (int level = 0; level < kOverlaps && most >= least_overlap(level); ++level) {
        std::optional<size_t> best;
        const auto merit = [&](size_t t) { return std::pair(targets[t].counts_in(size), overlaps[t]); };
        for (size_t t = 0; t < targets.size(); ++t) {
          const bool is_free = !(taken[t][size] >> level & 1) || targets[t].object->is_crowd;
          if (is_free && overlaps[t] >= least_overlap(level) && (!best || merit(t) >= merit(*best))) best = t;
        }
        if (!best) continue;
        taken[*best][size] |= 1 << level;
        matched |= 1 << level;
        (targets[*best].counts_in(size) ? verdicts[d].right : verdicts[d].excused)[size] |= 1 << level;
      }
      if (!kSizeRanges[size].holds(found[d]->box.width * found[d]->box.height))
        verdicts[d].excused[size] |= ~matched;
    }
  }
}

// `precisions` is that at each right detection in turn.
double average_precision(std::vector<double> precisions, int64_t objects) {
  if (objects == 0) return NAN;
  for (size_t i = precisions.size(); i-- > 1;) precisions[i - 1] = std::max(precisions[i - 1], precisions[i]);
  double sum = 0;
  size_t i = 0;
  for (int point = 0; point < kRecalls; ++point) {
    while (i < precisions.size() && static_cast<double>(i + 1) / objects < recall_point(point)) ++i;
    if (i < precisions.size()) sum += precisions[i];
  }
  return sum / kRecalls;
}

using ByOverlap = std::array<double, kOverlaps>;

// One category's figures. Each is NaN where there is no object to find.
struct CategoryScore {
  int64_t objects = 0;
  std::array<ByOverlap, kSizes> precision;
  std::array<std::array<double, std::size(kMostPerImage)>, kSizes> recall;
  std::vector<ByOverlap> precision_without;  // each group of images
};

class Category {
 public:
  std::vector<const Detection*> found;
  std::vector<Sought> targets;  // in the order of their scenes

  CategoryScore score(const JackknifeGroups& groups) {
    judge();
    CategoryScore result{.objects = count_objects(kAll, [](int32_t /*image*/) { return true; })};
    const auto all = [](int32_t /*image*/) { return true; };
    for (int size = 0; size < kSizes; ++size) {
      result.precision[size] = precisions(size, all);
      for (size_t i = 0; i < std::size(kMostPerImage); ++i) {
        double right = 0;
        for (const Judged& verdict : verdicts_)
          right += verdict.place < kMostPerImage[i] ? std::popcount(verdict.right[size]) : 0;
        result.recall[size][i] = right / kOverlaps / count_objects(size, all);
      }
    }
    for (int group = 0; group < groups.count; ++group)
      result.precision_without.push_back(
          precisions(kAll, [&](int32_t image) { return groups.of_sample[image] != group; }));
    verdicts_ = {};
    return result;
  }

 private:
  void judge() {
    std::ranges::stable_sort(found, {}, [](const Detection* d) { return std::pair(d->image, -d->score); });
    for (auto first = found.begin(), end = first; first != found.end(); first = end) {
      const int32_t image = (*first)->image;
      end = std::find_if(first, found.end(), [&](const Detection* d) { return d->image != image; });
      const std::span<const Detection* const> best(&*first, std::min<size_t>(end - first, kMostPerImage[2]));
      for (size_t place = 0; place < best.size(); ++place)
        verdicts_.push_back({best[place]->score, image, static_cast<int32_t>(place)});
      const auto from = std::ranges::lower_bound(targets, image, {}, &Sought::image),
                 to = std::ranges::upper_bound(targets, image, {}, &Sought::image);
      match(best, std::span(targets).subspan(from - targets.begin(), to - from),
            std::span(verdicts_).last(best.size()));
    }
    std::ranges::stable_sort(verdicts_, std::greater(), &Judged::score);
  }

  template <class Includes>
  int64_t count_objects(int size, const Includes& includes) const {
    return std::ranges::count_if(targets,
                                 [&](const Sought& t) { return t.counts_in(size) && includes(t.image); });
  }

  // Most detections are wrong at every level, and cost one test.
  template <class Includes>
  ByOverlap precisions(int size, const Includes& includes) const {
    std::array<std::vector<double>, kOverlaps> curves;
    std::array<int64_t, kOverlaps> excused{};
    int64_t seen = 0;
    for (const Judged& verdict : verdicts_) {
      if (!includes(verdict.image)) continue;
      ++seen;
      if (!(verdict.right[size] | verdict.excused[size])) continue;
      for (int level = 0; level < kOverlaps; ++level) {
        excused[level] += verdict.excused[size] >> level & 1;
        if (verdict.right[size] >> level & 1)
          curves[level].push_back(static_cast<double>(curves[level].size() + 1) / (seen - excused[level]));
      }
    }
    const int64_t objects = count_objects(size, includes);
    ByOverlap result;
    for (int level = 0; level < kOverlaps; ++level)
      result[level] = average_precision(std::move(curves[level]), objects);
    return result;
  }

  std::vector<Judged> verdicts_;
};

// At one level of overlap, or with none the mean of all.
double at_level(const ByOverlap& values, std::optional<int> level = std::nullopt) {
  return level ? values[*level] : std::accumulate(values.begin(), values.end(), 0.0) / kOverlaps;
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
  const auto precision = [&](const char* key, Size size, std::optional<int> level = std::nullopt) {
    Metric figure{
        key, mean_over(scores, [&](const CategoryScore& s) { return at_level(s.precision[size], level); })};
    for (int group = 0; group < groups && size == kAll; ++group)
      figure.left_out.push_back(mean_over(
          scores, [&](const CategoryScore& s) { return at_level(s.precision_without[group], level); }));
    return figure;
  };
  const auto recall = [&](const char* key, Size size, int most) {
    return Metric{key, mean_over(scores, [&](const CategoryScore& s) { return s.recall[size][most]; })};
  };
  return {precision("ap", kAll),         precision("ap50", kAll, kAt50),  precision("ap75", kAll, kAt75),
          precision("ap_small", kSmall), precision("ap_medium", kMedium), precision("ap_large", kLarge),
          recall("ar1", kAll, 0),        recall("ar10", kAll, 1),         recall("ar100", kAll, 2),
          recall("ar_small", kSmall, 2), recall("ar_medium", kMedium, 2), recall("ar_large", kLarge, 2)};
}

}  // namespace

MetricSet score_detector(const GroundTruth& truth, std::span<const Detection> detections) {
  std::vector<Category> categories(truth.category_ids.size());
  for (const Detection& detection : detections) categories[detection.category].found.push_back(&detection);
  for (int32_t image = 0; image < std::ssize(truth.images); ++image) {
    for (const Object& object : truth.images[image].objects)
      categories[object.category].targets.push_back({image, &object});
  }
  std::vector<size_t> present;
  for (size_t c = 0; c < categories.size(); ++c) {
    if (std::ranges::any_of(categories[c].targets, [](const Sought& t) { return t.counts_in(kAll); }))
      present.push_back(c);
  }
  const JackknifeGroups groups(std::ssize(truth.images));
  std::vector<CategoryScore> scores(present.size());
  ThreadPool(available_cores()).for_each(std::ssize(present), [&](int64_t i, int /*thread*/) {
    scores[i] = categories[present[i]].score(groups);
  });

  MetricSet card{summarize(scores, groups.count)};
  for (size_t i = 0; i < present.size(); ++i) {
    const size_t c = present[i];
    const ByOverlap& precision = scores[i].precision[kAll];
    card.classes.push_back({truth.category_ids[c],
                            c < truth.names.size() ? truth.names[c] : "",
                            scores[i].objects,
                            {{"ap", at_level(precision)},
                             {"ap50", precision[kAt50]},
                             {"ap75", precision[kAt75]},
                             {"ar100", scores[i].recall[kAll][2]}}});
  }
  return card;
}

Metric agreement_of(std::span<const Detection> detections, std::span<const Detection> reference,
                    int64_t images) {
  constexpr double kConfident = 0.25;
  GroundTruth truth{.images = std::vector<AnnotatedImage>(images)};
  int32_t categories = 0;
  for (const auto& run : {detections, reference}) {
    for (const Detection& d : run) categories = std::max(categories, d.category + 1);
  }
  truth.category_ids.resize(categories);
  for (const Detection& d : reference) {
    const double area = d.box.width * d.box.height;
    if (d.score >= kConfident && area > 0) truth.images[d.image].objects.push_back({d.box, area, d.category});
  }
  // A box without area overlaps nothing, not even itself.
  std::vector<Detection> solid(detections.begin(), detections.end());
  std::erase_if(solid, [](const Detection& d) { return !(d.box.width * d.box.height > 0); });
  Metric figure = score_detector(truth, solid).figures[0];
  figure.key = "agreement";
  return figure;
}

}  // namespace edgewise
