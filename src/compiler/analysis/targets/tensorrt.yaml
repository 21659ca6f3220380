# NVIDIA TensorRT on a GPU. The operators are those in the ONNX parser's table for TensorRT 8.5; later versions add
# more, so others are unknown. The rules for quantized models come from the sources and manuals of 8.6 to 11.1.
# Nothing was run on a GPU.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: tensorrt
summary: NVIDIA TensorRT, on a GPU
notes:
  - From TensorRT 11 on, precision comes from the file alone, so an fp16 engine needs an fp16 model.

others: unknown
operators:
  Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, BatchNormalization, Cast: yes
  Ceil, Celu, Clip, Concat, ConstantOfShape, Conv, ConvTranspose, Cos, Cosh, DepthToSpace, Div: yes
  Dropout, Elu, Equal, Erf, Exp, Expand, EyeLike, Flatten, Floor, GRU, Gather, GatherElements: yes
  GatherND, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, Greater, GreaterOrEqual: yes
  GridSample, HardSigmoid, HardSwish, Identity, If, InstanceNormalization, IsNaN, LRN, LSTM: yes
  LeakyRelu, Less, LessOrEqual, Log, LogSoftmax, Loop, LpNormalization, LpPool, MatMul, Max, Mean: yes
  MeanVarianceNormalization, Min, Mod, Mul, Neg, NonMaxSuppression, NonZero, Not, OneHot, Or: yes
  PRelu, Pad, Pow, RNN, RandomNormal, RandomNormalLike, RandomUniform, RandomUniformLike, Range: yes
  Reciprocal, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin: yes
  ReduceProd, ReduceSum, ReduceSumSquare, Relu, Reshape, ReverseSequence, RoiAlign, Round, Scan: yes
  Scatter, ScatterElements, ScatterND, Selu, Shape, Shrink, Sigmoid, Sign, Sin, Sinh, Size, Slice: yes
  Softmax, Softplus, Softsign, SpaceToDepth, Split, Sqrt, Squeeze, Sub, Sum, Tan, Tanh: yes
  ThresholdedRelu, Tile, Transpose, Trilu, Unsqueeze, Upsample, Where, Xor: yes
  AveragePool, MaxPool:
    - {rank: [4, 5]}
    - {unverified: the table for 8.5 has 2-D and 3-D pooling only}
  CumSum, TopK:
    - {constant_operand: yes}
    - {unverified: the table for 8.5 wants its second input constant}
  Einsum: {note: "in 8.5 without an ellipsis, a diagonal or broadcasting"}
  Resize:
    - mode: [nearest, linear]
      coordinates: [half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric, align_corners]
    - {unverified: the table for 8.5 lacks this mode}

  # Symmetric and signed. Only weights may have more than one scale, and a bias stays in float, never int32.
  QuantizeLinear, DequantizeLinear:
    - {level_type: int8, zero_point: 0, scale: {min: 1e-45}, scale_count: 1}
    - {level_type: int8, zero_point: 0, scale: {min: 1e-45}, constant_input: yes}
    - level_type: [int4, float4e2m1, float8e4m3fn]
      unverified: which GPUs, block sizes and layers take this type
  DynamicQuantizeLinear, QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger:
    refuse: TensorRT reads quantization only from QuantizeLinear and DequantizeLinear pairs
