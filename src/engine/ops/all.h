// Every operator that a plan may hold. The plan reader and the runtime build their tables from this list.
#pragma once

#include "engine/ops/attention.h"
#include "engine/ops/conv_transpose.h"
#include "engine/ops/convolution.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/float8.h"
#include "engine/ops/indexing.h"
#include "engine/ops/lines.h"
#include "engine/ops/matmul.h"
#include "engine/ops/movement.h"
#include "engine/ops/normalize.h"
#include "engine/ops/pool.h"
#include "engine/ops/quantization.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/reduce.h"
#include "engine/ops/resample.h"

namespace edgewise::ops {

template <class... Ops>
struct List {};

// clang-format off
using All = List<
    Attention,
    Binary,
    Cast,
    Concat,
    Conv,
    ConvTranspose,
    Cumulate,
    Dequantize,
    DynamicQuantize,
    Expand,
    FromFloat8,
    Gather,
    GatherAt,
    GridSample,
    Lookup,
    MatMul,
    Normalize,
    Pad,
    Pool,
    Quantize,
    QuantizedAdd,
    QuantizedAveragePool,
    QuantizedConv,
    QuantizedMul,
    Recurrent,
    Reduce,
    Reshape,
    Resize,
    RoiAlign,
    ScaledDense,
    ScatterAt,
    Select,
    Slice,
    Softmax,
    ToFloat8,
    TopK,
    Transpose,
    Unary>;
// clang-format on

}  // namespace edgewise::ops
