#include "engine/runtime/routine.h"

namespace edgewise::runtime {

Result<Routine> prepare(const ops::Gather& op, const StepContext& step) {
  const TensorType& input = step.inputs[0];
  const int64_t outer = input.extent(0, op.axis), size = input.shape[op.axis];
  const int64_t block = input.extent(op.axis + 1, input.rank()) * size_of(input.dtype);
  const int64_t picks = step.inputs[1].elements();
  return Routine{"gather", [=](const Call& call) {
                   call.for_ranges(outer * picks, block / 4, [&](int64_t first, int64_t last) {
                     for (int64_t i = first; i < last; ++i) {
                       const int64_t index = call.input<int64_t>(1)[i % picks];
                       if (index < -size || index >= size)
                         return call.failure.store("an index is out of range");
                       const int64_t source = i / picks * size + (index < 0 ? index + size : index);
                       std::copy_n(call.input(0) + source * block, block, call.output() + i * block);
                     }
                   });
                 }};
}

}  // namespace edgewise::runtime
