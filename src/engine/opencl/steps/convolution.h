// What the methods of convolution share.
#pragma once

#include "engine/opencl/steps/step.h"

namespace edgewise::opencl {

// The arguments of epilogue.cl. By default the sums are stored unchanged.
struct Epilogue {
  std::optional<Operand> bias, scales;
  bool is_unpadded = false;  // whether those two end with the last channel, and not with a whole vector
  std::optional<Operand> residual;
  std::optional<Operand> multipliers, residual_scales;  // of an ops::Epilogue, as are the next two
  float residual_zero = 0;
  bool residual_last = false;
  ops::Rounding rounding{.clamp = {}};  // only its clamp applies, unless `rounds`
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
  ops::Window window;      // dilation and padding may be negative
  int64_t groups = 1;
  float input_zero = 0;
  // Gives float32 [output channel, input channel of its group, tap]. Called only when a candidate is bound.
  std::function<Tensor()> weights;
  DType weight_storage = DType::kFloat32;
  Epilogue epilogue;

  int64_t group_inputs() const { return input.channels / groups; }
  int64_t group_outputs() const { return output.channels / groups; }
  int64_t pixels() const { return output.batch * output.height * output.width; }
  bool is_depthwise() const { return groups == input.channels && groups == output.channels; }
  Shape sizes() const { return {input.height, input.width, output.height, output.width}; }
};

// A WindowAxis as the kernels take it.
inline Shape arguments_of(const ops::WindowAxis& slide) {
  return {slide.size, slide.stride, slide.dilation, slide.pad_before};
}

// The weights as [group, panel, tap, input channel, `panel` output channels]. With one group and one panel of
// every output channel, that is [tap, input channel, output channel].
Operand packed_panels(const Convolution& conv, int64_t groups, int64_t panel);

// Whether to read through images: the choices worth trying, the likely winner first.
std::vector<bool> image_choices(const Step& step);
// Marks the operand as an image, if wanted and its reads, at multiples of `steps`, are whole texels.
Operand as_image_if(bool is_wanted, Operand operand, const Shape& steps, const DeviceInfo& device);

// direct_candidates() takes any convolution. The others return nothing for one that does not suit them.
Candidates direct_candidates(const Convolution& conv, const Step& step);
Candidates dot_product_candidates(const Convolution& conv, const Step& step);
Candidates depthwise_candidates(const Convolution& conv, const Step& step);
Candidates winograd_candidates(const Convolution& conv, int64_t tile, const Step& step);

}  // namespace edgewise::opencl
