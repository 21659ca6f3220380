"""Makes an ExecuTorch program of an ONNX model with float32 inputs.

Usage: to_pte.py MODEL.onnx OUT.pte    (pip install executorch onnx2torch)
"""

import sys
from pathlib import Path

import onnx
import torch
from executorch.exir import to_edge_transform_and_lower
from onnx2torch import convert
from torch.fx.experimental.proxy_tensor import make_fx

model = onnx.load(sys.argv[1])
shapes = [[size.dim_value for size in port.type.tensor_type.shape.dim] for port in model.graph.input]
inputs = tuple(torch.zeros(shape) for shape in shapes)
# onnx2torch reads shapes from tensors, which torch.export refuses. Tracing a run makes them constants.
traced = make_fx(convert(model).eval(), _error_on_data_dependent_ops=False)(*inputs)
traced.graph.eliminate_dead_code()
traced.recompile()
program = torch.export.export(traced, inputs)
# With no partitioner, it runs on ExecuTorch's portable kernels. Name your accelerator's here.
lowered = to_edge_transform_and_lower(program, partitioner=[])
Path(sys.argv[2]).write_bytes(lowered.to_executorch().buffer)
