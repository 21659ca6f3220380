#include "workflow/results/changed_samples.h"

#include <algorithm>
#include <map>

#include "evaluation/metrics/classification.h"

namespace edgewise {
namespace {

// The score from which detectors' tools usually show a box, and the overlap at which it counts as found.
constexpr double kShownScore = 0.25, kSameBoxOverlap = 0.5;

std::string class_called(int64_t index, const std::vector<std::string>& names) {
  if (index == kNoAnswer) return "NaN";
  return index < std::ssize(names) && !names[index].empty() ? names[index] : fmt::format("class {}", index);
}

std::vector<ChangedSample> changed_answers(const Evaluation& before, const Evaluation& after) {
  const MappedLabels& truth = before.labels;
  std::vector<ChangedSample> changed;
  for (int64_t i = 0; i < std::ssize(before.answers); ++i) {
    const int32_t was = before.answers[i], is = after.answers[i],
                  label = truth.labels.empty() ? kUnscored : truth.labels[i];
    if (was == is || was == kUnscored || is == kUnscored) continue;
    changed.push_back({.index = i,
                       .label = label == kUnscored ? "" : class_called(label, truth.names),
                       .before = class_called(was, truth.names),
                       .after = class_called(is, truth.names),
                       .effect = was == label  ? "lost"
                                 : is == label ? "gained"
                                               : "changed"});
  }
  std::ranges::stable_sort(changed, std::greater(), &ChangedSample::effect);  // lost, gained, changed
  return changed;
}

// The IoU, or 0 for different classes. Two boxes without an area count as the same.
double overlap_of(const Detection& first, const Detection& second) {
  const Box &a = first.box, &b = second.box;
  const double shared = std::max(std::min(a.x + a.width, b.x + b.width) - std::max(a.x, b.x), 0.0) *
                        std::max(std::min(a.y + a.height, b.y + b.height) - std::max(a.y, b.y), 0.0);
  const double both = a.width * a.height + b.width * b.height - shared;
  return first.category != second.category ? 0 : both > 0 ? shared / both : 1;
}

int64_t count_of(const ChangedSample& sample, std::string_view fate) {
  return std::ranges::count(sample.boxes, fate, &ChangedSample::SeenBox::fate);
}

std::vector<ChangedSample> changed_boxes(const DetectorOutput& before, const DetectorOutput& after,
                                         const GroundTruth& truth) {
  std::map<int32_t, std::array<std::vector<Detection>, 2>> images;
  for (const int side : {0, 1}) {
    for (const Detection& found : (side == 0 ? before : after).detections) {
      if (found.score >= kShownScore) images[found.image][side].push_back(found);
    }
  }
  std::vector<ChangedSample> changed;
  for (auto& [image, sides] : images) {
    ChangedSample sample{image};
    const auto show = [&](std::string_view fate, const Detection& found) {
      sample.boxes.push_back({fate, class_called(found.category, truth.names), found.score, found.box});
    };
    // A box pairs with one other at most, so a doubled box is a change too.
    std::vector<Detection>& unpaired = sides[1];
    for (const Detection& was : sides[0]) {
      const auto same =
          std::ranges::max_element(unpaired, {}, [&](const Detection& is) { return overlap_of(was, is); });
      if (same == unpaired.end() || overlap_of(was, *same) < kSameBoxOverlap) {
        show("lost", was);
      } else {
        show("kept", *same);
        unpaired.erase(same);
      }
    }
    for (const Detection& is : unpaired) show("gained", is);

    sample.effect = count_of(sample, "gained") == 0 ? "lost"
                    : count_of(sample, "lost") == 0 ? "gained"
                                                    : "changed";
    if (count_of(sample, "kept") < std::ssize(sample.boxes)) changed.push_back(std::move(sample));
  }
  std::ranges::stable_sort(changed, std::greater(), [](const ChangedSample& s) {
    return std::pair(count_of(s, "lost"), count_of(s, "gained"));
  });
  return changed;
}

}  // namespace

ChangedSamples ChangedSamples::between(const Evaluation& before, const Evaluation& after,
                                       const Dataset& dataset, int64_t most) {
  std::vector<ChangedSample> all = before.boxes ? changed_boxes(*before.boxes, *after.boxes, dataset.truth)
                                                : changed_answers(before, after);
  const int64_t count = std::ssize(all);
  all.resize(std::min(count, most));
  for (ChangedSample& sample : all) sample.name = dataset.name(sample.index);
  return {count, std::move(all)};
}

Result<Thumbnail> Thumbnail::of(const DataLoader& loader, int64_t index, bool has_boxes) {
  constexpr int kQuality = 80;
  if (!loader.input_spec.preprocess) return invalid("the samples are tensors");
  Image image = std::get<Image>(EW_TRY(loader.dataset->load(index)));
  if (loader.input_spec.preprocess->exif) image = upright(image);
  const int64_t longest = std::max(image.width, image.height),
                side = std::min<int64_t>(has_boxes ? 320 : 128, longest);
  const auto axis = [&](int64_t length) {
    const int64_t size = std::max<int64_t>(length * side / longest, 1);
    return ResizeAxis{size, 0, size};
  };
  Bytes jpeg = EW_TRY(
      encode_jpeg(resize(image, axis(image.height), axis(image.width), Interpolation::kBilinear), kQuality));
  return Thumbnail{image.width, image.height, std::move(jpeg)};
}

}  // namespace edgewise
