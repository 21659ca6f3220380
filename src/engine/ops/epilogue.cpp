#include "engine/ops/epilogue.h"

#include <algorithm>
#include <array>

#include "engine/ops/quantization.h"

namespace edgewise::ops {

bool Epilogue::supports(UnaryKind activation) {
  using enum UnaryKind;
  constexpr std::array kKinds = {kClamp,     kElu,       kGelu,    kGeluTanh, kHardSigmoid,
                                 kHardSwish, kLeakyRelu, kSigmoid, kSilu,     kTanh};
  return std::ranges::count(kKinds, activation) > 0;
}

void Epilogue::fields(FieldVisitor& visit) {
  visit("multipliers", multipliers);
  visit("residual_scales", residual_scales);
  visit("residual_zero", residual_zero);
  visit("residual_last", residual_last);
  visit("activation", activation);
}

Result<void> Epilogue::check(int64_t channels, bool has_residual) const {
  if (std::ssize(multipliers) != channels || std::ssize(residual_scales) != (has_residual ? channels : 0))
    return invalid("the epilogue does not have a scale for each of {} channels", channels);
  if (!supports(activation.kind)) return unsupported("an epilogue cannot apply {}", name_of(activation.kind));
  return check_zero_point(residual_zero);
}

}  // namespace edgewise::ops
