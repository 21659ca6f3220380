#include "evaluation/tasks/detection/predictions.h"

#include <map>

#include "evaluation/tasks/detection/metrics.h"

namespace edgewise {

static void serialize(Serializer& visit, Detection& d) {
  visit(d.image, d.category, d.box.x, d.box.y, d.box.width, d.box.height, d.score);
}

namespace {

// The score from which detectors' tools usually show a box, and the IoU at which two boxes are the same.
constexpr double kConfidentScore = 0.25, kSameBoxIou = 0.5;

// 0 for different categories. Two boxes without an area count as the same.
double iou_within_category(const Detection& first, const Detection& second) {
  const Box &a = first.box, &b = second.box;
  const double shared = std::max(std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x), 0.0) *
                        std::max(std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y), 0.0);
  const double both = a.width * a.height + b.width * b.height - shared;
  return first.category != second.category ? 0 : both > 0 ? shared / both : 1;
}

int64_t count_regions(const ChangedSample& sample, std::string_view status) {
  return std::ranges::count(sample.regions, status, &ChangedSample::Region::status);
}

// A box pairs with one other at most, so a duplicated box is a change too.
ChangedSample compare_boxes(const std::vector<Detection>& before, std::vector<Detection> after,
                            const std::vector<std::string>& names) {
  ChangedSample sample;
  const auto add = [&](const char* status, const Detection& detection) {
    std::vector<double> box = {detection.box.x, detection.box.y, detection.box.width, detection.box.height};
    for (double& pixels : box) pixels = std::round(10 * pixels) / 10;
    sample.regions.push_back({status, class_name(detection.category, names), detection.score, box});
  };
  for (const Detection& old : before) {
    const auto iou = [&](const Detection& other) { return iou_within_category(old, other); };
    const auto same = std::ranges::max_element(after, {}, iou);
    if (same == after.end() || iou(*same) < kSameBoxIou) {
      add("lost", old);
    } else {
      add("kept", *same);
      after.erase(same);
    }
  }
  for (const Detection& unpaired : after) add("gained", unpaired);
  sample.effect = after.empty() ? "lost" : count_regions(sample, "lost") == 0 ? "gained" : "changed";
  return sample;
}

}  // namespace

Metric BoxPredictions::agreement_with(const DecodedPredictions& reference) const {
  const std::vector<Detection>& expected = static_cast<const BoxPredictions&>(reference).detections;
  GroundTruth ground_truth{.images = std::vector<AnnotatedImage>(image_ids.size())};
  int32_t categories = 0;
  for (const std::vector<Detection>* run : {&detections, &expected}) {
    for (const Detection& d : *run) categories = std::max(categories, d.category + 1);
  }
  ground_truth.category_ids.resize(categories);
  for (const Detection& d : expected) {
    const double area = d.box.width * d.box.height;
    if (d.score >= kConfidentScore && area > 0)
      ground_truth.images[d.image].objects.push_back({d.box, area, d.category});
  }
  // A box without area overlaps nothing, not even itself.
  std::vector<Detection> solid = detections;
  std::erase_if(solid, [](const Detection& d) { return !(d.box.width * d.box.height > 0); });
  const Metric map = score_detector(ground_truth, solid).primary();
  return Metric::of_jackknife(agreement_metric(), map.value, map.left_out);
}

std::vector<ChangedSample> BoxPredictions::changes_from(const DecodedPredictions& baseline,
                                                        const GroundTruth& ground_truth) const {
  std::map<int32_t, std::array<std::vector<Detection>, 2>> images;  // the baseline's boxes, and ours
  for (int side = 0; const BoxPredictions* run : {&static_cast<const BoxPredictions&>(baseline), this}) {
    for (const Detection& detection : run->detections) {
      if (detection.score >= kConfidentScore) images[detection.image][side].push_back(detection);
    }
    ++side;
  }
  std::vector<ChangedSample> changed;
  for (const auto& [image, sides] : images) {
    ChangedSample sample = compare_boxes(sides[0], sides[1], ground_truth.names);
    sample.index = image;
    if (count_regions(sample, "kept") < std::ssize(sample.regions)) changed.push_back(std::move(sample));
  }
  std::ranges::stable_sort(changed, std::greater(), [](const ChangedSample& sample) {
    return std::pair(count_regions(sample, "lost"), count_regions(sample, "gained"));
  });
  return changed;
}

void BoxPredictions::fields(Serializer& visit) { visit(detections, image_ids, category_ids); }

}  // namespace edgewise
