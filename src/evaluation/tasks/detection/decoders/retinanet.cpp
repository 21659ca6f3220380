// torchvision's RetinaNet: a logit for each class and four offsets, for nine anchors in each cell of five
// grids.
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {
namespace {

constexpr int64_t kRetinaAnchors = 9, kRetinaCandidatesInLevel = 1000;

// Three shapes, each in three sizes, with corners on whole pixels.
Proposal decode_anchor(const Candidate& candidate, const Pyramid::Cell& cell, const ImageInput& input) {
  constexpr float kHeightOverWidth[] = {0.5f, 1, 2};
  const float tallness = std::sqrt(kHeightOverWidth[cell.anchor / 3]);
  const auto size = static_cast<float>(
      std::floor((32 << cell.level) * std::exp2(static_cast<double>(cell.anchor % 3) / 3)));
  const float width = 2 * std::nearbyint(1 / tallness * size / 2),
              height = 2 * std::nearbyint(tallness * size / 2);
  // The step between anchors is the input's size over the grid's, rounded down, and so not always the stride.
  const auto centre = [&](int64_t index, int64_t length) {
    const int64_t step = length / divide_up(length, cell.stride);
    return static_cast<float>(index * step);
  };
  const auto growth = [](float offset) { return std::exp(std::min(offset, std::log(1000.0f / 16))); };
  const auto& [x, y, wider, taller] = candidate.box;
  return centred_at(x * width + centre(cell.column, input.width), y * height + centre(cell.row, input.height),
                    growth(wider) * width, growth(taller) * height, sigmoid(candidate.class_score),
                    candidate.class_index);
}

}  // namespace

Result<Heads> bind_retinanet(const HeadRequest& request) {
  const Pyramid pyramid(request.input, {8, 16, 32, 64, 128}, kRetinaAnchors);
  const auto boxes = request.find_named("box", [&](const Shape& s) { return s == Shape{pyramid.rows(), 4}; });
  const auto logits =
      request.find([&](const Shape& s) { return s.size() == 2 && s[0] == pyramid.rows(); }, boxes);
  if (!boxes || !logits)
    return request.mismatch(
        fmt::format("cls_logits of {0} x classes and bbox_regression of {0} x 4", pyramid.rows()));
  const int64_t classes = request.shape(*logits)[1];
  // A little below the threshold's logit, so that rounding loses nothing. The score is tested again.
  const float min_logit = std::log(request.threshold / (1 - request.threshold)) - 1e-3f;
  const PreNmsTopK top_k{.classes = {*logits, classes, 0, classes},
                         .box = {*boxes, 4, 0, 4},
                         .level_ends = pyramid.level_ends(),
                         .max_per_level = kRetinaCandidatesInLevel,
                         .threshold = min_logit};
  return Heads{classes, top_k, for_each_candidate([pyramid, input = request.input](const Candidate& c) {
                 return decode_anchor(c, pyramid.cell_of(c.row), input);
               })};
}

}  // namespace edgewise
