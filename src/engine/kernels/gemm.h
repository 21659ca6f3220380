// The contract of the matrix kernels. What kernels.h says of all kernels holds here too.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "engine/ops/clamp.h"

namespace edgewise::kernels {

// The input's type names the arithmetic:
//   float    floats throughout
//   Half     halves, summed in halves over one call and then added to `initial` in floats
//   int16_t  16-bit factors, summed in 32 bits
//   uint8_t  levels and int8 weights, summed in 32 bits
// Integer sums wrap modulo 2^32, and never saturate.
template <class Input>
using WeightOf = std::conditional_t<std::is_same_v<Input, uint8_t>, int8_t, Input>;
template <class Input>
using SumOf = std::conditional_t<std::is_integral_v<Input>, int32_t, float>;

// A run of consecutive inputs, from a row's start. A convolution's patch is a few of these, so it is never
// copied out.
struct Segment {
  int64_t offset, length;
};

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
  // Float sums alone: output = clamp(output + residual).
  const SumOf<Input>* residual = nullptr;
  int64_t residual_stride = 0;
  ops::Clamp clamp;
  // A hint: what later calls will need, such as their weights, to fetch while this one computes.
  const void* upcoming = nullptr;
  int64_t upcoming_bytes = 0;
};

template <class Input>
struct GemmKernel {
  int64_t mr, nr, kr;  // nr is even, and kr is 1 for floats and halves
  void (*run)(const GemmArguments<Input>& arguments);
  // Its peak rate on typical cores, as a multiple of its instruction set's rate in floats.
  float speed = 1;
  // Levels alone. The kernel multiplies by (level - centre): 128 where the instruction takes signed bytes.
  int32_t centre = 0;
  // Levels alone. The instruction adds neighbouring products in 16 bits, so the caller must prove that no
  // two weights of one sign, at inputs 2i and 2i + 1 of a group, add up to more than 128 in magnitude.
  bool needs_small_pairs = false;
};

}  // namespace edgewise::kernels
