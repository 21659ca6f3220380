// Models that decode their own boxes: one table, or boxes beside scores and labels, or beside a score for
// each class.
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {
namespace {

enum class BoxFormat { kCorners, kCornerAndSize, kCentreAndSize, kCornersRowsFirst };

std::span<const std::string_view> names_of(BoxFormat /*unused*/) {
  static constexpr std::string_view kNames[] = {"xyxy", "xywh", "cxcywh", "yxyx"};
  return kNames;
}

struct BoxReader {
  BoxFormat format = BoxFormat::kCorners;
  float x_unit = 1, y_unit = 1;

  // A padding row often has a class of -1, and gets no score.
  Proposal operator()(const float* v, float score, float label) const {
    const bool is_class = label >= 0 && label < 1 << 20;
    Proposal p{v[0], v[1], v[2], v[3], is_class ? score : 0, is_class ? static_cast<int32_t>(label) : 0};
    if (format == BoxFormat::kCornerAndSize)
      p = {v[0], v[1], v[0] + v[2], v[1] + v[3], p.score, p.class_index};
    if (format == BoxFormat::kCentreAndSize) p = centred_at(v[0], v[1], v[2], v[3], p.score, p.class_index);
    if (format == BoxFormat::kCornersRowsFirst) p = {v[1], v[0], v[3], v[2], p.score, p.class_index};
    return p.scaled(x_unit, y_unit);
  }
};

// Where each row's box, score and class are, and perhaps an output that says how many rows are in use.
Heads decoded_in_model(const BoxReader& read, int64_t rows, const Columns& box, const Columns& score,
                       const Columns& label, std::optional<int64_t> count) {
  const auto decode = [=](const ImageOutputs& image) {
    const auto at = [&](const Columns& c, int64_t row) {
      return &image.outputs[c.output][c.first + row * c.row_step];
    };
    std::vector<Proposal> proposals;
    for (int64_t row = 0; row < rows && (!count || row < image.outputs[*count][0]); ++row)
      proposals.push_back(read(at(box, row), *at(score, row), *at(label, row)));
    return proposals;
  };
  return {.decode = decode, .is_suppressed = true};
}

Result<Heads> find_box_outputs(const HeadRequest& request) {
  BoxReader read;
  if (!request.options.box_format.empty() && !parse_name(request.options.box_format, read.format))
    return invalid("unknown --box-format '{}'", request.options.box_format)
        .hint("choose one of {}", join(names_of(read.format)))
        .about("box-format");
  if (request.options.box_fractions)
    read = {read.format, static_cast<float>(request.input.width), static_cast<float>(request.input.height)};
  const auto has_columns = [](int64_t count) {
    return [count](const Shape& s) { return s.size() == 2 && s[1] == count; };
  };
  const Error mismatch = request.mismatch(
      "N x 6 (box, score, class), or boxes of N x 4 with scores and labels of N, or with scores of N x "
      "classes");
  const auto boxes = request.find_named("box", has_columns(4));
  if (!boxes) {
    const auto table = request.find(has_columns(6));
    if (!table) return mismatch;
    return decoded_in_model(read, request.shape(*table)[0], {*table, 4, 0, 6}, {*table, 1, 4, 6},
                            {*table, 1, 5, 6}, std::nullopt);
  }
  const int64_t rows = request.shape(*boxes)[0];
  const auto is_list = [&](const Shape& s) { return s == Shape{rows} || s == Shape{rows, 1}; };
  const auto first = request.find(is_list), second = request.find(is_list, first);
  if (second) {
    const auto is_labels = [&](int64_t output) {
      const std::string name = lower_case(request.outputs[output].name);
      const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
      return !is_float(request.outputs[output].type.dtype) ||
             ((has("label") || has("class")) && !has("score"));
    };
    if (is_labels(*first) == is_labels(*second))
      return invalid("the outputs with the scores and the labels cannot be told apart")
          .hint("give the labels an integer type, or `label` in their name");
    const int64_t labels = is_labels(*first) ? *first : *second,
                  scores = is_labels(*first) ? *second : *first;
    const auto count = request.find([&](const Shape& s) { return rows > 1 && s == Shape{1}; });
    return decoded_in_model(read, rows, {*boxes, 4, 0, 4}, {scores, 1, 0, 1}, {labels, 1, 0, 1}, count);
  }
  const auto scores =
      request.find([&](const Shape& s) { return !s.empty() && s.size() <= 2 && s[0] == rows; }, boxes);
  if (!scores) return mismatch;
  const int64_t classes = product(request.shape(*scores)) / rows;
  const PreNmsTopK top_k{
      {*scores, classes, 0, classes}, {*boxes, 4, 0, 4}, {}, {rows}, kMaxCandidates, request.threshold};
  return Heads{classes, top_k, for_each_candidate([read](const Candidate& c) {
                 return read(c.box.data(), c.class_score, c.class_index);
               })};
}

}  // namespace

Result<Heads> bind_boxes(const HeadRequest& request) {
  Heads heads = EW_TRY(find_box_outputs(request));
  heads.may_give_fractions = !request.options.box_fractions;
  return heads;
}

}  // namespace edgewise
