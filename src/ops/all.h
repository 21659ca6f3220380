// Every operator that a plan may hold. The plan reader and the runtime build their tables from this list.
#pragma once

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/pool.h"
#include "ops/quantization.h"
#include "ops/reduce.h"

namespace edgewise::ops {

template <class... Ops>
struct List {};

// clang-format off
using All = List<
    Binary,
    Cast,
    Concat,
    Conv,
    Dequantize,
    Expand,
    Gather,
    Lookup,
    MatMul,
    Pad,
    Pool,
    Quantize,
    QuantizedAdd,
    QuantizedAveragePool,
    QuantizedConv,
    Reduce,
    Reshape,
    Select,
    Slice,
    Softmax,
    Transpose,
    Unary>;
// clang-format on

}  // namespace edgewise::ops
