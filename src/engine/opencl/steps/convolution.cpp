// Lowers every operator with constant weights to a Convolution, and lists its kernel candidates.
#include "engine/opencl/steps/convolution.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace edgewise::opencl {
namespace {

// A value for each channel, padded so that whole vectors can be read.
Operand per_channel(const Tensor& values) {
  std::vector<float> padded = values.to_vector<float>();
  padded.resize(padded.size() + kWidestVector);
  return Operand::constant(Tensor::list(padded));
}

// Dynamic quantization computes the values in each run.
Operand per_channel(const Step& step, size_t index) {
  return step.constants[index] ? per_channel(*step.constants[index]) : step.inputs[index];
}

std::optional<Operand> input_if_any(const Step& step, size_t index) {
  return index < step.inputs.size() ? std::optional(step.inputs[index]) : std::nullopt;
}

DType storage_for(const Tensor& weights, Precision precision) {
  if (weights.dtype() != DType::kFloat32) return weights.dtype();
  const auto fits = [](float weight) { return std::abs(weight) <= Half::kLargest; };
  return precision == Precision::kFp16 && std::ranges::all_of(weights.values<float>(), fits)
             ? DType::kFloat16
             : DType::kFloat32;
}

// A dense layer is a column of pixels.
ops::ImageShape image_of(const Operand& operand, bool is_dense) {
  const Shape& s = operand.shape;
  if (is_dense) return {1, 1, operand.elements() / s.back(), s.back()};
  return {s[0], s[1], s[2], s[3]};
}

Shape steps_of(const ops::ImageShape& image, int64_t pitch, int64_t groups) {
  return {image.height * image.width * pitch, image.width * pitch, pitch, image.channels / groups};
}

Convolution convolution_of(const ops::ConvGeometry& geometry, const Step& step) {
  const Tensor weights = *step.constants[1];
  const bool is_dense = weights.shape().size() == 2;
  Convolution conv{.x = step.inputs[0],
                   .y = step.output,
                   .input = image_of(step.inputs[0], is_dense),
                   .output = image_of(step.output, is_dense),
                   .window = geometry.window,
                   .groups = geometry.groups,
                   .weights = [weights] { return weights.converted(DType::kFloat32); },
                   .weight_storage = storage_for(weights, step.options.precision),
                   .epilogue = {.activation = step.activation}};
  conv.x_steps = steps_of(conv.input, conv.x.pitch(), conv.groups);
  conv.y_steps = steps_of(conv.output, conv.y.pitch(), conv.groups);
  return conv;
}

void append(Candidates& candidates, Candidates more) {
  std::move(more.begin(), more.end(), std::back_inserter(candidates));
}

Candidates all_candidates(const Convolution& conv, const Step& step) {
  if (Candidates candidates = depthwise_candidates(conv, step); !candidates.empty()) return candidates;
  Candidates candidates = direct_candidates(conv, step), winograd2 = winograd_candidates(conv, 2, step);
  // With fewer channels the transforms cost more than they save, and with fewer pixels the larger weights do.
  if (std::min(conv.input.channels, conv.output.channels) >= 64 && conv.pixels() >= 14 * 14)
    std::swap(candidates, winograd2);
  append(candidates, std::move(winograd2));
  append(candidates, winograd_candidates(conv, 4, step));
  Candidates integer = dot_product_candidates(conv, step);
  // Intel's CPU driver calls its dot products accelerated, and yet they are slower than floats.
  if (step.dot_product && step.dot_product->is_accelerated && step.device.kind != DeviceKind::kCpu)
    std::swap(candidates, integer);
  append(candidates, std::move(integer));
  return candidates;
}

// The outputs of a transposed convolution that are `phase` past a multiple of its stride form an ordinary
// convolution, which uses every `tap_step`th tap.
struct Phase {
  ops::WindowAxis slide{.size = 0};
  int64_t first_tap = 0, tap_step = 1, outputs = 0;

  Phase(const ops::WindowAxis& whole, int64_t phase, int64_t extent)
      : tap_step(whole.stride / std::gcd(whole.stride, whole.dilation)),
        outputs(divide_up(extent - phase, whole.stride)) {
    const auto distance = [&](int64_t tap) { return phase + whole.pad_before - tap * whole.dilation; };
    while (first_tap < whole.size && distance(first_tap) % whole.stride != 0) ++first_tap;
    slide = {.size = divide_up(whole.size - first_tap, tap_step),
             .dilation = -tap_step * whole.dilation / whole.stride,
             .pad_before = -distance(first_tap) / whole.stride};
  }
};

Convolution phase_of(const Convolution& whole, int64_t row, int64_t column) {
  const Phase down(whole.window.rows, row, whole.output.height);
  const Phase across(whole.window.columns, column, whole.output.width);
  Convolution conv = whole;
  conv.window = {down.slide, across.slide};
  conv.output.height = conv.y.shape[1] = down.outputs;
  conv.output.width = conv.y.shape[2] = across.outputs;
  conv.y.offset += row * whole.y_steps[1] + column * whole.y_steps[2];
  conv.y.strides[1] = conv.y_steps[1] *= whole.window.rows.stride;
  conv.y.strides[2] = conv.y_steps[2] *= whole.window.columns.stride;
  conv.weights = [whole, down, across] {
    const Tensor all = whole.weights();
    const int64_t inputs = whole.group_inputs(), outputs = whole.group_outputs();
    Tensor some({DType::kFloat32, {whole.output.channels, inputs, down.slide.size, across.slide.size}});
    float* to = some.values<float>().data();
    for (int64_t pair = 0; pair < whole.output.channels * inputs; ++pair) {
      const int64_t output = pair / inputs, input = output / outputs * inputs + pair % inputs;
      const float* taps = &all.values<float>()[(input * outputs + output % outputs) * whole.window.area()];
      for (int64_t i = down.first_tap; i < whole.window.rows.size; i += down.tap_step) {
        for (int64_t j = across.first_tap; j < whole.window.columns.size; j += across.tap_step)
          *to++ = taps[i * whole.window.columns.size + j];
      }
    }
    return some;
  };
  return conv;
}

}  // namespace

void Epilogue::add_to(Launch& launch, const Operand& y, const Operand& stand_in) const {
  std::vector<float> ends = constants_of(rounding);
  ends.insert(ends.end(),
              {activation ? activation->alpha : 0, activation ? activation->beta : 0, residual_zero});
  if (activation) launch.define("ACTIVATION", fmt::format("unary_{}", name_of(activation->kind)));
  launch.define_if(bias.has_value(), "HAS_BIAS")
      .define_if(scales.has_value(), "HAS_SCALES")
      .define_if(residual.has_value(), "HAS_RESIDUAL")
      .define_if(multipliers.has_value(), "HAS_MULTIPLIERS")
      .define_if(residual_last, "RESIDUAL_LAST")
      .define_if(is_unpadded, "IS_UNPADDED")
      .define_if(rounds, "ROUNDS")
      .tensor("y", y)
      .tensor("bias", bias.value_or(stand_in))
      .tensor("scales", scales.value_or(stand_in))
      .tensor("multipliers", multipliers.value_or(stand_in))
      .tensor("residual_scales", residual_scales.value_or(stand_in))
      .tensor("residual", residual.value_or(stand_in))
      .ints({residual ? residual->pitch() : 0})
      .float_vector(ends)
      .float_vector(constants_of(add));
}

// Adreno and PowerVR have no first-level cache for buffers. On a CPU, an image is only a slow buffer.
std::vector<bool> image_choices(const Step& step) {
  const DeviceInfo& device = step.device;
  if (step.options.reading != MemoryType::kAuto) return {step.options.reading == MemoryType::kImages};
  if (device.kind == DeviceKind::kCpu || device.max_image_pixels == 0) return {false};
  const auto is_called = [&](const char* name) { return device.name.find(name) != std::string::npos; };
  const bool prefers = is_called("Adreno") || is_called("PowerVR");
  return {prefers, !prefers};
}

Operand as_image_if(bool is_wanted, Operand operand, const Shape& steps, const DeviceInfo& device) {
  const auto is_whole = [](int64_t elements) { return elements % 4 == 0; };
  // Half of the largest image is left for the zeros at the start of the buffer.
  operand.is_image = is_wanted && is_float(operand.storage) && is_whole(operand.offset) &&
                     std::ranges::all_of(steps, is_whole) &&
                     operand.extent().second <= 2 * device.max_image_pixels;
  return operand;
}

Candidates lower(const ops::Conv& op, const Step& step) {
  Convolution conv = convolution_of(op.geometry, step);
  conv.epilogue.bias = per_channel(*step.constants[ops::Conv::kBias]);
  conv.epilogue.residual = input_if_any(step, ops::Conv::kResidual);
  conv.epilogue.rounding.clamp = op.clamp;
  return all_candidates(conv, step);
}

// The weights stay integers in memory. Without dot products they become floats as they are read, and sums are
// exact up to 2^24.
Candidates lower(const ops::QuantizedConv& op, const Step& step) {
  Convolution conv = convolution_of(op.geometry, step);
  conv.input_zero = static_cast<float>(op.input_zero);
  conv.epilogue = {.bias = per_channel(step, ops::QuantizedConv::kOffsets),
                   .scales = per_channel(step, ops::QuantizedConv::kScales),
                   .is_unpadded = !step.constants[ops::QuantizedConv::kScales] ||
                                  !step.constants[ops::QuantizedConv::kOffsets],
                   .residual = input_if_any(step, ops::QuantizedConv::kResidual),
                   .rounding = op.rounding,
                   .rounds = op.output == DType::kUint8,
                   .add = op.add,
                   .activation = step.activation};
  if (const ops::Epilogue& fused = op.epilogue; !fused.empty()) {
    conv.epilogue.multipliers = per_channel(Tensor::list(fused.multipliers));
    conv.epilogue.residual_scales = per_channel(Tensor::list(fused.residual_scales));
    conv.epilogue.residual_zero = static_cast<float>(fused.residual_zero);
    conv.epilogue.residual_last = fused.residual_last;
    conv.epilogue.activation = fused.activation;
  }
  return all_candidates(conv, step);
}

Candidates lower(const ops::ScaledDense& op, const Step& step) {
  using ops::ScaledDense;
  Convolution conv = convolution_of({}, step);
  conv.weight_storage = DType::kFloat32;
  conv.weights = [quantized = conv.weights, zeros = *step.constants[ScaledDense::kZeros],
                  scales = *step.constants[ScaledDense::kScales], block = op.block] {
    Tensor weights = quantized();
    const int64_t inputs = weights.shape()[1], blocks = zeros.shape()[1];
    for (int64_t i = 0; float& weight : weights.values<float>()) {
      const int64_t at = i / inputs * blocks + i % inputs / block;
      weight = (weight - zeros.values<float>()[at]) * scales.values<float>()[at];
      ++i;
    }
    return weights;
  };
  conv.epilogue.bias = per_channel(*step.constants[ScaledDense::kBias]);
  conv.epilogue.residual = input_if_any(step, ScaledDense::kResidual);
  conv.epilogue.rounding.clamp = op.clamp;
  return all_candidates(conv, step);
}

Candidates lower(const ops::ConvTranspose& op, const Step& step) {
  Convolution whole = convolution_of(op.geometry, step);
  whole.epilogue.bias = per_channel(*step.constants[ops::ConvTranspose::kBias]);
  Candidates candidates;
  for (int64_t row = 0; row < std::min(whole.window.rows.stride, whole.output.height); ++row) {
    for (int64_t column = 0; column < std::min(whole.window.columns.stride, whole.output.width); ++column) {
      const Candidates phase = direct_candidates(phase_of(whole, row, column), step);
      if (candidates.empty()) {
        for (const KernelCandidate& candidate : phase) candidates.push_back({"transposed_" + candidate.name});
      }
      for (size_t i = 0; i < candidates.size(); ++i)
        candidates[i].launches.push_back(phase[i % phase.size()].launches[0]);
    }
  }
  return candidates;
}

}  // namespace edgewise::opencl
