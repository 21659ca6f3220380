# Kneron KL520.
# From the operator table in Kneron's manual for toolchain 0.33.1. No Kneron tool or device was run.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: kl520
summary: Kneron KL520 NPU
notes:
  - Give Kneron's toolchain the float model. It takes opsets 8 to 18, and quantizes to int8 itself.
  - >-
    A node off the list is meant for a CPU, and may still compile: whether the toolchain rewrites it into listed
    ones is unverified. Where only light nodes at the end are refused, cut them off with --outputs.

memory:
  - {name: sent over USB, megabytes: 35, bits: 8, activations: yes}
  - {name: loaded from flash, megabytes: 32, bits: 8, activations: no}

others: no
operators:
  Gemm, LeakyRelu, Neg, PRelu, Relu, Sub: yes
  Add, Concat: {output_rank: {max: 4}}
  BatchNormalization: {rank: {max: 4}}
  Conv: {rank: {max: 4}, kernel: {max: 12}, stride_width: {max: 16}, stride_height: {max: 4}}
  Clip: {clip_min: 0, clip_max: {min: 0}}
  GlobalAveragePool: {rank: {max: 4}, area: {max: 256}}
  GlobalMaxPool: {height: {min: 4}}
  # The manual also lists a square kernel that equals its stride and is a power of two above 3. The cases with
  # a minimum of 4 cover that, for both pools.
  MaxPool:
    - {kernel: [2, 3], square_kernel: yes, square_stride: yes, stride_within_kernel: yes, dilation: 1}
    - {kernel: {min: 4}, ceil_mode: 0}
    - {kernel: 1, stride: {min: 2}, dilation: 1, ceil_mode: 0}
  AveragePool:
    - {kernel: {max: 3}, square_kernel: yes, square_stride: yes, stride_within_kernel: yes, dilation: 1}
    - {stride: {min: 4}, square_stride: yes, ceil_mode: 0, count_include_pad: 0}
    - {kernel: 1, stride: {min: 2}, dilation: 1, ceil_mode: 0}
  ReduceMax: {keepdims: 1}
  ReduceSum: {keepdims: 1, reduced_axes: 1}
  Gather: {operand_elements: 1}
  Pad: {mode: constant, pad_value: 0, pad: {max: 31}, resized_axes: {min: 2}}
  DepthToSpace: {mode: CRD, blocksize: 2, channels: 4, batch: 1}
  Upsample: {rank: 4, mode: [nearest, linear], resized_axes: [2, 3]}
  Resize:
    - rank: 4
      mode: nearest
      nearest_mode: floor
      coordinates: [asymmetric, half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners]
      extrapolation: 0
      unverified: "the manual limits its 'phase', which ONNX does not define"
    - rank: 4
      mode: linear
      coordinates: [asymmetric, half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners]
      extrapolation: 0
      unverified: "the manual limits its 'phase', which ONNX does not define"
  QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear, QLinearConv, QLinearMatMul, ConvInteger, MatMulInteger:
    refuse: the toolchain takes float models only
