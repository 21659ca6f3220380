// The contracts of the micro-kernels, and one table of them for each instruction set.
//
// A kernel touches nothing outside the elements that its arguments name, needs no alignment, and cannot fail.
// Integer results, and float ones where it is said, are those of the scalar kernel bit for bit. Counts are at
// least 1. Strides and offsets count elements.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/cpu.h"
#include "kernels/gemm.h"
#include "ops/elementwise.h"
#include "ops/quantization.h"

namespace edgewise::kernels {

// One output row of a depthwise convolution: clamp(bias + window * weights). Columns outside the input are
// zero.
struct DepthwiseRow {
  const float* input;  // the first of `tap_rows` input rows
  int64_t tap_rows;    // may be 0
  int64_t row_stride;
  int64_t input_width;
  const float* weights;  // tap_rows x tap_columns x channels
  int64_t tap_columns, stride, dilation, pad_before;
  const float* bias;
  float* output;
  int64_t output_width, channels;
  ops::Clamp clamp;
};

// Winograd's F(m, 3) computes a tile of m x m outputs of a 3x3 convolution with (m + 2)^2 products for each
// pair of channels. Inputs and weights are transformed, a matrix product sums over channels at each of the (m
// + 2)^2 positions, and the sums are transformed back. Both kernels work on one row of tiles.
template <class T>
struct WinogradInput {
  const T* input;  // m + 2 padded rows
  int64_t row_stride, channels, tiles;
  T* output;  // positions x tiles x channels
  int64_t position_stride;
};

template <class Sum>
struct WinogradOutput {
  const Sum* sums;  // positions x tiles x channels, with whole vectors of channels
  int64_t position_stride, tile_stride, channels;
  Sum* output;
  int64_t rows, width;  // of pixels to write: up to m, and the row's length
  int64_t row_stride, pixel_stride;
  // Floats alone: output = clamp(output + bias + residual).
  const Sum* bias = nullptr;
  const Sum* residual = nullptr;
  ops::Clamp clamp;
};

// Weights w are transformed to G w G^T, with G in whole numbers, which makes each sum `gain` times too large.
// Float weights must be divided by that. The integer kernel divides its result, exactly, provided that the
// true sum is below `integer_limit` in magnitude and the weights are int8; what overflows on the way cancels.
struct WinogradKernels {
  int64_t tile;  // m
  std::span<const std::array<int, 3>> g;
  int64_t gain, integer_limit;
  void (*input_f32)(const WinogradInput<float>& row);
  void (*output_f32)(const WinogradOutput<float>& row);
  void (*input_i16)(const WinogradInput<int16_t>& row);
  void (*output_i32)(const WinogradOutput<int32_t>& row);
};

// `pixels` windows of one size, each reduced to a pixel of `channels` consecutive outputs.
template <class Input, class Output>
struct PoolRun {
  const Input* input;  // the first tap of the first window
  int64_t tap_rows, row_stride, tap_columns, column_stride;
  int64_t pixels, pixel_stride, channels;
  Output* output;
};

// Finishes `rows` x `columns` sums as ops::QuantizedConv describes, bit for bit. One of the outputs is set.
template <class Sum>
struct Requantization {
  const Sum* sums;
  int64_t sums_stride, rows, columns;
  const float* scales;
  const float* offsets;
  ops::Rounding rounding;
  uint8_t* output = nullptr;
  float* real_output = nullptr;
  int64_t output_stride = 0;
  const uint8_t* residual = nullptr;  // with the output's stride
  ops::QuantizedAdd add;
};

// Either operand may be one repeated value: its step is then 0, and otherwise 1.
struct BinaryRun {
  const float* a;
  int64_t a_step;
  const float* b;
  int64_t b_step;
  float* output;
  int64_t count;
};

// ops::Normalize without groups, on consecutive lines. A line's result does not depend on its neighbours.
struct LineNormalization {
  const float* input;
  float* output;
  int64_t lines, channels;
  const float* gains;
  const float* bias;
  float epsilon;
  bool centred;
  ops::Clamp clamp;
};

// Some neighbouring columns of a matrix.
struct Columns {
  int64_t count, rows, stride;
};

// output = clamp((input - means) * gains + bias), with one of each for each column.
struct ColumnScaling {
  const float* input;
  float* output;
  Columns columns;
  const float* means;
  const float* gains;
  const float* bias;
  ops::Clamp clamp;
};

struct Kernels {
  Isa isa;
  // Each list has the widest panel first. Those for halves and for levels are empty without such
  // instructions.
  std::span<const GemmKernel<float>> gemm_f32;
  std::span<const GemmKernel<Half>> gemm_f16;
  std::span<const GemmKernel<int16_t>> gemm_i16;
  std::span<const GemmKernel<uint8_t>> gemm_u8;
  std::span<const WinogradKernels> winograd;  // none in the scalar set, whose plain sums are their oracle
  void (*depthwise)(const DepthwiseRow& row);

  // These four are bit for bit, unless a window holds NaN.
  void (*max_pool_f32)(const PoolRun<float, float>& run);
  void (*max_pool_u8)(const PoolRun<uint8_t, uint8_t>& run);
  void (*average_pool_f32)(const PoolRun<float, float>& run, float divisor);
  void (*sum_pool_u8)(const PoolRun<uint8_t, int32_t>& run, int32_t initial);

  // The output of each of these may be its input.
  void (*unary)(const ops::Unary& op, const float* x, float* y, int64_t count);
  void (*binary)(const ops::Binary& op, const BinaryRun& run);  // bit for bit
  void (*softmax)(const float* x, float* y, int64_t count);
  void (*normalize_lines)(const LineNormalization& lines);
  // Adds to each column's sum and sum of squares, exactly enough for a variance that is tiny beside them.
  void (*add_column_moments)(const float* x, const Columns& columns, double* sums, double* squares);
  void (*scale_columns)(const ColumnScaling& scaling);

  // The rest are bit for bit. NaN rounds to the lowest level.
  void (*to_half)(const float* x, Half* y, int64_t count);
  void (*from_half)(const Half* x, float* y, int64_t count);
  void (*quantize)(const float* x, uint8_t* q, int64_t count, float scale, const ops::Rounding& rounding);
  void (*dequantize)(const uint8_t* q, float* x, int64_t count, float scale, int32_t zero_point);
  void (*widen)(const uint8_t* q, int16_t* centred, int64_t count, int32_t zero_point);
  void (*add_u8)(const ops::QuantizedAdd& op, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count);
  void (*requantize_i32)(const Requantization<int32_t>& block);
  void (*requantize_f32)(const Requantization<float>& block);  // for sums that are whole numbers
};

// The CPU must support `isa`.
const Kernels& kernels_for(Isa isa);

extern const Kernels kScalarKernels;

}  // namespace edgewise::kernels
