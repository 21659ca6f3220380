#include "engine/runtime/attention/problem.h"

namespace edgewise::runtime {

Result<Routine> prepare(const ops::Attention& op, const StepContext& step) {
  return op.quantization.empty() ? float_attention(op, step) : integer_attention(op, step);
}

}  // namespace edgewise::runtime
