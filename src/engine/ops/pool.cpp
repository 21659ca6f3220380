#include "engine/ops/pool.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

void PoolGeometry::fields(FieldVisitor& visit) {
  visit("window", window);
  visit("layout", layout);
  visit("overhang", overhang);
  visit("count_padding", count_padding);
}

Result<TensorType> PoolGeometry::output_type(const TensorType& input) const {
  const ImageShape image = EW_TRY(ImageShape::of(input, layout));
  const ImageShape output = EW_TRY(window.slide_over(image, overhang));
  for (const WindowAxis& slide : {window.rows, window.columns}) {
    if (slide.pad_before >= slide.reach() || slide.pad_after >= slide.reach()) {
      return unsupported("the padding is as wide as the window, which leaves nothing to pool");
    }
  }
  return TensorType{input.dtype, output.in(layout)};
}

Result<TensorType> Pool::infer(const TensorTypes& inputs) const {
  if (kind != PoolKind::kMax || inputs[0].dtype != DType::kUint8) EW_TRY(expect_float(inputs[0]));
  return geometry.output_type(inputs[0]);
}

void QuantizedAveragePool::fields(FieldVisitor& visit) {
  geometry.fields(visit);
  visit("input_zero", input_zero);
  visit("scale", scale);
  visit("rounding", rounding);
  if (output != DType::kUint8 || visit.is_reading()) visit("output", output);
}

Result<TensorType> QuantizedAveragePool::infer(const TensorTypes& inputs) const {
  EW_TRY(expect_dtype(inputs[0], DType::kUint8));
  EW_TRY(check_zero_point(input_zero));
  const TensorType result{output, EW_TRY(geometry.output_type(inputs[0])).shape};
  if (output != DType::kFloat32) {
    EW_TRY(expect_dtype(result, DType::kUint8));
    EW_TRY(rounding.check());
  }
  if (geometry.window.area() > kMaxArea) return invalid("the window is too large for 32-bit sums");
  return result;
}

}  // namespace edgewise::ops
