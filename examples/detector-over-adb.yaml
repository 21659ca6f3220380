# A detector on COCO, on the one phone that adb has attached. Put YOLOX-nano's ONNX file, COCO's validation
# images with their annotations, and some other photographs beside this file.
#
#   edgewise sweep examples/detector-over-adb.yaml
format: 1

models:
  yolox-nano:
    path: yolox_nano.onnx
    decoder: yolox   # the decoder also sets the preprocessing

data: coco/
calib: photographs/
limit: 1000

recipes: [fp16, int8]

devices:
  phone: adb://

keep: 95%   # of the float model's AP
max-memory: 200MB

output-dir: ../out/detector
