// Turns the steps of a plan into launches. Each operator that has kernels has a `ways_of`.
#pragma once

#include <optional>

#include "engine/opencl/launch.h"
#include "engine/opencl/options.h"
#include "engine/ops/all.h"

namespace edgewise::opencl {

// It has been verified, has_kernel() holds, and its output has elements.
struct Step {
  const DeviceInfo& device;
  const Options& options;
  std::vector<Operand> inputs;  // dense, unless runtime/views.cpp says that the operator takes strides
  Operand output;
  std::vector<const Tensor*> constants;  // null for an input that only a run knows
  std::vector<bool> in_place;            // for each input of a Concat, whether it is where it belongs
  std::optional<ops::Unary> activation;  // the next step, which a convolution applies as it writes

  // The widths of vector worth trying on lines of this length. The first is the device's choice, if they are
  // long enough for that.
  std::vector<int64_t> widths(int64_t length) const;
  // A way for each of those, named after the kernel of its last launch.
  Ways for_each_width(int64_t length,
                      const std::function<std::vector<Launch>(int64_t width)>& launches) const;
};

// Null for an operator that has no kernels.
using Lowering = Ways (*)(const Op& op, const Step& step);
Lowering lowering_of(const Op& op);

using WithKernels =
    ops::List<ops::Attention, ops::Binary, ops::Cast, ops::Concat, ops::Conv, ops::ConvTranspose,
              ops::Dequantize, ops::Expand, ops::Gather, ops::Lookup, ops::MatMul, ops::Normalize, ops::Pad,
              ops::Pool, ops::Quantize, ops::QuantizedAdd, ops::QuantizedAveragePool, ops::QuantizedConv,
              ops::QuantizedMul, ops::Reduce, ops::Reshape, ops::Resize, ops::ScaledDense, ops::Select,
              ops::Slice, ops::Softmax, ops::Transpose, ops::Unary>;

Ways ways_of(const ops::Attention& op, const Step& step);
Ways ways_of(const ops::Binary& op, const Step& step);
Ways ways_of(const ops::Cast& op, const Step& step);
Ways ways_of(const ops::Concat& op, const Step& step);
Ways ways_of(const ops::Conv& op, const Step& step);
Ways ways_of(const ops::ConvTranspose& op, const Step& step);
Ways ways_of(const ops::Dequantize& op, const Step& step);
Ways ways_of(const ops::Expand& op, const Step& step);
Ways ways_of(const ops::Gather& op, const Step& step);
Ways ways_of(const ops::Lookup& op, const Step& step);
Ways ways_of(const ops::MatMul& op, const Step& step);
Ways ways_of(const ops::Normalize& op, const Step& step);
Ways ways_of(const ops::Pad& op, const Step& step);
Ways ways_of(const ops::Pool& op, const Step& step);
Ways ways_of(const ops::Quantize& op, const Step& step);
Ways ways_of(const ops::QuantizedAdd& op, const Step& step);
Ways ways_of(const ops::QuantizedAveragePool& op, const Step& step);
Ways ways_of(const ops::QuantizedConv& op, const Step& step);
Ways ways_of(const ops::QuantizedMul& op, const Step& step);
Ways ways_of(const ops::Reduce& op, const Step& step);
Ways ways_of(const ops::Reshape& op, const Step& step);
Ways ways_of(const ops::Resize& op, const Step& step);
Ways ways_of(const ops::ScaledDense& op, const Step& step);
Ways ways_of(const ops::Select& op, const Step& step);
Ways ways_of(const ops::Slice& op, const Step& step);
Ways ways_of(const ops::Softmax& op, const Step& step);
Ways ways_of(const ops::Transpose& op, const Step& step);
Ways ways_of(const ops::Unary& op, const Step& step);

// Copies elements between any two layouts of one shape.
Launch copy_launch(const Operand& from, const Operand& to, int64_t width);

// As functions.cl takes them.
std::vector<float> constants_of(const ops::Rounding& rounding);
std::vector<float> constants_of(const ops::QuantizedAdd& add);

}  // namespace edgewise::opencl
