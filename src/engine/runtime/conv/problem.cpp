#include "engine/runtime/conv/problem.h"

namespace edgewise::runtime {

Result<ConvProblem> ConvProblem::of(const ops::ConvGeometry& geometry, size_t residual,
                                    const StepContext& step) {
  const TensorType &input = step.inputs[0], &output = step.outputs[0];
  const bool is_dense = step.inputs[1].rank() == 2;
  if (!is_dense && geometry.layout != ops::Layout::kChannelsLast)
    return unsupported("only the channels-last (NHWC) layout has a kernel");
  ConvProblem problem{.window = geometry.window,
                      .groups = geometry.groups,
                      .input_pitch = step.input_pitch(0),
                      .output_pitch = step.output_pitch(),
                      .residual_pitch = step.input_pitch(residual)};
  if (problem.is_pointwise()) {
    const int64_t pixels = input.elements() / input.shape.back();
    problem.input = {1, pixels, 1, input.shape.back()};
    problem.output = {1, pixels, 1, output.shape.back()};
  } else {
    problem.input = EW_TRY(ops::ImageShape::of(input, geometry.layout));
    problem.output = EW_TRY(ops::ImageShape::of(output, geometry.layout));
  }
  return problem;
}

RowWork ConvProblem::row_work() const {
  RowWork work{.images = output.batch, .height = output.height};
  if (!is_pointwise()) work.window = {window.rows, input.height};
  return work;
}

}  // namespace edgewise::runtime
