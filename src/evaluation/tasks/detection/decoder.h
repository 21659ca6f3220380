// From a detector's outputs to boxes on the image.
#pragma once

#include <functional>

#include "engine/pipeline/pre_nms_top_k.h"
#include "evaluation/data/ground_truth.h"
#include "evaluation/data/preprocess.h"
#include "evaluation/tasks/detection/options.h"
#include "host/fields.h"

namespace edgewise {

// Which of the decoded boxes are kept.
struct Selection {
  enum class Clip { kNever, kBeforeNms, kAfterNms };

  double score_threshold = 0;
  double nms_iou = 1;  // 1 suppresses nothing
  int64_t max_detections = 100;
  Clip clip = Clip::kNever;
};

// What a device returns for one image: the candidates of the pre-NMS top-k, or else each whole output.
struct ImageOutputs {
  std::span<const Candidate> candidates;
  std::vector<std::span<const float>> outputs;
};

// A box in the pixels of the model's input, or in fractions of it: see Heads::may_give_fractions.
struct Proposal {
  float left, top, right, bottom, score;
  int32_t class_index;

  Proposal scaled(float x, float y) const {
    return {left * x, top * y, right * x, bottom * y, score, class_index};
  }
};

// How a family's decoder reads one model's outputs.
struct Heads {
  int64_t classes = 0;  // 0 where the outputs do not show it
  std::optional<PreNmsTopK> top_k;
  std::function<std::vector<Proposal>(const ImageOutputs&)> decode;
  bool is_suppressed = false;  // the model has done its own NMS
  // Exporters give the same head in pixels or in fractions of the input, and only the values show which.
  bool may_give_fractions = false;
};

// Finds whether a model's boxes are fractions of its input. It needs the boxes of every image, since the one
// small box of an image may fit both readings.
class BoxUnits {
 public:
  void add(std::span<const Proposal> boxes);
  bool are_fractions() const;

 private:
  int64_t boxes_ = 0, outside_ = 0;
};

struct Decoder {
  DecoderOptions options;
  Selection selection;
  Heads heads;
  ImageInput input;

  // Refuses outputs that are not what the decoder reads.
  static Result<Decoder> bind(const DecoderOptions& options, const ImageInput& input,
                              const std::vector<Port>& outputs);

  // The boxes that pass the threshold and NMS, best first. Neither step depends on their units.
  std::vector<Proposal> select(const ImageOutputs& image, const ImageTransform& transform) const;
  // Maps a box that select() gave onto the image.
  Box to_image(Proposal p, const ImageTransform& transform, bool are_fractions) const;
  // For people and for cache keys.
  std::string describe() const;

  void fields(RecordVisitor& visit) const;
};

// The preprocessing that the decoder's models were trained with.
Result<PreprocessOptions> decoder_preprocessing(std::string_view name);

}  // namespace edgewise
