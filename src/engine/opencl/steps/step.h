// Lowers the steps of a plan to launches. Each operator that has kernels has an overload of lower().
#pragma once

#include <optional>

#include "engine/opencl/dot_product.h"
#include "engine/opencl/launch.h"
#include "engine/opencl/options.h"
#include "engine/ops/all.h"

namespace edgewise::opencl {

// A verified step that Placement has put on the device. Its output is not empty.
struct Step {
  const DeviceInfo& device;
  const Options& options;
  std::optional<DotProduct> dot_product;  // the device's
  std::vector<Operand> inputs;  // dense, unless runtime/views.cpp says that the operator takes strides
  Operand output;
  std::vector<Operand> other_outputs;
  std::vector<const Tensor*> constants;  // null for an input that is not constant
  std::vector<bool> in_place;            // for each input of a Concat, whether it is already in the output
  std::optional<ops::Unary> activation;  // the next step, which a convolution applies as it writes

  // The vector widths worth trying on lines of this length. The first is the device's preferred width, if the
  // lines are long enough.
  std::vector<int64_t> widths(int64_t length) const;
  // One candidate for each of widths(), named after the kernel of its last launch.
  Candidates for_each_width(int64_t length,
                            const std::function<std::vector<Launch>(int64_t width)>& launches) const;
};

// Null for an operator that has no kernels.
using Lowering = Candidates (*)(const Op& op, const Step& step);
Lowering lowering_of(const Op& op);

using WithKernels = ops::List<ops::Attention, ops::Binary, ops::Cast, ops::Concat, ops::Conv,
                              ops::ConvTranspose, ops::Dequantize, ops::DynamicQuantize, ops::Expand,
                              ops::Gather, ops::Lookup, ops::MatMul, ops::Normalize, ops::Pad, ops::Pool,
                              ops::Quantize, ops::QuantizedAdd, ops::QuantizedAveragePool, ops::QuantizedConv,
                              ops::QuantizedMul, ops::Reduce, ops::Reshape, ops::Resize, ops::ScaledDense,
                              ops::Select, ops::Slice, ops::Softmax, ops::Transpose, ops::Unary>;

Candidates lower(const ops::Attention& op, const Step& step);
Candidates lower(const ops::Binary& op, const Step& step);
Candidates lower(const ops::Cast& op, const Step& step);
Candidates lower(const ops::Concat& op, const Step& step);
Candidates lower(const ops::Conv& op, const Step& step);
Candidates lower(const ops::ConvTranspose& op, const Step& step);
Candidates lower(const ops::Dequantize& op, const Step& step);
Candidates lower(const ops::DynamicQuantize& op, const Step& step);
Candidates lower(const ops::Expand& op, const Step& step);
Candidates lower(const ops::Gather& op, const Step& step);
Candidates lower(const ops::Lookup& op, const Step& step);
Candidates lower(const ops::MatMul& op, const Step& step);
Candidates lower(const ops::Normalize& op, const Step& step);
Candidates lower(const ops::Pad& op, const Step& step);
Candidates lower(const ops::Pool& op, const Step& step);
Candidates lower(const ops::Quantize& op, const Step& step);
Candidates lower(const ops::QuantizedAdd& op, const Step& step);
Candidates lower(const ops::QuantizedAveragePool& op, const Step& step);
Candidates lower(const ops::QuantizedConv& op, const Step& step);
Candidates lower(const ops::QuantizedMul& op, const Step& step);
Candidates lower(const ops::Reduce& op, const Step& step);
Candidates lower(const ops::Reshape& op, const Step& step);
Candidates lower(const ops::Resize& op, const Step& step);
Candidates lower(const ops::ScaledDense& op, const Step& step);
Candidates lower(const ops::Select& op, const Step& step);
Candidates lower(const ops::Slice& op, const Step& step);
Candidates lower(const ops::Softmax& op, const Step& step);
Candidates lower(const ops::Transpose& op, const Step& step);
Candidates lower(const ops::Unary& op, const Step& step);

// Computes an expression of up to three operands, which it calls a, b and c.
Launch elementwise_launch(std::string expression, std::vector<Operand> operands, const Operand& result,
                          int64_t width);

// Copies elements between any two layouts of one shape.
Launch copy_launch(const Operand& from, const Operand& to, int64_t width);

// As copy_launch(), but each element is quantized and dequantized on the way. `bounds` are relative to the
// zero point.
Launch fake_quantize_launch(const Operand& from, const Operand& to, float scale, const ops::Clamp& bounds,
                            int64_t width);

// Softmax over the last axis of dense tensors.
Launch softmax_launch(const Operand& x, const Operand& y, bool logarithm, int64_t width, int64_t lanes);

// How many work-items to give a line of so many vectors: the choices worth trying, the likely winner first.
std::vector<int64_t> lane_choices(int64_t vectors, const DeviceInfo& device);

// The layout in which functions.cl takes these parameters.
std::vector<float> constants_of(const ops::Rounding& rounding);
std::vector<float> constants_of(const ops::QuantizedAdd& add);

}  // namespace edgewise::opencl
