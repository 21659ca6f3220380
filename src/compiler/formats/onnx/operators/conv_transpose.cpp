#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"

namespace edgewise::formats {
namespace {

// Sets the padding that leaves `wanted` outputs, and returns the outputs to add at the far edge.
Result<int64_t> pad_to_extent(ops::WindowAxis& slide, int64_t extent, int64_t extra, int64_t wanted,
                              bool odd_at_end) {
  if (wanted < 1 || wanted > kMaxElements || extra < 0 || extra > kMaxElements)
    return invalid("the output_shape or output_padding is out of range");
  const int64_t excess = (extent - 1) * slide.stride + slide.reach() + extra - wanted;
  const int64_t total = std::max<int64_t>(excess, 0);
  slide.pad_before = odd_at_end ? total / 2 : total - total / 2;
  slide.pad_after = total - slide.pad_before;
  return extra + total - excess;
}

Result<ops::ConvTranspose> read_conv_transpose(OnnxNode& n) {
  const Shape &input = n.shape(0), &weights = n.shape(1);
  ops::Window window = EW_TRY(read_window(n, input, {weights.begin() + 2, weights.end()}));
  const size_t axes = input.size() - 2;
  const std::string auto_pad = n.text("auto_pad", "NOTSET");
  Shape extras = n.integers("output_padding", Shape(axes, 0)), wanted = n.integers("output_shape");
  if (wanted.size() == input.size()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (extras.size() != axes || (!wanted.empty() && wanted.size() != axes))
    return invalid("the output_shape or output_padding does not suit an input of {}", format_shape(input));
  for (size_t i = 0; i < axes; ++i) {
    ops::WindowAxis& slide = i == 0 ? window.rows : window.columns;
    const int64_t extent = input[2 + i], given = extras[i];
    if (given >= std::max(slide.stride, slide.dilation))
      return invalid("an output_padding of {} is not below the stride or the dilation", given);
    if (wanted.empty() && !auto_pad.starts_with("SAME")) continue;
    extras[i] = EW_TRY(pad_to_extent(slide, extent, given, wanted.empty() ? extent * slide.stride : wanted[i],
                                     auto_pad == "SAME_UPPER"));
    if (wanted.empty() && extras[i] != given) {
      return unsupported("engines disagree on auto_pad with a window that is smaller than its stride")
          .hint("give its pads and output_padding");
    }
    if (extras[i] >= std::max(slide.stride, slide.dilation))
      return unsupported("the output_shape reaches a whole stride past the last window");
  }
  const int64_t groups = n.integer("group", 1);
  // A 1-D signal is one row, since the kernel works along rows.
  if (axes == 1) return ops::ConvTranspose{{{{}, window.rows}, groups}, 0, extras[0]};
  return ops::ConvTranspose{{window, groups}, extras[0], extras[1]};
}

Operand lower_conv_transpose(OnnxNode& n) {
  if (n.rank(0) < 3 || n.rank(1) != n.rank(0))
    return invalid("weights {} do not fit input {}", n.type(1), n.type(0));
  const ops::ConvTranspose op = EW_TRY(read_conv_transpose(n));
  const auto as_image = [&](size_t index) {
    Shape shape = n.shape(index);
    if (shape.size() == 3) shape.insert(shape.begin() + 2, 1);
    return n.reshape(n.input(index), shape);
  };
  if (op.geometry.groups < 1) return invalid("the node has {} groups", op.geometry.groups);
  const Shape channels = {saturating_multiply(n.shape(1)[1], op.geometry.groups)};
  const Operand bias = n.has(2) ? n.input(2) : filled(n, 0, {n.type().dtype, channels});
  const ValueId y = EW_TRY(n.add(op, {as_image(0), as_image(1), bias}));
  Shape shape = n.graph().shape(y);
  if (n.rank() == 3) shape.erase(shape.begin() + 2);
  return n.reshape(y, shape);
}

constexpr OnnxOperator kTransposedConvolutions[] = {
    {"ConvTranspose",
     {2, 3},
     lower_conv_transpose,
     "1-D and 2-D; no auto_pad where the stride exceeds the window, and no output_shape a whole stride past "
     "it"},
};

}  // namespace

OnnxOperators conv_transpose_operators() { return kTransposedConvolutions; }

}  // namespace edgewise::formats
