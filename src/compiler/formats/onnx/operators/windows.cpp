#include "compiler/formats/onnx/operators/windows.h"

#include <algorithm>

namespace edgewise::formats {

Result<std::vector<ops::WindowAxis>> read_slides(OnnxNode& n, const Shape& input, const Shape& kernel) {
  if (input.size() < 3) return invalid("the input {} has no axis to slide along", format_shape(input));
  const size_t axes = input.size() - 2;
  const Shape sizes = n.integers("kernel_shape", kernel), pads = n.integers("pads", Shape(2 * axes, 0));
  const Shape strides = n.integers("strides", Shape(axes, 1)),
              dilations = n.integers("dilations", Shape(axes, 1));
  if (sizes.size() != axes || strides.size() != axes || dilations.size() != axes || pads.size() != 2 * axes) {
    return invalid("the kernel_shape, strides, dilations or pads do not suit an input of {}",
                   format_shape(input));
  }
  const std::string auto_pad = n.text("auto_pad", "NOTSET");
  std::vector<ops::WindowAxis> slides(axes);
  for (size_t i = 0; i < axes; ++i) {
    ops::WindowAxis& slide = slides[i];
    slide = {sizes[i], strides[i], dilations[i], pads[i], pads[i + axes]};
    EW_TRY(slide.check());
    if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
      const int64_t extent = input[2 + i];
      const int64_t total =
          std::max<int64_t>((divide_up(extent, slide.stride) - 1) * slide.stride + slide.reach() - extent, 0);
      slide.pad_before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      slide.pad_after = total - slide.pad_before;
    } else if (auto_pad == "VALID") {
      slide.pad_before = slide.pad_after = 0;
    } else if (auto_pad != "NOTSET" && !auto_pad.empty()) {
      return invalid("there is no auto_pad '{}'", auto_pad);
    }
  }
  return slides;
}

Result<ops::Window> read_window(OnnxNode& n, const Shape& input, const Shape& kernel) {
  std::vector<ops::WindowAxis> slides = EW_TRY(read_slides(n, input, kernel));
  if (slides.size() > 2) return unsupported("windows with {} axes are not supported", slides.size());
  slides.resize(2);
  return ops::Window{slides[0], slides[1]};
}

Operand with_two_axes(OnnxNode& n, const Operand& x) {
  Shape shape = n.graph().shape(EW_TRY(x));
  if (shape.size() == 3) shape.push_back(1);
  return n.reshape(x, shape);
}

Operand with_rank(OnnxNode& n, const Operand& x, int64_t rank) {
  Shape shape = n.graph().shape(EW_TRY(x));
  shape.resize(rank);
  return n.reshape(x, shape);
}

}  // namespace edgewise::formats
