// The contracts of the micro-kernels, and one dispatch table for each instruction set.
//
// A kernel touches nothing outside the elements that its arguments name, needs no alignment, and cannot fail.
// Integer results, and float results marked as bit-exact, equal the scalar kernel's bit for bit. Counts are
// at least 1. Strides and offsets count elements.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/cpu.h"
#include "engine/kernels/gemm.h"
#include "engine/kernels/inline.h"
#include "engine/kernels/scaled_gemv.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/quantization.h"

namespace edgewise::kernels {

// Rows of consecutive elements, to convert.
template <class From, class To>
struct Block {
  const From* from;
  int64_t from_stride;
  To* to;
  int64_t to_stride, rows, columns;
};

// One output row of a depthwise convolution: clamp(bias + window * weights). Columns outside the input are
// zero. A pitch is the stride from one pixel, or one tap, to the next. For int32_t, see DepthwiseDots.
template <class T>
struct DepthwiseRow {
  static constexpr int kPixels = 7;  // computed together, so multiples of this are fastest

  const T* const* rows;  // the input row under each row of taps
  int64_t tap_rows;      // may be 0
  int64_t input_width, input_pitch;
  const T* weights;  // tap_rows x tap_columns
  int64_t weight_pitch;
  int64_t tap_columns, stride, dilation, pad_before;
  const T* bias;
  T* output;
  int64_t output_width, output_pitch, channels;
  ops::Clamp clamp;  // floats only
};

// Winograd's F(m, 3) computes a tile of m x m outputs of a 3x3 convolution with (m + 2)^2 products for each
// pair of channels. Inputs and weights are transformed, a matrix product sums over channels at each of the
// (m + 2)^2 positions, and the sums are transformed back. Inputs and outputs go a row of tiles at a time.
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
  int64_t output_pitch;
  // Floats only: output = clamp(output + bias + residual).
  const Sum* bias = nullptr;
  const Sum* residual = nullptr;
  int64_t residual_pitch = 0;
  ops::Clamp clamp;
};

template <class T>
struct WinogradKernels {
  int64_t tile;  // m
  // Integer results are exact if the weights are int8 and each true sum is below this in magnitude.
  // Intermediate overflows cancel.
  int64_t sum_limit;
  void (*input)(const WinogradInput<T>& row);
  // Transforms weights: from a run of `count` for each of the 9 taps, to a run for each of the m + 2
  // positions in one row. Runs start `stride` apart.
  void (*weights)(const T* taps, int64_t count, int64_t stride, int64_t row, T* output);
  void (*output)(const WinogradOutput<SumOf<T>>& row);
};

// `pixels` windows of one size, each reduced to a pixel of `channels` consecutive outputs.
template <class Input, class Output>
struct PoolRun {
  const Input* const* rows;  // the input row under each row of taps
  int64_t tap_rows;          // may be 0
  int64_t offset;            // of the first window's first tap in those rows
  int64_t tap_columns, column_stride;
  int64_t pixels, pixel_stride, channels;
  Output* output;
  int64_t output_pitch;
};

// Requantizes `rows` x `columns` sums as ops::QuantizedConv describes, bit-exactly. Either `output` or
// `real_output` is set, and optionally a residual, which must not overlap it.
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
  const uint8_t* residual = nullptr;
  const float* real_residual = nullptr;
  int64_t residual_stride = 0;
  ops::QuantizedAdd add;
  // Null without an epilogue. Its arrays are read through the next two, which start at the first column.
  const ops::Epilogue* epilogue = nullptr;
  const float* multipliers = nullptr;
  const float* residual_scales = nullptr;

  EW_INLINE bool is_plain() const { return output && !residual && !epilogue; }
};

// The input of one output row of a 3x3 depthwise convolution, without dilation.
struct Depthwise3x3 {
  static constexpr int64_t kMinChannels = 16;

  std::array<const uint8_t*, 3> rows;
  int64_t input_width, input_pitch;
  int64_t stride, pad_before;  // the stride is 1 or 2
  uint8_t zero_point;          // the value of columns outside the input
  const int32_t* initial;
  const int32_t* weights;  // a quad for each column of taps, whose fourth byte is zero
  int64_t weight_pitch;
  int32_t* sums;  // the Requantization's, which are unused if it is plain
};

// Quantized depthwise convolution with a 4-way dot product instruction (VNNI, sdot). An input or a weight is
// then a quad: the bytes of one channel in four rows, the first row lowest.
struct DepthwiseDots {
  // Makes quads of (input - input_offset). `block.from` is the first of the four rows.
  void (*zip)(const Block<uint8_t, int32_t>& block, const std::array<const uint8_t*, 3>& other_rows);
  void (*row)(const DepthwiseRow<int32_t>& row);
  // Those two and requantize_i32 in one. The output's rows are pixels, and its columns channels.
  void (*row_3x3)(const Depthwise3x3& input, const Requantization<int32_t>& output);
  int32_t input_offset;  // as for GemmKernel
};

// y = a[0], b[0], a[1], b[1] and so on, with `count` elements of each.
template <class T>
struct Interleavers {
  void (*two)(const T* a, const T* b, T* y, int64_t count);
  void (*three)(const T* a, const T* b, const T* c, T* y, int64_t count);
};

// Either operand may be one repeated value: its step is then 0, and otherwise 1.
struct BinaryRun {
  const float* a;
  int64_t a_step;
  const float* b;
  int64_t b_step;
  float* output;
  int64_t count;
  int64_t rows = 1, a_stride = 0, b_stride = 0, output_stride = 0;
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

// output = total * softmax(scale * scores + mask), along each row. An integer output is rounded, and
// saturates. A row that holds NaN or +infinity, or only -infinity, gives NaN, or zeros in integers and with
// `zeroes_nan`.
template <class Score, class Probability>
struct SoftmaxRows {
  const Score* scores;
  Score* work;  // is overwritten, and may be the scores or the output
  int64_t stride, rows, columns;
  Probability* output;
  int64_t output_stride;
  float scale = 1;
  const float* mask = nullptr;
  int64_t mask_stride = 0;
  bool zeroes_nan = false;
  float total = 1;  // at most 2^22
};

// Some neighbouring columns of a matrix.
struct Columns {
  int64_t count, rows, stride;
};

// output = clamp((input - means) * gains + bias), with a mean, a gain and a bias for each column.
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
  // Each list has the widest panel first. gemm_f16 and gemm_u8 are empty without the instructions for them.
  std::span<const GemmKernel<float>> gemm_f32;
  std::span<const GemmKernel<Half>> gemm_f16;
  std::span<const GemmKernel<int16_t>> gemm_i16;
  std::span<const GemmKernel<uint8_t>> gemm_u8;
  // For weights from -8 to 7, whose sums can stay narrow for longer. Empty where gemm_u8 is as fast.
  std::span<const GemmKernel<uint8_t>> gemm_u8_w4;
  std::span<const GemmKernel<Half>> gemm_f16_or_emulated;  // never empty; slow if emulated
  // Empty in the scalar set, whose direct convolution is the reference for Winograd's.
  std::span<const WinogradKernels<float>> winograd_f32;
  std::span<const WinogradKernels<int16_t>> winograd_i16;
  ScaledGemvKernel scaled_gemv;
  void (*depthwise)(const DepthwiseRow<float>& row);
  const DepthwiseDots* depthwise_dots;  // null without a dot product instruction

  // The pooling kernels are bit-exact. A window that holds NaN gives NaN.
  void (*max_pool_f32)(const PoolRun<float, float>& run);
  void (*max_pool_u8)(const PoolRun<uint8_t, uint8_t>& run);
  void (*average_pool_f32)(const PoolRun<float, float>& run, float factor);
  void (*sum_pool_u8)(const PoolRun<uint8_t, int32_t>& run, int32_t initial);

  // In the next five, the output may be the input.
  void (*unary)(const ops::Unary& op, const Block<float, float>& block);
  void (*binary)(const ops::Binary& op, const BinaryRun& run);  // bit-exact
  void (*softmax)(const SoftmaxRows<float, float>& rows);
  void (*softmax_i16)(const SoftmaxRows<int32_t, int16_t>& rows);
  void (*normalize_lines)(const LineNormalization& lines);
  // Adds to each column's sum and sum of squares, precisely enough for a variance far below the mean.
  void (*add_column_moments)(const float* x, const Columns& columns, double* sums, double* squares);
  void (*scale_columns)(const ColumnScaling& scaling);

  // All the kernels from here on are bit-exact. NaN quantizes to the lowest value.
  //
  // Copies the block, and returns the largest magnitude in it, or NaN if it holds a NaN.
  float (*copy_with_max_abs)(const Block<float, float>& block);
  void (*to_half)(const float* x, Half* y, int64_t count);
  void (*from_half)(const Half* x, float* y, int64_t count);
  // The least range that holds the values and zero. Both ends are NaN if any value is.
  ops::Clamp (*range_with_zero)(const float* x, int64_t count);
  void (*quantize)(const float* x, uint8_t* q, int64_t count, float scale, const ops::Rounding& rounding);
  void (*dequantize)(const uint8_t* q, float* x, int64_t count, float scale, int32_t zero_point);
  void (*subtract_zero_i16)(const Block<uint8_t, int16_t>& quantized, int32_t zero_point);
  void (*subtract_zero_f32)(const Block<uint8_t, float>& quantized, int32_t zero_point);
  void (*widen_bytes)(const int8_t* x, int16_t* y, int64_t count);
  // Signed nibbles, the first of each pair in the low bits. `count` is even.
  void (*nibbles_to_i8)(const uint8_t* x, int8_t* y, int64_t count);
  void (*nibbles_to_i16)(const uint8_t* x, int16_t* y, int64_t count);
  // (weight - zero) * scale, with a zero point and a scale for each column.
  void (*dequantize_weights)(const Block<int8_t, float>& quantized, const float* zeros, const float* scales);
  // Column c of the result is column picks[c] of an input that has `width` columns.
  void (*pick_columns)(const Block<float, float>& block, int64_t width, const int32_t* picks);
  // Row r of the input becomes column r of the output. Any 32 bits pass unchanged.
  void (*transpose)(const Block<float, float>& block);
  Interleavers<uint8_t> interleave_8;
  Interleavers<uint32_t> interleave_32;
  // In the next four, the output may be an input.
  void (*lookup)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);
  void (*add_u8)(const ops::QuantizedAdd& op, const uint8_t* a, const uint8_t* b, uint8_t* y, int64_t count);
  void (*multiply_u8)(const ops::QuantizedMul& op, const uint8_t* a, const uint8_t* b, uint8_t* y,
                      int64_t count);
  // `b_step` is 1, or 0 to repeat one value.
  void (*gate_u8)(const ops::QuantizedMul& op, const uint8_t* a, const float* b, int64_t b_step, uint8_t* y,
                  int64_t count);
  void (*requantize_i32)(const Requantization<int32_t>& block);
  void (*requantize_f32)(const Requantization<float>& block);  // for integer-valued sums
};

// The CPU must support `isa`.
const Kernels& kernels_for(Isa isa);

extern const Kernels kScalarKernels;

}  // namespace edgewise::kernels
