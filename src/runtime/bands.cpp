#include "runtime/bands.h"

namespace edgewise::runtime {

Result<ConvProblem> ConvProblem::of(const ops::ConvGeometry& geometry, const StepContext& step) {
  const TensorType &input = step.inputs[0], &output = step.outputs[0];
  const bool is_dense = step.inputs[1].rank() == 2;
  if (!is_dense && geometry.layout != ops::Layout::kChannelsLast)
    return unsupported("it runs only channels last");
  if (geometry.window == ops::Window{}) {
    const int64_t pixels = input.elements() / input.shape.back();
    return ConvProblem{
        {1, pixels, 1, input.shape.back()}, {1, pixels, 1, output.shape.back()}, {}, geometry.groups};
  }
  const ops::ImageShape from = EW_TRY(ops::ImageShape::of(input, geometry.layout));
  const ops::ImageShape to = EW_TRY(ops::ImageShape::of(output, geometry.layout));
  return ConvProblem{from, to, geometry.window, geometry.groups};
}

}  // namespace edgewise::runtime
