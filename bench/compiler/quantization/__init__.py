"""The recipes on trained models, beside the quantizers of ONNX Runtime and NNCF."""
