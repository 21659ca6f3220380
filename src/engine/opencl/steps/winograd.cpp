// Winograd's F(2x2, 3x3) and F(4x4, 3x3): an input transform, a grouped pointwise convolution with one group
// for each position in a patch, and an output transform. The intermediate tensors are float32 at any
// precision, since the transforms magnify rounding errors.
#include "engine/kernels/winograd_limits.h"
#include "engine/opencl/steps/convolution.h"

namespace edgewise::opencl {
namespace {

using Taps = std::array<double, 3>;
constexpr Taps kSmallFilter[] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr Taps kLargeFilter[] = {{1. / 4, 0, 0},
                                 {-1. / 6, -1. / 6, -1. / 6},
                                 {-1. / 6, 1. / 6, -1. / 6},
                                 {1. / 24, 1. / 12, 1. / 6},
                                 {1. / 24, -1. / 12, 1. / 6},
                                 {0, 0, 1}};

// [pairs of channels, 3, 3] becomes [side, side, pairs].
Tensor transformed_weights(const Tensor& weights, std::span<const Taps> filter) {
  const int64_t pairs = weights.elements() / 9, side = std::ssize(filter);
  Tensor result({DType::kFloat32, {side, side, pairs}});
  const std::span<const float> from = weights.values<float>();
  const std::span<float> to = result.values<float>();
  for (int64_t position = 0; position < side * side; ++position) {
    std::array<float, 9> factors{};
    for (size_t tap = 0; tap < factors.size(); ++tap)
      factors[tap] = static_cast<float>(filter[position / side][tap / 3] * filter[position % side][tap % 3]);
    for (int64_t pair = 0; pair < pairs; ++pair) {
      float sum = 0;
      for (int64_t tap = 0; tap < 9; ++tap) sum += factors[tap] * from[pair * 9 + tap];
      to[position * pairs + pair] = sum;
    }
  }
  return result;
}

bool suits_winograd(const Convolution& conv) {
  return conv.window.suits_winograd() && conv.groups == 1 && !conv.epilogue.scales &&
         std::min(conv.input.channels, conv.output.channels) >= kWidestVector;
}

// [positions, tiles, channels]. The matrices are not a power of two apart, or they would share a cache set.
Operand matrices(int64_t positions, int64_t tiles, int64_t channels) {
  const int64_t step = round_up(tiles * channels, 2 * kWidestVector) + kWidestVector;
  Operand operand = Operand::dense({DType::kFloat32, {positions, step}});
  operand.shape = {positions, tiles, channels};
  operand.strides = {step, channels, 1};
  return operand;
}

}  // namespace

Candidates winograd_candidates(const Convolution& conv, int64_t tile, const Step& step) {
  const int64_t down = divide_up(conv.output.height, tile), across = divide_up(conv.output.width, tile);
  const int64_t tiles = conv.output.batch * down * across, positions = (tile + 2) * (tile + 2);
  const int64_t inputs = conv.input.channels, outputs = conv.output.channels;
  const int64_t limit = std::min(kMaxKernelElements / 2, step.device.max_buffer_bytes / 8) / positions;
  if (!suits_winograd(conv) || tiles < 4 || std::max(tiles, inputs) * std::max(inputs, outputs) > limit)
    return {};

  const Operand patches = matrices(positions + 1, tiles, inputs),
                products = matrices(positions, tiles, outputs);
  Operand magnitudes = patches;
  magnitudes.offset = positions * patches.strides[0];
  magnitudes.shape[0] = 1;
  const std::span<const Taps> filter = tile == 2 ? std::span<const Taps>(kSmallFilter) : kLargeFilter;
  const Convolution product{
      .x = patches,
      .y = products,
      .input = {1, 1, tiles, positions * inputs},
      .output = {1, 1, tiles, positions * outputs},
      .x_steps = {0, tiles * inputs, inputs, patches.strides[0]},
      .y_steps = {0, tiles * outputs, outputs, products.strides[0]},
      .groups = positions,
      .weights = [weights = conv.weights, filter] { return transformed_weights(weights(), filter); }};

  const int64_t width = step.widths(kWidestVector)[0];
  Operand x = conv.x;
  x.zeros = width;
  Launch before("winograd_input", width, {divide_up(inputs, width), tiles});
  before.define("TILE", tile)
      .tensor("x", x)
      .tensor("y", patches)
      .ints({conv.x_steps[2], patches.strides[0], tiles, inputs})
      .int_vector({conv.input.height, conv.input.width, down, across})
      .int_vector({conv.window.rows.pad_before, conv.window.columns.pad_before});
  Launch after("winograd_output", width, {divide_up(outputs, width), tiles});
  after.define("TILE", tile).tensor("x", products).tensor("magnitudes", magnitudes);
  after.tensor("source", conv.x).tensor("w", packed_panels(conv, 1, outputs));
  conv.epilogue.add_to(after, conv.y, *conv.epilogue.bias);
  after.ints({products.strides[0], conv.y_steps[2], tiles, outputs})
      .int_vector({conv.output.height, conv.output.width, down, across})
      .int_vector({conv.input.height, conv.input.width, inputs, conv.x_steps[2]})
      .int_vector({conv.window.rows.pad_before, conv.window.columns.pad_before})
      .float_vector({kernels::kWinogradSpread, kernels::kMaxWinogradInput});

  Candidates candidates = direct_candidates(product, step);
  for (KernelCandidate& candidate : candidates)
    candidate = {fmt::format("winograd{}_{}", tile, candidate.name), {before, candidate.launches[0], after}};
  return candidates;
}

}  // namespace edgewise::opencl
