# ExecuTorch as a back end, beside edgewise's engine, on a phone that has its qnn_executor_runner.
#
#   edgewise sweep examples/executorch/edgewise.yaml
format: 1

runners:
  executorch:
    build: python3 {project}/to_pte.py {model} {artifact}
    extension: .pte
    run: >
      env LD_LIBRARY_PATH=/data/local/tmp ADSP_LIBRARY_PATH=/data/local/tmp /data/local/tmp/qnn_executor_runner
      --model_path {artifact} --input_list_path {list} --output_folder_path outputs
    output: outputs/output_{sample}_{index}.raw
    latency: 'inference took .* avg ([0-9.]+) ms'

models:
  fashion: ../../demo/fashion_mnist.onnx

data: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
preprocess: unit

recipes: fp32
backends: [cpu, executorch]
devices: adb://

output-dir: ../../out/executorch
