#include "engine/ops/convolution.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

void ConvGeometry::fields(FieldVisitor& visit) {
  visit("window", window);
  visit("groups", groups);
  visit("layout", layout);
}

Result<Shape> ConvGeometry::output_shape(const TensorType& input, const TensorType& weights) const {
  if (weights.elements() == 0) return unsupported("weights {} are empty", weights);
  if (weights.rank() == 2) {
    if (window != Window{} || groups != 1 || input.rank() == 0 || input.shape.back() != weights.shape[1]) {
      return invalid("weights {} do not fit input {}", weights, input);
    }
    Shape shape = input.shape;
    shape.back() = weights.shape[0];
    return shape;
  }
  const ImageShape image = EW_TRY(ImageShape::of(input, layout));
  ImageShape output = EW_TRY(window.slide_over(image));
  if (weights.rank() != 4 || groups < 1 || image.channels % groups != 0 || weights.shape[0] % groups != 0 ||
      weights.shape !=
          Shape{weights.shape[0], image.channels / groups, window.rows.size, window.columns.size}) {
    return invalid("weights {} do not fit {} input channels in {} groups with a {}x{} window", weights,
                   image.channels, groups, window.rows.size, window.columns.size);
  }
  output.channels = weights.shape[0];
  return output.in(layout);
}

int64_t convolution_macs(const TensorType& weights, const TensorType& output) {
  return saturating_multiply(output.elements(), weights.extent(1, weights.rank()));
}

Result<TensorType> Conv::infer(const TensorTypes& inputs) const {
  for (const TensorType& input : inputs) EW_TRY(expect_float(input));
  const TensorType output{inputs[kInput].dtype,
                          EW_TRY(geometry.output_shape(inputs[kInput], inputs[kWeights]))};
  EW_TRY(expect_type("the bias", inputs[kBias], {output.dtype, {inputs[kWeights].shape[0]}}));
  if (inputs.size() > kResidual) EW_TRY(expect_type("the residual", inputs[kResidual], output));
  return output;
}

void QuantizedConv::fields(FieldVisitor& visit) {
  geometry.fields(visit);
  visit("input_zero", input_zero);
  visit("output", output);
  visit("rounding", rounding);
  visit("add", add);
  if (!epilogue.empty() || visit.is_reading()) visit("epilogue", epilogue);
}

Result<TensorType> QuantizedConv::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[kInput], DType::kUint8));
  if (inputs[kWeights].dtype != DType::kInt16) EW_TRY(expect_dtype(inputs[kWeights], DType::kInt8));
  const TensorType result{output, EW_TRY(geometry.output_shape(inputs[kInput], inputs[kWeights]))};
  const TensorType per_channel{DType::kFloat32, {inputs[kWeights].shape[0]}};
  EW_TRY(expect_type("the scales", inputs[kScales], per_channel));
  EW_TRY(expect_type("the offsets", inputs[kOffsets], per_channel));
  EW_TRY(check_zero_point(input_zero));
  if (output != DType::kFloat32 && output != DType::kInt32) {
    EW_TRY(expect_dtype(result, DType::kUint8));
    EW_TRY(rounding.check());
  }
  const bool has_residual = inputs.size() > kResidual;
  if (!epilogue.empty()) {
    if (output == DType::kInt32) return invalid("int32 sums have no epilogue");
    EW_TRY(epilogue.check(per_channel.shape[0], has_residual));
    if (has_residual) EW_TRY(expect_type("the residual", inputs[kResidual], {DType::kUint8, result.shape}));
    return result;
  }
  if (!has_residual) return result;
  if (output != DType::kFloat32) return add.infer({result, inputs[kResidual]});
  EW_TRY(expect_type("the residual", inputs[kResidual], result));
  return result;
}

Result<TensorType> ScaledDense::infer(const TensorTypes& inputs) const {
  const TensorType& weights = inputs[kWeights];
  EW_TRY(expect_dtype(inputs[kInput], DType::kFloat32));
  EW_TRY(expect_dtype(weights, DType::kInt8));
  if (weights.rank() != 2 || block < 1 || block > weights.shape[1])
    return invalid("quantized weights {} cannot be split into blocks of {}", weights, block);
  const TensorType output{DType::kFloat32, EW_TRY(ConvGeometry{}.output_shape(inputs[kInput], weights))};
  const TensorType per_block{DType::kFloat32, {weights.shape[0], divide_up(weights.shape[1], block)}};
  EW_TRY(expect_type("the zero points", inputs[kZeros], per_block));
  EW_TRY(expect_type("the scales", inputs[kScales], per_block));
  EW_TRY(expect_type("the bias", inputs[kBias], {DType::kFloat32, {weights.shape[0]}}));
  if (inputs.size() > kResidual) EW_TRY(expect_type("the residual", inputs[kResidual], output));
  return output;
}

}  // namespace edgewise::ops
