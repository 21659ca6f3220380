// A quantized transposed convolution becomes an ordinary one, which has integer kernels. That gives an output
// channel for each phase of the stride, and a depth-to-space then puts the phases in their places.
#include "compiler/graph/rules/rules.h"
#include "engine/ops/all.h"

namespace edgewise::rules {
namespace {

// Output o has the phase (o + pad) % stride, and takes the taps phase + stride * j from inputs m - j, where m
// is (o + pad) / stride.
struct PhasedAxis {
  ops::WindowAxis window;  // of the ordinary convolution
  int64_t stride, taps, positions, first_output;

  PhasedAxis(const ops::WindowAxis& whole, int64_t inputs, int64_t outputs)
      : stride(whole.stride), taps(whole.size) {
    window.size = divide_up(taps, stride);
    const int64_t first = std::min(whole.pad_before / stride, window.size - 1);
    const int64_t needed = (outputs - 1 + whole.pad_before) / stride - first + 1;
    window.pad_before = window.size - 1 - first;
    window.pad_after = std::max<int64_t>(needed + first - inputs, 0);
    positions = inputs + window.pad_after - first;
    first_output = whole.pad_before - first * stride;
  }

  // The transposed convolution's tap at this place in the window. It may be past the last.
  int64_t tap_at(int64_t phase, int64_t place) const { return phase + stride * (window.size - 1 - place); }
};

// From [inputs, outputs, rows, columns] to [phases x outputs, inputs, rows, columns].
Tensor phased_weights(const Tensor& weights, const std::vector<float>& zero_points, const PhasedAxis& down,
                      const PhasedAxis& across) {
  const int64_t inputs = weights.shape()[0], outputs = weights.shape()[1],
                phases = down.stride * across.stride;
  Tensor phased({weights.dtype(), {phases * outputs, inputs, down.window.size, across.window.size}});
  uint8_t* to = phased.values<uint8_t>().data();
  for (int64_t row = 0; row < phases * outputs; ++row) {
    const int64_t phase = row / outputs, output = row % outputs;
    for (int64_t input = 0; input < inputs; ++input) {
      const uint8_t* taps = &weights.values<uint8_t>()[(input * outputs + output) * down.taps * across.taps];
      for (int64_t i = 0; i < down.window.size * across.window.size; ++i) {
        const int64_t y = down.tap_at(phase / across.stride, i / across.window.size),
                      x = across.tap_at(phase % across.stride, i % across.window.size);
        *to++ = y < down.taps && x < across.taps
                    ? taps[y * across.taps + x]
                    : static_cast<uint8_t>(static_cast<int>(zero_points[output]));
      }
    }
  }
  return phased;
}

}  // namespace

Rewrite conv_transpose_to_conv(Rewriter& r, const Node& node) {
  const auto* op = node.op.as<ops::ConvTranspose>();
  if (!op || !op->suits_phases() || !r.producer<ops::Dequantize>(node.inputs[0])) return kNoMatch;
  const auto stored = r.producer<ops::Dequantize>(node.inputs[ops::ConvTranspose::kWeights]);
  const Tensor* weights = stored ? r.constant(stored.input()) : nullptr;
  if (!weights || size_of(weights->dtype()) != 1) return kNoMatch;
  const auto scales = per_channel(r.constant(stored.input(1)), weights->shape(), 1),
             zero_points = per_channel(r.constant(stored.input(2)), weights->shape(), 1);
  if (!scales || !zero_points) return kNoMatch;

  const Shape input = r.type(node.inputs[0]).shape, output = r.result().shape;
  const PhasedAxis down(op->geometry.window.rows, input[2], output[2]),
      across(op->geometry.window.columns, input[3], output[3]);
  const int64_t phases = down.stride * across.stride, channels = output[1];
  const auto for_each_phase = [&](ValueId list, const Shape& shape) -> Rewrite {
    const ValueId repeated = EW_TRY(r.add(ops::Expand{{phases, channels}}, {list}));
    return r.add(ops::Reshape{shape}, {repeated});
  };
  const Shape by_row = {phases * channels, 1, 1, 1};
  const ValueId zeros =
      EW_TRY(for_each_phase(r.add_constant(Tensor::list(*zero_points).converted(weights->dtype())), by_row));
  const ValueId steps = EW_TRY(for_each_phase(r.add_constant(Tensor::list(*scales)), by_row));
  const ValueId bias = EW_TRY(for_each_phase(node.inputs[ops::ConvTranspose::kBias], {phases * channels}));
  const ValueId real =
      EW_TRY(r.add(ops::Dequantize{},
                   {r.add_constant(phased_weights(*weights, *zero_points, down, across)), steps, zeros}));

  ValueId y = EW_TRY(r.add(ops::Conv{{{down.window, across.window}}}, {node.inputs[0], real, bias}));
  const std::initializer_list<Op> moves = {
      ops::Reshape{{output[0], down.stride, across.stride, channels, down.positions, across.positions}},
      ops::Transpose{{0, 3, 4, 1, 5, 2}},
      ops::Reshape{{output[0], channels, down.positions * down.stride, across.positions * across.stride}},
      ops::Slice{{0, 0, down.first_output, across.first_output}, {1, 1, 1, 1}, output}};
  for (const Op& move : moves) y = EW_TRY(r.add(move, {y}));
  return y;
}

}  // namespace edgewise::rules
