#include "evaluation/tasks/detection/decoder.h"

#include <algorithm>

#include "base/text.h"
#include "evaluation/tasks/detection/decoders/decoders.h"

namespace edgewise {
namespace {

struct DecoderKind {
  std::string_view name;
  Result<Heads> (*bind)(const HeadRequest& request);
  Selection selection;
  PreprocessOptions preprocess;
};

// Each row has the settings that its family is evaluated with.
const std::vector<DecoderKind>& decoder_kinds() {
  using Clip = Selection::Clip;
  // PyTorch pads with zeros after normalising, and 116 is the nearest gray.
  const PreprocessOptions torchvision{
      .preset = "imagenet", .fit = "letterbox", .pad = 116, .anchor = "top-left", .interpolation = "opencv"};
  const PreprocessOptions yolox{.preset = "raw",
                                .bgr = true,
                                .fit = "letterbox",
                                .pad = 114,
                                .anchor = "top-left",
                                .interpolation = "opencv",
                                .exif = true};
  const PreprocessOptions ultralytics{.preset = "unit",
                                      .fit = "letterbox",
                                      .pad = 114,
                                      .interpolation = "opencv",
                                      .rounding = "nearest",
                                      .exif = true};
  const PreprocessOptions fastestdet{
      .preset = "unit", .bgr = true, .fit = "stretch", .interpolation = "opencv", .exif = true};
  static const std::vector<DecoderKind> kinds = {
      {"retinanet", bind_retinanet, {0.05, 0.5, 300, Clip::kBeforeNms}, torchvision},
      {"yolox", bind_yolox, {0.01, 0.5, 100, Clip::kBeforeNms}, yolox},
      {"yolov5", bind_yolov5, {0.001, 0.6, 300, Clip::kAfterNms}, ultralytics},
      {"yolov8", bind_yolov8, {0.001, 0.7, 300, Clip::kAfterNms}, ultralytics},
      {"fastestdet", bind_fastestdet, {0.01, 0.5, 100, Clip::kBeforeNms}, fastestdet},
      {"detr", bind_detr, {0, 1, 300, Clip::kNever}, {.preset = "imagenet", .fit = "stretch"}},
      {"boxes", bind_boxes, {0.001, 0.5, 300, Clip::kAfterNms}, {.fit = "stretch"}},
  };
  return kinds;
}

Result<const DecoderKind*> find_decoder(std::string_view name) {
  const auto found = std::ranges::find(decoder_kinds(), name, &DecoderKind::name);
  if (found != decoder_kinds().end()) return &*found;
  // The rest of a Python decoder's name only tells one function from another in cache keys.
  static const DecoderKind custom{
      "python", bind_python, {0, 1, 300, Selection::Clip::kNever}, {.fit = "stretch"}};
  if (name.starts_with(kPythonDecoder)) return &custom;
  return invalid("unknown decoder '{}'", name)
      .hint("choose one of {}", join(decoder_names()))
      .about("decoder");
}

// Clips to the part of the input that the image covers, and to the whole image where that is cropped.
void clip_to_image(Proposal& p, const ImageTransform& transform) {
  const auto clip = [](float& at, double start, double length) {
    at = std::clamp<float>(at, start, start + length);
  };
  for (float* x : {&p.left, &p.right}) clip(*x, transform.x_offset, transform.width * transform.x_scale);
  for (float* y : {&p.top, &p.bottom}) clip(*y, transform.y_offset, transform.height * transform.y_scale);
}

float intersection_over_union(const Proposal& a, const Proposal& b) {
  const auto area = [](const Proposal& p) { return (p.right - p.left) * (p.bottom - p.top); };
  const float shared = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f) *
                       std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f);
  return shared / (area(a) + area(b) - shared);
}

// Greedy NMS within each class. It starts from the highest score, so it can stop once it has enough.
std::vector<Proposal> suppress(std::vector<Proposal> proposals, const Selection& selection) {
  std::ranges::stable_sort(proposals, std::greater(), &Proposal::score);
  std::vector<Proposal> kept;
  for (const Proposal& next : proposals) {
    const auto hides_next = [&](const Proposal& better) {
      return better.class_index == next.class_index &&
             intersection_over_union(better, next) > selection.nms_iou;
    };
    if (selection.nms_iou >= 1 || std::ranges::none_of(kept, hides_next)) kept.push_back(next);
    if (std::ssize(kept) == selection.max_detections) break;
  }
  return kept;
}

}  // namespace

// Read as fractions, a box in pixels lies mostly outside the input, even a box of 2x2 in the corner. A box
// without an area is padding, and shows nothing.
void BoxUnits::add(std::span<const Proposal> boxes) {
  const auto inside = [](float from, float to) {
    return std::clamp(to, 0.f, 1.f) - std::clamp(from, 0.f, 1.f);
  };
  for (const Proposal& p : boxes) {
    if (p.right <= p.left || p.bottom <= p.top) continue;
    ++boxes_;
    outside_ +=
        3 * inside(p.left, p.right) * inside(p.top, p.bottom) < (p.right - p.left) * (p.bottom - p.top);
  }
}

// Quantization may throw a few boxes far out, so a few outliers do not decide.
bool BoxUnits::are_fractions() const { return 4 * outside_ < boxes_; }

Result<Decoder> Decoder::bind(const DecoderOptions& options, const ImageInput& input,
                              const std::vector<Port>& outputs) {
  const DecoderKind& kind = *EW_TRY(find_decoder(options.name));
  if (kind.bind != bind_boxes && (!options.box_format.empty() || options.box_fractions))
    return invalid("--box-format and --box-fractions are for --decoder boxes")
        .about(options.box_fractions ? "box-fractions" : "box-format");
  Selection selection = kind.selection;
  selection.score_threshold = options.score_threshold.value_or(selection.score_threshold);
  selection.max_detections = options.max_detections.value_or(selection.max_detections);
  const Heads heads =
      EW_TRY(kind.bind({options, input, outputs, static_cast<float>(selection.score_threshold)})
                 .within("--decoder {}", kind.name)
                 .about("decoder"));
  selection.nms_iou = options.nms_iou.value_or(heads.is_suppressed ? 1 : selection.nms_iou);
  if (heads.top_k) EW_TRY(heads.top_k->check(outputs, input.batch));
  return Decoder{options, selection, heads, input};
}

std::vector<Proposal> Decoder::select(const ImageOutputs& image, const ImageTransform& transform) const {
  std::vector<Proposal> proposals = heads.decode(image);
  std::erase_if(proposals, [&](const Proposal& p) {
    return !(p.score > static_cast<float>(selection.score_threshold)) ||
           !std::isfinite(p.left + p.top + p.right + p.bottom + p.score);
  });
  if (selection.clip == Selection::Clip::kBeforeNms) {
    assert(!heads.may_give_fractions);
    for (Proposal& proposal : proposals) clip_to_image(proposal, transform);
  }
  return suppress(std::move(proposals), selection);
}

Box Decoder::to_image(Proposal p, const ImageTransform& transform, bool are_fractions) const {
  if (are_fractions) p = p.scaled(input.width, input.height);
  if (selection.clip == Selection::Clip::kAfterNms) clip_to_image(p, transform);
  const double left = p.left, top = p.top;
  return {(left - transform.x_offset) / transform.x_scale, (top - transform.y_offset) / transform.y_scale,
          (p.right - left) / transform.x_scale, (p.bottom - top) / transform.y_scale};
}

std::string Decoder::describe() const {
  return fmt::format(
      "{}{}{}: scores above {}, {}, at most {} boxes", options.name,
      options.box_format.empty() ? "" : " " + options.box_format,
      options.box_fractions      ? " in fractions"
      : heads.may_give_fractions ? " in pixels or fractions"
                                 : "",
      selection.score_threshold,
      selection.nms_iou < 1 ? fmt::format("NMS above an IoU of {}", selection.nms_iou) : "no NMS",
      selection.max_detections);
}

void Decoder::fields(RecordVisitor& visit) const {
  visit.derived("name", options.name);
  visit.derived("score_threshold", selection.score_threshold);
  visit.derived("nms_iou", selection.nms_iou);
  visit.derived("max_detections", selection.max_detections);
  visit.derived("box_format", options.box_format, kOmitIfEmpty);
  visit.derived("box_fractions", options.box_fractions, kOmitIfEmpty);
}

std::vector<std::string_view> decoder_names() {
  std::vector<std::string_view> names;
  for (const DecoderKind& kind : decoder_kinds()) names.push_back(kind.name);
  return names;
}

Result<PreprocessOptions> decoder_preprocessing(std::string_view name) {
  return name.empty() ? PreprocessOptions() : EW_TRY(find_decoder(name))->preprocess;
}

}  // namespace edgewise
