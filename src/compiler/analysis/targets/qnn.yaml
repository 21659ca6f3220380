# Qualcomm's Hexagon NPU (HTP), through ONNX Runtime's QNN provider. From the operator list in that provider's manual
# for 2.3, and its source. Later versions add operators. No Qualcomm library or device was run.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: qnn
summary: Qualcomm HTP, through ONNX Runtime's QNN provider
notes:
  - Every size must be fixed in the file, the batch too. A float32 model runs in fp16 by default.
  - Element types are not checked. The provider moves a node that it refuses to the CPU without a word.

others: no
operators:
  Abs, Add, And, ArgMax, ArgMin, Asin, Atan, AveragePool, BatchNormalization, Cast, Ceil, Clip: yes
  Concat, Conv, Cos, CumSum, DepthToSpace, DequantizeLinear, Div, Einsum, Elu, Equal, Exp, Expand: yes
  Flatten, Floor, GatherElements, GatherND, Gelu, Gemm, GlobalAveragePool, GlobalMaxPool, Greater: yes
  GreaterOrEqual, GridSample, GroupNormalization, HardSigmoid, HardSwish, Identity: yes
  InstanceNormalization, Inverse, IsNaN, LRN, LSTM, LayerNormalization, LeakyRelu, Less: yes
  LessOrEqual, Log, LogSoftmax, MatMul, Max, MaxPool, Mean, Min, Mod, Mul, Neg, NonZero, Not, Or: yes
  PRelu, Pad, Pow, QuantizeLinear, RMSNormalization, RandomNormalLike, RandomUniformLike: yes
  Reciprocal, ReduceL2, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, Relu, Reshape: yes
  Resize, RoiAlign, RotaryEmbedding, Round, STFT, ScatterElements, ScatterND, Sigmoid, Sign, Sin: yes
  Slice, Softmax, Softplus, SpaceToDepth, Split, Sqrt, Squeeze, Sub, Sum, Tan, Tanh: yes
  ThresholdedRelu, Tile, TopK, Transpose, Unsqueeze, Upsample, Where: yes
  com.microsoft.DequantizeLinear, com.microsoft.FusedMatMul, com.microsoft.Gelu: yes
  com.microsoft.MatMulNBits, com.microsoft.QuantizeLinear, com.microsoft.QuickGelu: yes
  com.microsoft.RotaryEmbedding, com.microsoft.SimplifiedLayerNormalization: yes
  ConvTranspose: {dilation: 1}
  Gather:
    - {constant_operand: yes, operand: {min: 0}}
    - {constant_operand: no, note: no index may be negative}
  LpNormalization: {note: with p = 2 only}
  Erf: {unverified: it is taken only as part of a GELU pattern}
  DynamicQuantizeLinear, ConvInteger, MatMulInteger:
    unverified: it is taken only as part of a dynamically quantized layer with constant weights
  If, Loop: {refuse: the provider has no control flow}
  NonMaxSuppression: {refuse: "not on the list, so cut the model before it and select boxes on the host"}
