# A small CIFAR-10 network on an NVDLA board. `board` is a Host of your ~/.ssh/config and has nvdla_runtime on its
# PATH, and the host has nvdla_compiler on its PATH. Unpack the binary version of CIFAR-10 beside this file, then:
#
#   python3 make_network.py cifar.onnx cifar-10-batches-bin/data_batch_*.bin
#   edgewise sweep cifar.yaml
format: 1

models: cifar.onnx

data: cifar-10-batches-bin/test_batch.bin
calib: cifar-10-batches-bin/data_batch_1.bin
preprocess: unit
limit: 1000   # the runtime starts once for each image

recipes: [int8-max, int8-entropy, int8]

devices:
  board:
    address: ssh://board
    backends: nvdla
    nvdla-config: nv_small   # nv_small is int8 only, so the fp32 baseline is reported as unsupported

max-drop: 2

output-dir: ../../out/nvdla
