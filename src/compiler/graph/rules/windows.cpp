// Rules that fold Pad into convolution and pooling, trim windows, and turn a spatial mean into pooling.
#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// The window that reads the unpadded input, where `pad` adds rows and columns alone.
std::optional<ops::Window> absorb_padding(ops::Window window, ops::Layout layout, const ops::Pad& pad) {
  const size_t rows = layout == ops::Layout::kChannelsLast ? 1 : 2;
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    if (axis == rows || axis == rows + 1) {
      ops::WindowAxis& slide = axis == rows ? window.rows : window.columns;
      slide.pad_before += pad.before[axis];
      slide.pad_after += pad.after[axis];
      if (!slide.check().ok()) return std::nullopt;
    } else if (pad.before[axis] > 0 || pad.after[axis] > 0) {
      return std::nullopt;
    }
  }
  return window;
}

template <class Convolution>
Rewrite fold_pad(Rewriter& r, const Node& node, Convolution conv, float zero) {
  const auto pad = r.producer<ops::Pad>(node.inputs[0]);
  if (!pad || pad->mode != ops::PadMode::kConstant || r.type(node.inputs[1]).rank() != 4) return kNoMatch;
  const Tensor* fill = r.constant(pad.input(1));
  const std::optional<ops::Window> window =
      absorb_padding(conv.geometry.window, conv.geometry.layout, *pad.op);
  if (!fill || fill->to_vector<float>()[0] != zero || !window || r.type(pad.input()).elements() == 0)
    return kNoMatch;
  conv.geometry.window = *window;
  ValueIds inputs = node.inputs;
  inputs[0] = pad.input();
  return r.add(conv, inputs);
}

// Removes the outer taps that fall on padding in every position of the window, along with that padding.
// Returns the index of the first tap that is left.
int64_t trim_taps(ops::WindowAxis& slide, int64_t extent, int64_t outputs) {
  const ops::WindowAxis::Taps at_start = slide.taps_within(0, 0, extent),
                              at_end = slide.taps_within(outputs - 1, 0, extent);
  const int64_t leading = std::min({at_end.first, slide.pad_before / slide.dilation, slide.size - 1});
  const int64_t trailing = std::min({slide.size - at_start.first - at_start.count,
                                     slide.pad_after / slide.dilation, slide.size - 1 - leading});
  slide.size -= leading + trailing;
  slide.pad_before -= leading * slide.dilation;
  slide.pad_after -= trailing * slide.dilation;
  if (slide.size == 1) slide.dilation = 1;
  return leading;
}

template <class Convolution>
Rewrite trim_window(Rewriter& r, const Node& node, Convolution conv) {
  ValueIds inputs = node.inputs;
  const Tensor* weights = r.constant(inputs[Convolution::kWeights]);
  ops::Window& window = conv.geometry.window;
  if (!weights || !window.is_padded()) return kNoMatch;
  const ops::ImageShape input = EW_TRY(ops::ImageShape::of(r.type(inputs[0]), conv.geometry.layout));
  const ops::ImageShape output = EW_TRY(ops::ImageShape::of(r.result(), conv.geometry.layout));
  const int64_t top = trim_taps(window.rows, input.height, output.height);
  const int64_t left = trim_taps(window.columns, input.width, output.width);
  const Shape trimmed = {weights->shape()[0], weights->shape()[1], window.rows.size, window.columns.size};
  if (trimmed == weights->shape()) return kNoMatch;
  inputs[Convolution::kWeights] =
      EW_TRY(r.add(ops::Slice{{0, 0, top, left}, {1, 1, 1, 1}, trimmed}, {inputs[Convolution::kWeights]}));
  return r.add(conv, inputs);
}

// Whether each position of the window holds some of the input.
bool always_meets_input(const ops::WindowAxis& slide) {
  return slide.dilation == 1 && slide.pad_before < slide.size && slide.pad_after < slide.size;
}

}  // namespace

Rewrite fold_pad_into_conv(Rewriter& r, const Node& node) {
  if (const auto* conv = node.op.as<ops::Conv>()) return fold_pad(r, node, *conv, 0);
  const auto* conv = node.op.as<ops::QuantizedConv>();
  return conv ? fold_pad(r, node, *conv, static_cast<float>(conv->input_zero)) : kNoMatch;
}

// On a map that is smaller than its window's reach, as in atrous spatial pyramid pooling or at the end of a
// detector's pyramid, some of a convolution's weights only ever multiply padding.
Rewrite drop_taps_on_padding(Rewriter& r, const Node& node) {
  if (const auto* conv = node.op.as<ops::Conv>()) return trim_window(r, node, *conv);
  const auto* conv = node.op.as<ops::QuantizedConv>();
  return conv ? trim_window(r, node, *conv) : kNoMatch;
}

// Padding that is no larger than any input, such as zeros after a Relu, changes no maximum.
Rewrite fold_pad_into_max_pool(Rewriter& r, const Node& node) {
  const auto* pool = node.op.as<ops::Pool>();
  const auto pad = r.producer<ops::Pad>(node.inputs[0]);
  if (!pool || pool->kind != ops::PoolKind::kMax || !pad || pad->mode != ops::PadMode::kConstant)
    return kNoMatch;
  const Tensor* fill = r.constant(pad.input(1));
  const std::optional<ops::Window> window =
      absorb_padding(pool->geometry.window, pool->geometry.layout, *pad.op);
  const ops::Clamp bounds = bounds_of(r, pad.input());
  if (!fill || !(fill->to_vector<float>()[0] <= std::min(bounds.low, bounds.high)) || !window ||
      !always_meets_input(window->rows) || !always_meets_input(window->columns) ||
      r.type(pad.input()).elements() == 0)
    return kNoMatch;
  ops::Pool folded = *pool;
  folded.geometry.window = *window;
  // A last window that overhangs counts only if it starts inside the input.
  const Result<TensorType> result = folded.infer({r.type(pad.input())});
  return result.ok() && *result == r.result() ? r.add(folded, {pad.input()}) : kNoMatch;
}

// A mean over rows and columns is a pooling, which has vector and integer kernels.
Rewrite mean_to_pool(Rewriter& r, const Node& node) {
  const auto* mean = node.op.as<ops::Reduce>();
  const TensorType& input = r.type(node.inputs[0]);
  if (!mean || mean->kind != ops::ReduceKind::kMean || input.dtype != DType::kFloat32 || input.rank() != 4)
    return kNoMatch;
  // The pooling kernel sums rows and then columns in float32, which is too imprecise for larger images.
  constexpr int64_t kMaxTerms = 1 << 11;
  const Shape& s = input.shape;
  if (r.result().shape != Shape{s[0], 1, 1, s[3]} || input.elements() == 0 || s[1] + s[2] > kMaxTerms)
    return kNoMatch;
  return r.add(
      ops::Pool{ops::PoolKind::kAverage, {{{.size = s[1]}, {.size = s[2]}}, ops::Layout::kChannelsLast}},
      node.inputs);
}

}  // namespace edgewise::rules
