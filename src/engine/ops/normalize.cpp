#include "engine/ops/normalize.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {

void Normalize::fields(FieldVisitor& visit) {
  visit("epsilon", epsilon);
  visit("centred", centred);
  visit("groups", groups);
  visit("layout", layout);
  visit("clamp", clamp);
}

Result<TensorType> Normalize::infer(const TensorTypes& inputs) const {
  const TensorType& x = inputs[kInput];
  EW_TRY(expect_float(x));
  EW_TRY(expect_axis(groups == 0 ? 0 : 1, x));
  if (groups < 0 || (groups > 0 && channels(x) % groups != 0))
    return invalid("{} channels do not make {} groups", channels(x), groups);
  if (groups > 0 && !centred) return unsupported("groups are always centred");
  EW_TRY(expect_type("the scale", inputs[kGains], {x.dtype, {channels(x)}}));
  EW_TRY(expect_type("the bias", inputs[kBias], {x.dtype, {channels(x)}}));
  return x;
}

}  // namespace edgewise::ops
