# Kneron KL720.
# From the operator table in Kneron's manual for toolchain 0.33.1. No Kneron tool or device was run.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: kl720
summary: Kneron KL720 NPU
notes:
  - Give Kneron's toolchain the float model. It takes opsets 8 to 18, and quantizes to int8 or int16 itself.
  - >-
    A node off the list is meant for a CPU, and may still compile: whether the toolchain rewrites it into listed
    ones is unverified. Where only light nodes at the end are refused, cut them off with --outputs.

memory:
  - {name: sent over USB, megabytes: 75, bits: 8, activations: yes}
  - {name: loaded from flash, megabytes: 70, bits: 8, activations: no}

others: no
operators:
  Gemm, LeakyRelu, Neg, PRelu, Relu, Sub, Exp, GlobalMaxPool, MaxRoiPool, Reshape, Sigmoid, Tanh: yes
  Add, Concat, Mul: {output_rank: {max: 4}}
  BatchNormalization: {rank: {max: 4}}
  Conv: {rank: {max: 4}, stride_width: {max: 16}, stride_height: {max: 4}}
  ConvTranspose: {stride: 2}
  Clip: {clip_min: 0, clip_max: {min: 0}}
  Pow: {constant_operand: yes, operand: 2}
  Softmax: {refuse: "listed as unsupported, and the split that the manual describes needs Div"}
  MatMul:
    - {constant_operand: yes, operand_rank: [2, 4], operand_batch: 1}
    - {constant_operand: no, operand_rank: 4}
  GlobalAveragePool: {rank: {max: 4}, area: {max: 16384}}
  # The manual also lists a square kernel that equals its stride and is a power of two above 3. The cases with
  # a minimum of 4 cover that, for both pools.
  MaxPool:
    - {kernel: [2, 3], square_kernel: yes, square_stride: yes, stride_within_kernel: yes, dilation: 1}
    - {kernel: {min: 4}, ceil_mode: 0}
    - {kernel: 1, stride: {min: 2}, dilation: 1, ceil_mode: 0}
  AveragePool:
    - {kernel: {max: 3}, square_kernel: yes, stride: {max: 3}, square_stride: yes, dilation: 1}
    - {kernel_width: 1, stride_width: 1, kernel: {max: 3}, stride: {max: 3}, dilation: 1}
    - {kernel_height: 1, kernel: {max: 3}, stride_is_kernel: yes, dilation: 1}
    - {stride: {min: 4}, square_stride: yes, ceil_mode: 0, count_include_pad: 0}
    - {kernel: 1, stride: {min: 2}, dilation: 1, ceil_mode: 0}
  ReduceMax: {keepdims: 1}
  ReduceMean: {keepdims: 1, reduced_axes: {min: 1}}
  ReduceSum: {keepdims: 1, reduced_axes: {min: 1}}
  Flatten: {axis: 1}
  Gather: {operand_elements: 1}
  Slice: {rank: {max: 4}, step: 1}
  Transpose:
    - {rank: 4, moved_axes: [2, 3]}
    - {rank: 4, moved_axes: [1, 2]}
  Expand: {resized_axes: [2, 3]}
  Pad: {mode: constant, pad_value: 0, pad: {max: 31}, resized_axes: {min: 2}}
  DepthToSpace: {mode: CRD, blocksize: 2, channels: 4, batch: 1}
  Upsample: {rank: 4, mode: [nearest, linear], resized_axes: [2, 3], resized_axis_count: {max: 1}}
  Resize:
    - rank: 4
      mode: [nearest, linear]
      resized_axis_count: {max: 1}
      extrapolation: 0
      unverified: "the manual limits its 'phase', which ONNX does not define"
  QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear, QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger:
    refuse: the toolchain takes float models only
