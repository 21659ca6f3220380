// The kinds of decoder. A new one is a file and a row in decoder.cpp.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "evaluation/tasks/detection/decoder.h"

namespace edgewise {

struct HeadRequest {
  const DecoderOptions& options;
  const ImageInput& input;
  const std::vector<Port>& outputs;
  float threshold;

  // One image's share of an output, without its batch axis.
  Shape shape(size_t output) const {
    Shape whole = outputs[output].type.shape;
    if (whole.size() > 1 && whole[0] == input.batch) return {whole.begin() + 1, whole.end()};
    return input.batch == 1 ? whole : Shape();
  }
  // The first output whose shape passes the test, other than `taken`.
  template <class Test>
  std::optional<int64_t> find(const Test& test, std::optional<int64_t> taken = std::nullopt) const {
    for (int64_t output = 0; output < std::ssize(outputs); ++output) {
      if (output != taken && outputs[output].type.elements() > 0 && test(shape(output))) return output;
    }
    return std::nullopt;
  }
  // Like find(), but prefers an output that has `word` in its name.
  template <class Test>
  std::optional<int64_t> find_named(std::string_view word, const Test& test) const {
    for (int64_t output = 0; output < std::ssize(outputs); ++output) {
      if (lower_case(outputs[output].name).find(word) != std::string::npos && test(shape(output)))
        return output;
    }
    return find(test);
  }
  Error mismatch(std::string_view expected) const {
    return invalid("the decoder reads {}, but the model gives {}", expected,
                   join(outputs,
                        [](const Port& port) {
                          return fmt::format("'{}' ({})", port.name, format_shape(port.type.shape));
                        }))
        .hint("choose the model's own decoder, or cut the model with --outputs");
  }
};

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

inline Proposal centred_at(float x, float y, float width, float height, float score, int32_t class_index) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2, score, class_index};
}

// For a decoder that makes one box of each candidate.
template <class Decode>
std::function<std::vector<Proposal>(const ImageOutputs&)> for_each_candidate(Decode decode) {
  return [decode](const ImageOutputs& image) {
    std::vector<Proposal> proposals(image.candidates.size());
    std::ranges::transform(image.candidates, proposals.begin(), decode);
    return proposals;
  };
}

// The rows of a head that has a grid for each stride, with several anchors in each cell.
class Pyramid {
 public:
  struct Cell {
    size_t level;
    int64_t stride, row, column, anchor;
  };

  Pyramid(const ImageInput& input, std::vector<int64_t> strides, int64_t anchors = 1)
      : width_(input.width), anchors_(anchors), strides_(std::move(strides)) {
    int64_t rows = 0;
    for (const int64_t stride : strides_)
      ends_.push_back(rows += divide_up(input.height, stride) * divide_up(width_, stride) * anchors);
  }

  const std::vector<int64_t>& level_ends() const { return ends_; }
  int64_t rows() const { return ends_.back(); }
  Cell cell_of(int64_t row) const {
    const size_t level = std::ranges::upper_bound(ends_, row) - ends_.begin();
    const int64_t index = row - (level > 0 ? ends_[level - 1] : 0),
                  columns = divide_up(width_, strides_[level]);
    return {level, strides_[level], index / anchors_ / columns, index / anchors_ % columns, index % anchors_};
  }

 private:
  int64_t width_, anchors_;
  std::vector<int64_t> strides_, ends_;
};

// As many candidates as YOLO's own tools pass to NMS.
inline constexpr int64_t kMaxCandidates = 30000;

Result<Heads> bind_retinanet(const HeadRequest& request);
Result<Heads> bind_yolox(const HeadRequest& request);
Result<Heads> bind_yolov5(const HeadRequest& request);
Result<Heads> bind_yolov8(const HeadRequest& request);
Result<Heads> bind_fastestdet(const HeadRequest& request);
Result<Heads> bind_detr(const HeadRequest& request);
Result<Heads> bind_python(const HeadRequest& request);
Result<Heads> bind_boxes(const HeadRequest& request);

}  // namespace edgewise
