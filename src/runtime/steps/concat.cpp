#include "runtime/routine.h"

namespace edgewise::runtime {

Result<Routine> prepare(const ops::Concat& op, const StepContext& step) {
  const int64_t rows = step.outputs[0].extent(0, op.axis);
  const int64_t row_bytes = step.outputs[0].bytes() / rows;
  std::vector<int64_t> part_bytes;
  for (const TensorType& input : step.inputs) part_bytes.push_back(input.bytes() / rows);
  return Routine{"concat", [=](const Call& call) {
                   call.for_ranges(rows, row_bytes / 4, [&](int64_t first, int64_t last) {
                     std::byte* to = call.output() + first * row_bytes;
                     for (int64_t row = first; row < last; ++row) {
                       for (size_t i = 0; i < part_bytes.size(); ++i) {
                         to = std::copy_n(call.input(i) + row * part_bytes[i], part_bytes[i], to);
                       }
                     }
                   });
                 }};
}

}  // namespace edgewise::runtime
