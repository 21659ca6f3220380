// DETR: for each query, logits whose last class means no object, and a centre and size as fractions of the
// input.
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {

Result<Heads> bind_detr(const HeadRequest& request) {
  const auto boxes = request.find_named("box", [](const Shape& s) { return s.size() == 2 && s[1] == 4; });
  const auto logits = request.find(
      [&](const Shape& s) { return boxes && s.size() == 2 && s[0] == request.shape(*boxes)[0] && s[1] > 1; },
      boxes);
  if (!logits) return request.mismatch("logits of queries x (classes + 1) and boxes of queries x 4");
  const int64_t queries = request.shape(*logits)[0], classes = request.shape(*logits)[1] - 1;
  const auto decode = [=, input = request.input](const ImageOutputs& image) {
    std::vector<Proposal> proposals;
    for (int64_t query = 0; query < queries; ++query) {
      const std::span<const float> row = image.outputs[*logits].subspan(query * (classes + 1), classes + 1);
      const auto best = std::max_element(row.begin(), row.end() - 1);
      double odds = 0;
      for (const float logit : row) odds += std::exp(static_cast<double>(logit) - *best);
      const float* box = &image.outputs[*boxes][4 * query];
      proposals.push_back(centred_at(box[0] * input.width, box[1] * input.height, box[2] * input.width,
                                     box[3] * input.height, static_cast<float>(1 / odds),
                                     static_cast<int32_t>(best - row.begin())));
    }
    return proposals;
  };
  return Heads{classes, std::nullopt, decode};
}

}  // namespace edgewise
