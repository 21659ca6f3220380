// The YOLO family: one table, with a box, perhaps an objectness, and the classes' probabilities in each row.
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {
namespace {

PreNmsTopK top_k_of_rows(const HeadRequest& request, int64_t output, bool best_class_only) {
  const int64_t rows = request.shape(output)[0], columns = request.shape(output)[1];
  return {{output, columns - 5, 5, columns},
          {output, 4, 0, columns},
          {output, 1, 4, columns},
          {rows},
          kMaxCandidates,
          request.threshold,
          best_class_only};
}

// Ultralytics' exports give pixels, but for TFLite and some int8 ones, which give fractions.
Heads decoded_already(const PreNmsTopK& top_k) {
  const auto decode = [](const Candidate& c) {
    return centred_at(c.box[0], c.box[1], c.box[2], c.box[3], c.score(), c.class_index);
  };
  return {.classes = top_k.classes.count,
          .top_k = top_k,
          .decode = for_each_candidate(decode),
          .may_give_fractions = true};
}

// The standard strides, and those of the variants for large and for small objects.
std::optional<Pyramid> pyramid_of(const ImageInput& input, int64_t rows) {
  for (const std::vector<int64_t>& strides :
       {std::vector<int64_t>{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}}) {
    if (Pyramid pyramid(input, strides); pyramid.rows() == rows) return pyramid;
  }
  return std::nullopt;
}

}  // namespace

Result<Heads> bind_yolox(const HeadRequest& request) {
  const auto output = request.find(
      [&](const Shape& s) { return s.size() == 2 && s[1] > 5 && pyramid_of(request.input, s[0]); });
  if (!output)
    return request.mismatch(fmt::format("{} x (5 + classes)", Pyramid(request.input, {8, 16, 32}).rows()));
  const PreNmsTopK top_k = top_k_of_rows(request, *output, true);
  return Heads{
      top_k.classes.count, top_k,
      for_each_candidate([pyramid = *pyramid_of(request.input, top_k.level_ends[0])](const Candidate& c) {
        const Pyramid::Cell cell = pyramid.cell_of(c.row);
        const auto stride = static_cast<float>(cell.stride);
        return centred_at((c.box[0] + cell.column) * stride, (c.box[1] + cell.row) * stride,
                          std::exp(c.box[2]) * stride, std::exp(c.box[3]) * stride, c.score(), c.class_index);
      })};
}

Result<Heads> bind_yolov5(const HeadRequest& request) {
  const auto output = request.find([&](const Shape& s) {
    return s.size() == 2 && s[1] > 5 && (s[0] > s[1] || !pyramid_of(request.input, s[1]));
  });
  if (!output) return request.mismatch("anchors x (5 + classes)");
  return decoded_already(top_k_of_rows(request, *output, false));
}

Result<Heads> bind_yolov8(const HeadRequest& request) {
  const auto has_cells_on = [&](size_t axis) {
    return [&, axis](const Shape& s) {
      return s.size() == 2 && s[1 - axis] > 4 && pyramid_of(request.input, s[axis]);
    };
  };
  const auto cells_last = request.find(has_cells_on(1)),
             output = cells_last ? cells_last : request.find(has_cells_on(0));
  if (!output)
    return request.mismatch(fmt::format("(4 + classes) x {}", Pyramid(request.input, {8, 16, 32}).rows()));
  const int64_t rows = request.shape(*output)[cells_last ? 1 : 0],
                classes = request.shape(*output)[cells_last ? 0 : 1] - 4;
  const int64_t row_step = cells_last ? 1 : classes + 4, step = cells_last ? rows : 1;
  const PreNmsTopK top_k{{*output, classes, 4 * step, row_step, step},
                         {*output, 4, 0, row_step, step},
                         {},
                         {rows},
                         kMaxCandidates,
                         request.threshold};
  return decoded_already(top_k);
}

Result<Heads> bind_fastestdet(const HeadRequest& request) {
  const auto output = request.find([](const Shape& s) { return s.size() == 3 && s[0] > 5; });
  if (!output) return request.mismatch("(5 + classes) x rows x columns");
  const Shape shape = request.shape(*output);
  const int64_t classes = shape[0] - 5, cells = shape[1] * shape[2];
  // A score is objectness^0.6 * class^0.4, and where that passes t, their plain product passes t^2.5.
  const PreNmsTopK top_k{{*output, classes, 5 * cells, 1, cells},
                         {*output, 4, cells, 1, cells},
                         {*output, 1, 0, 1},
                         {cells},
                         kMaxCandidates,
                         0.999f * std::pow(request.threshold, 2.5f),
                         true};
  return Heads{classes, top_k, for_each_candidate([shape, input = request.input](const Candidate& c) {
                 const int64_t row = c.row / shape[2], column = c.row % shape[2];
                 return centred_at((column + std::tanh(c.box[0])) / shape[2] * input.width,
                                   (row + std::tanh(c.box[1])) / shape[1] * input.height,
                                   sigmoid(c.box[2]) * input.width, sigmoid(c.box[3]) * input.height,
                                   std::pow(c.objectness, 0.6f) * std::pow(c.class_score, 0.4f),
                                   c.class_index);
               })};
}

}  // namespace edgewise
