// What the methods of convolution share.
#pragma once

#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {

// What happens to the sums: the arguments of epilogue.cl. By default, nothing.
struct Epilogue {
  std::optional<Operand> bias, scales, residual;
  ops::Rounding rounding{.clamp = {}};  // just its clamp, unless it `rounds`
  bool rounds = false;
  ops::QuantizedAdd add;
  std::optional<ops::Unary> activation;

  // `y` is the output, and `stand_in` any buffer that the kernel only reads.
  void add_to(Launch& launch, const Operand& y, const Operand& stand_in) const;
};

struct Convolution {
  Operand x, y;
  ops::ImageShape input, output;
  Shape x_steps, y_steps;  // between images, rows, columns and groups
  ops::Window window;      // its dilation and padding may be negative
  int64_t groups = 1;
  float input_zero = 0;
  // As float32 [output channel, input channel of its group, tap]. It is called only for a way that is bound.
  std::function<Tensor()> weights;
  DType weight_storage = DType::kFloat32;
  Epilogue epilogue;

  int64_t group_inputs() const { return input.channels / groups; }
  int64_t group_outputs() const { return output.channels / groups; }
  int64_t pixels() const { return output.batch * output.height * output.width; }
  bool is_depthwise() const { return groups == input.channels && groups == output.channels; }
  Shape sizes() const { return {input.height, input.width, output.height, output.width}; }
};

// A Slide as the kernels take it.
inline Shape arguments_of(const ops::Slide& slide) {
  return {slide.size, slide.stride, slide.dilation, slide.pad_before};
}

// Whether to read through images: the answers worth trying, the likelier first.
std::vector<bool> image_choices(const Step& step);
// The operand as an image, if one is wanted and its reads, at multiples of `steps`, are of whole pixels.
Operand as_image_if(bool is_wanted, Operand operand, const Shape& steps, const DeviceInfo& device);

// The first takes any convolution. The others give no ways for one that does not suit them.
Ways direct_ways(const Convolution& conv, const Step& step);
Ways depthwise_ways(const Convolution& conv, const Step& step);
Ways winograd_ways(const Convolution& conv, int64_t tile, const Step& step);

}  // namespace edgewise::opencl
