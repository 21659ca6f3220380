#pragma once

#include <algorithm>

#include "engine/ops/convolution.h"
#include "engine/runtime/routine.h"

namespace edgewise::runtime {

// A convolution, channels last. A dense layer or a 1x1 window is one column of pixels.
struct ConvProblem {
  ops::ImageShape input, output;
  ops::Window window;
  int64_t groups;
  int64_t input_pitch, output_pitch, residual_pitch;  // from one pixel to the next

  static Result<ConvProblem> of(const ops::ConvGeometry& geometry, size_t residual, const StepContext& step);

  bool is_pointwise() const { return window == ops::Window{}; }
  bool is_depthwise() const { return groups > 1 && groups == input.channels && groups == output.channels; }
  // Too few outputs per group for a GEMM kernel, as with a channel multiplier.
  bool has_thin_groups() const {
    return groups > 1 && input.channels <= output.channels && output.channels <= 8 * groups &&
           !is_pointwise();
  }
  int64_t pixels() const { return output.height * output.width; }
  int64_t padded_width() const { return window.columns.pad_before + input.width + window.columns.pad_after; }
  // The input rows, padding included, under this many output rows.
  int64_t rows_under(int64_t output_rows) const {
    return (output_rows - 1) * window.rows.stride + window.rows.reach();
  }
  // The rows of the output, with no band size yet.
  RowWork row_work() const;

  // The start of a row of the band's image.
  template <class T>
  const T* input_row(const Band& band, int64_t row) const {
    return band.input<T>(0, (band.first / output.height * input.height + row) * input.width * input_pitch);
  }

  // Writes `rows` input rows from `top`, densely and with their padding, so that kernels see one block that
  // is already in cache. convert(block) gives the elements their type.
  template <class From, class To, class Convert>
  void stage(const Band& band, int64_t top, int64_t rows, To* staged, To padding,
             const Convert& convert) const {
    const int64_t channels = input.channels;
    const auto convert_pixels = [&](int64_t row, int64_t pixels) {
      const From* from = input_row<From>(band, row);
      convert(input_pitch == channels
                  ? kernels::Block<From, To>{from, 0, staged, 0, 1, pixels * channels}
                  : kernels::Block<From, To>{from, input_pitch, staged, channels, pixels, channels});
      staged += pixels * channels;
    };
    if (is_pointwise()) return convert_pixels(top, rows);
    for (int64_t row = top; row < top + rows; ++row) {
      if ((row - top) % window.rows.stride >= window.rows.reach()) {
        staged += padded_width() * channels;  // the window strides over it
      } else if (row < 0 || row >= input.height) {
        staged = std::fill_n(staged, padded_width() * channels, padding);
      } else {
        staged = std::fill_n(staged, window.columns.pad_before * channels, padding);
        convert_pixels(row, input.width);
        staged = std::fill_n(staged, window.columns.pad_after * channels, padding);
      }
    }
  }
};

// Converts a block of a convolution's input to the type that its GEMM kernel takes.
struct Stager {
  const kernels::Kernels& kernels;
  int32_t zero_point = 0;

  template <class T>
  void operator()(const kernels::Block<T, T>& b) const {
    for (int64_t row = 0; row < b.rows; ++row)
      std::copy_n(b.from + row * b.from_stride, b.columns, b.to + row * b.to_stride);
  }
  void operator()(const kernels::Block<float, Half>& b) const {
    for (int64_t row = 0; row < b.rows; ++row)
      kernels.to_half(b.from + row * b.from_stride, b.to + row * b.to_stride, b.columns);
  }
  void operator()(const kernels::Block<uint8_t, int16_t>& b) const {
    kernels.subtract_zero_i16(b, zero_point);
  }
};

// The operator, and its activation type, that go with a GEMM kernel's input type.
template <class Input>
using ConvOf = std::conditional_t<std::is_integral_v<Input>, ops::QuantizedConv, ops::Conv>;
template <class Input>
using ActivationOf = std::conditional_t<std::is_integral_v<Input>, uint8_t, float>;

template <class Input>
constexpr std::string_view arithmetic_name() {
  if (std::is_integral_v<Input>) return sizeof(Input) == 1 ? "u8" : "i16";
  return sizeof(Input) == 2 ? "f16" : "f32";
}

inline int32_t input_zero(const ops::Conv& /*op*/) { return 0; }
inline int32_t input_zero(const ops::QuantizedConv& op) { return static_cast<int32_t>(op.input_zero); }

// The arguments that requantize the sums of `rows` pixels from `pixel` and `columns` channels from `channel`.
template <class Sum>
kernels::Requantization<Sum> requantization(const ops::QuantizedConv& op, const ConvProblem& p,
                                            const Band& band, const Sum* sums, int64_t sums_stride,
                                            int64_t pixel, int64_t rows, int64_t channel, int64_t columns) {
  using Conv = ops::QuantizedConv;
  const ops::Epilogue& epilogue = op.epilogue;
  const bool is_real = op.output == DType::kFloat32, has_real_residual = is_real && epilogue.empty();
  const auto from_channel = [&](const std::vector<float>& values) {
    return values.empty() ? nullptr : &values[channel];
  };
  const int64_t output = pixel * p.output_pitch + channel, residual = pixel * p.residual_pitch + channel;
  return {.sums = sums,
          .sums_stride = sums_stride,
          .rows = rows,
          .columns = columns,
          .scales = band.input<float>(Conv::kScales, channel),
          .offsets = band.input<float>(Conv::kOffsets, channel),
          .rounding = op.rounding,
          .output = is_real ? nullptr : band.output<uint8_t>(output),
          .real_output = is_real ? band.output<float>(output) : nullptr,
          .output_stride = p.output_pitch,
          .residual = has_real_residual ? nullptr : band.input<uint8_t>(Conv::kResidual, residual),
          .real_residual = has_real_residual ? band.input<float>(Conv::kResidual, residual) : nullptr,
          .residual_stride = p.residual_pitch,
          .add = op.add,
          .epilogue = epilogue.empty() ? nullptr : &epilogue,
          .multipliers = from_channel(epilogue.multipliers),
          .residual_scales = from_channel(epilogue.residual_scales)};
}

}  // namespace edgewise::runtime
