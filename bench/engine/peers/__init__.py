"""The engines that edgewise is compared with. Each peer's module implements `worker.PeerModule`."""

# By module name: the peer's title, and its PyPI package.
PEERS = {
    "onnxruntime": ("ONNX Runtime", "onnxruntime"),
    "openvino": ("OpenVINO", "openvino"),
    "ncnn": ("ncnn", "ncnn"),
    "mnn": ("MNN", "mnn"),
    "litert": ("LiteRT", "ai-edge-litert"),
}
