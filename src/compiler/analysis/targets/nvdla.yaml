# NVDLA, through nvdla_compiler of nvdla/sw at 79538ba. That reads Caffe, so each row is an ONNX operator that has a
# Caffe layer which it handles. The limits come from running the compiler and reading its source and the driver's;
# the compiler itself accepts more than the hardware can do. No loadable was executed.
# To describe another chip, copy this file, edit it and pass it to --target. docs/inspect.md lists the keys.
# An operator is taken if all the conditions of one of its cases hold. Axes count from 0, in NCHW order.
format: 1
name: nvdla
summary: NVIDIA Deep Learning Accelerator, open-source release
notes:
  - The compiler reads Caffe only, which compile --backend nvdla exports. Accuracy on NVDLA is unverified.

others: no
operators:
  Relu, Dropout, Flatten, Identity: yes
  BatchNormalization: {rank: {max: 4}}
  Conv:
    rank: 4
    constant_operand: yes
    kernel: {max: 32}
    stride: {max: 8}
    dilation: {max: 32}
    pad: {max: 31}
    symmetric_pad: yes
    pad_within_kernel: yes
  ConvTranspose: {rank: 4, constant_operand: yes, pad: 0, group: 1, stride: {max: 32}}
  Gemm, MatMul:
    - {rank: 2, constant_operand: yes, terms: {max: 4096}}
    - rank: 2
      constant_operand: yes
      unverified: weights must fit the convolution buffer, and 16384 inputs fit nv_full's but not nv_small's
  MaxPool: {rank: 4, kernel: {max: 8}, stride: {max: 8}, pad: {max: 7}, symmetric_pad: yes, dilation: 1}
  AveragePool:  # it always counts the padding
    - {rank: 4, kernel: {max: 8}, stride: {max: 8}, dilation: 1, pad: 0}
    - {rank: 4, kernel: {max: 8}, stride: {max: 8}, dilation: 1, pad: {max: 7}, symmetric_pad: yes, count_include_pad: 1}
  GlobalAveragePool, GlobalMaxPool: {rank: 4, height: {max: 8}, width: {max: 8}}
  Add, Mul, Sum:
    - {inputs: 2, same_shapes: yes, constant_operand: no}
    - {inputs: 2, constant_operand: yes, unverified: a constant is taken only as a Scale layer's value for each channel}
  Concat: {axis: 1}
  Sigmoid, Tanh: {note: "in fp16 on nv_full only; in int8 the compiler succeeds, and its result cannot be trusted"}
  LRN: {note: in fp16 only}
  Softmax: {axis: 1, note: "it runs on the device's CPU"}
  LeakyRelu: {refuse: the compiler would drop its slope without a word}
