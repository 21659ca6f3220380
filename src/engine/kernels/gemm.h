// The contract of the GEMM micro-kernels. The rules at the top of kernels.h apply here too.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "engine/ops/clamp.h"

namespace edgewise::kernels {

// The input's type names the arithmetic:
//   float    fp32 throughout
//   Half     fp16, summed in fp16 over one call and then added to `initial` in fp32
//   int16_t  16-bit factors, summed in 32 bits
//   uint8_t  uint8 inputs and int8 weights, summed in 32 bits
// Integer sums wrap modulo 2^32, and never saturate.
template <class Input>
using WeightOf = std::conditional_t<std::is_same_v<Input, uint8_t>, int8_t, Input>;
template <class Input>
using SumOf = std::conditional_t<std::is_integral_v<Input>, int32_t, float>;

// A run of consecutive inputs, at an offset from a row's start. A convolution's patch is a few segments, so
// no im2col copy is needed.
struct Segment {
  int64_t offset, length;
};

template <class Sum>
struct Requantization;

// output = initial + rows * weights, for any number of rows and one panel of `nr` columns.
//
// The panel holds, for each group of `kr` inputs in the segments' order, nr x kr weights. Columns past
// `columns` are there in the weights and in `initial`, and not in the output or the residual.
template <class Input>
struct GemmArguments {
  const Input* input;
  const int64_t* row_offsets;
  int64_t rows;
  const Segment* segments;  // each a multiple of kr long
  int64_t segment_count;
  const WeightOf<Input>* weights;
  const SumOf<Input>* initial;
  int64_t initial_stride;  // 0 for a bias
  SumOf<Input>* output;    // may be `initial`
  int64_t output_stride;
  int64_t columns;
  // For float sums only: output = clamp(output + residual).
  const SumOf<Input>* residual = nullptr;
  int64_t residual_stride = 0;
  ops::Clamp clamp;
  // A prefetch hint: memory that later calls will need, such as their weights.
  const void* upcoming = nullptr;
  int64_t upcoming_bytes = 0;
  // For a kernel that `requantizes`: the sums go through this, from registers, and not to `output`. It must
  // be plain, and have `nr` columns.
  const Requantization<int32_t>* requantization = nullptr;
};

template <class Input>
struct GemmKernel {
  int64_t mr, nr, kr;  // nr is even, and kr is 1 for fp32 and fp16
  void (*run)(const GemmArguments<Input>& arguments);
  // The peak rate on typical cores, as a multiple of the instruction set's fp32 rate.
  float speed = 1;
  // uint8 only. The kernel multiplies by (input - input_offset): 128 if the instruction takes signed bytes.
  int32_t input_offset = 0;
  // uint8 only. vpmaddubsw adds neighbouring products in 16 bits, so the caller must prove that no two
  // weights of one sign, at inputs 2i and 2i + 1 of a group, add up to more than 128 in magnitude.
  bool needs_small_pairs = false;
  bool requantizes = false;
};

}  // namespace edgewise::kernels
