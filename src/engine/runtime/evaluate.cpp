#include "engine/runtime/routine.h"
#include "engine/runtime/session.h"

namespace edgewise {

Result<std::vector<Tensor>> evaluate(const Op& op, std::span<const Tensor> inputs) {
  runtime::WeightStore store;
  runtime::StepContext step{kernels::kScalarKernels, 1, store};
  std::vector<std::byte*> input_data, output_data;
  for (const Tensor& input : inputs) {
    step.inputs.push_back(input.type());
    step.constants.push_back(&input);
    step.input_strides.push_back(strides_of(input.shape()));
    step.in_place.push_back(false);
    input_data.push_back(const_cast<std::byte*>(input.bytes().data()));  // Call hands it out as const again
  }
  step.outputs = EW_TRY(op.infer(step.inputs));
  step.output_strides = strides_of(step.outputs[0].shape);
  if (op.is<ops::Reshape>()) return std::vector{inputs[0].reshaped(step.outputs[0].shape)};

  std::vector<Tensor> outputs;
  bool is_empty = true;
  for (const TensorType& type : step.outputs) {
    output_data.push_back(outputs.emplace_back(type).bytes().data());
    is_empty &= type.elements() == 0;
  }
  if (is_empty) return outputs;

  const runtime::Routine routine = EW_TRY(runtime::prepare_step(op, step));
  const auto workspace = allocate(routine.workspace_bytes), scratch = allocate(routine.scratch_bytes);
  ThreadPool pool(1);
  std::atomic<const char*> failure = nullptr;
  routine.run({input_data, output_data, workspace.get(), scratch.get(), 0, pool, failure});
  if (failure) return invalid("{}", failure.load());
  return outputs;
}

}  // namespace edgewise
