# Every recipe of one classifier, on a Linux device. `board` is a Host of your ~/.ssh/config.
# The data is Debian's dataset-fashion-mnist.
#
#   edgewise sweep examples/classifier-over-ssh.yaml
format: 1

models:
  fashion: ../demo/fashion_mnist.onnx

data: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
calib: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
classes: ../demo/classes.txt
preprocess: unit

recipes: all

devices:
  board:
    address: ssh://board
    threads: 1

max-drop: 0.5
max-size: 100kB

output-dir: ../out/classifier
reports: [../out/classifier/report.md, ../out/classifier/junit.xml]
