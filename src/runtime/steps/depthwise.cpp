// Depthwise convolution. The quantized kind runs on the float kernel too: its sums are whole numbers below
// 2^24, which floats hold exactly, and an FMA does more of them at once than any integer instruction that we
// could use.
#include <cmath>

#include "runtime/bands.h"

namespace edgewise::runtime {
namespace {

// From [channels, 1, rows, columns] to [rows, columns, channels], as floats.
Tensor taps_first(const Tensor& weights) {
  const std::vector<float> values = weights.to_vector<float>();
  const int64_t channels = weights.shape()[0], area = weights.elements() / channels;
  Tensor packed({DType::kFloat32, {area, channels}});
  const std::span<float> taps = packed.values<float>();
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t tap = 0; tap < area; ++tap) taps[tap * channels + c] = values[c * area + tap];
  }
  return packed;
}

// The kernel's arguments for output row `y`, where input row 0 would start at element `origin` of `input`.
kernels::DepthwiseRow depthwise_row(const ConvProblem& p, const float* input, int64_t origin,
                                    const float* weights, int64_t y) {
  const ops::Slide &rows = p.window.rows, &columns = p.window.columns;
  const ops::Slide::Taps taps = rows.taps_within(y, 0, p.input.height);
  const int64_t row_length = p.input.width * p.input.channels;
  return {
      .input = input + (taps.count ? origin + (rows.start(y) + taps.first * rows.dilation) * row_length : 0),
      .tap_rows = taps.count,
      .row_stride = rows.dilation * row_length,
      .input_width = p.input.width,
      .weights = weights + taps.first * columns.size * p.input.channels,
      .tap_columns = columns.size,
      .stride = columns.stride,
      .dilation = columns.dilation,
      .pad_before = columns.pad_before,
      .output_width = p.output.width,
      .channels = p.input.channels};
}

// Several bands for each thread, so that they finish together, and none too large for the cache once staged.
Bands depthwise_bands(const ConvProblem& p, int threads) {
  const int64_t image_bytes = p.input.height * p.input.width * p.input.channels * 4;
  return {p, round_up(divide_up(image_bytes, 192 << 10), threads)};
}

bool sums_are_exact_in_float(const Tensor& packed) {
  const int64_t channels = packed.shape()[1];
  std::vector<double> bounds(channels);
  int64_t index = 0;
  for (const float weight : packed.values<float>()) bounds[index++ % channels] += 255.0 * std::abs(weight);
  return *std::max_element(bounds.begin(), bounds.end()) <= 0x1p24;
}

}  // namespace

Routine prepare_depthwise(const ops::Conv& op, const ConvProblem& p, const StepContext& step) {
  const auto run = [op, p, bands = depthwise_bands(p, step.threads), &kernels = step.kernels,
                    weights = taps_first(*step.constants[ops::Conv::kWeights])](const Call& call) {
    const auto* residual = call.input<float>(ops::Conv::kResidual);
    const int64_t length = p.output.width * p.output.channels;
    call.for_each(bands.count(), [&](int64_t task, std::byte* /*scratch*/) {
      const Band band = bands[task];
      const int64_t origin = band.image * p.input.height * p.input.width * p.input.channels;
      for (int64_t y = 0, offset = bands.output_offset(band); y < band.rows; ++y, offset += length) {
        auto row = depthwise_row(p, call.input<float>(0), origin, weights.values<float>().data(),
                                 band.first_row + y);
        row.bias = call.input<float>(ops::Conv::kBias);
        row.output = call.output<float>() + offset;
        if (!residual) row.clamp = op.clamp;
        kernels.depthwise(row);
        if (residual)
          kernels.binary({ops::BinaryKind::kAdd, op.clamp},
                         {row.output, 1, residual + offset, 1, row.output, length});
      }
    });
  };
  return {.kernel = step.kernel_name("depthwise_f32"), .run = run, .packed_input = ops::Conv::kWeights};
}

std::optional<Routine> prepare_depthwise(const ops::QuantizedConv& op, const ConvProblem& p,
                                         const StepContext& step) {
  const Tensor weights = taps_first(*step.constants[ops::QuantizedConv::kWeights]);
  if (op.output == DType::kInt32 || !sums_are_exact_in_float(weights)) return std::nullopt;
  const Bands bands = depthwise_bands(p, step.threads);
  const int64_t channels = p.input.channels, input_length = p.input.width * channels;
  const int64_t length = p.output.width * channels, sums_room = round_up(length, kAlignment / 4);
  const auto run = [=, zeros = std::vector<float>(channels), &kernels = step.kernels](const Call& call) {
    call.for_each(bands.count(), [&](int64_t task, std::byte* scratch) {
      const Band band = bands[task];
      auto* sums = reinterpret_cast<float*>(scratch);
      float* staged = sums + sums_room;
      const int64_t top = std::clamp<int64_t>(p.window.rows.start(band.first_row), 0, p.input.height);
      int64_t ready = top;  // rows are staged just before their first use, while they will stay nearest
      for (int64_t y = 0, offset = bands.output_offset(band); y < band.rows; ++y, offset += length) {
        const int64_t needed =
            std::min(p.input.height, p.window.rows.start(band.first_row + y) + p.window.rows.reach());
        if (needed > ready) {
          kernels.dequantize(call.input<uint8_t>(0) + (band.image * p.input.height + ready) * input_length,
                             staged + (ready - top) * input_length, (needed - ready) * input_length, 1,
                             static_cast<int32_t>(op.input_zero));
          ready = needed;
        }
        auto row =
            depthwise_row(p, staged, -top * input_length, weights.values<float>().data(), band.first_row + y);
        row.bias = zeros.data();
        row.output = sums;
        kernels.depthwise(row);
        kernels.requantize_f32(
            requantization(op, call, sums, channels, p.output.width, channels, offset, 0, channels));
      }
    });
  };
  const int64_t staged_rows = std::min(p.input.height, p.rows_under(bands.tallest()));
  return Routine{step.kernel_name("depthwise_u8"), run, (sums_room + staged_rows * input_length) * 4, 0,
                 ops::QuantizedConv::kWeights};
}

}  // namespace edgewise::runtime
