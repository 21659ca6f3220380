"""Turns a classifier into a float32 model that ends in its logits, which every quantizer can take."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench.common.cache import cached_folder
from bench.common.program import Program


def remove_qdq(graph: onnx.GraphProto) -> None:
    """Dequantizes the weights of a per-tensor QDQ model, and removes its activations' Q/DQ nodes."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    float_tensors = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    nodes = []
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            source, output = node.input[0], node.output[0]
            scale, zero_point = (constants[name] for name in node.input[1:])
            if source in constants:
                constants[output] = (constants[source].astype(np.float32) - np.float32(zero_point)) * scale
            elif zero_point == (limits := np.iinfo(zero_point.dtype)).min:
                # A quantizer drops a Relu or a Clip that the quantized range implies.
                bounds = {f"{output}_min": 0, f"{output}_max": (limits.max - limits.min) * scale}
                constants |= {name: np.array(value, np.float32) for name, value in bounds.items()}
                nodes.append(onnx.helper.make_node("Clip", [float_tensors[source], *bounds], [output]))
            else:
                nodes.append(onnx.helper.make_node("Identity", [float_tensors[source]], [output]))
        elif node.op_type != "QuantizeLinear":
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    del graph.node[:], graph.initializer[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in constants.items() if name in used
    )


def with_fixed_batch(model: Path) -> Path:
    """The model, or a cached copy with a batch of 1 if its batch is dynamic, which slows some engines."""
    proto = onnx.load(model)
    batches = [port.type.tensor_type.shape.dim[0] for port in (*proto.graph.input, *proto.graph.output)]
    if all(batch.dim_value for batch in batches):
        return model
    for batch in batches:
        batch.dim_value = 1
    del proto.graph.value_info[:]
    folder = cached_folder(model.with_name("batch1"), lambda staging: onnx.save(proto, staging / model.name))
    return folder / model.name


def write_logits_model(edgewise: Program, source: Path, destination: Path) -> None:
    edgewise.call("quantize", source, "--recipe", "fp32", "-o", destination)
    model = onnx.load(destination)
    graph = model.graph
    for port in graph.input:  # a float16 model casts its input first
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    if any(node.op_type == "QuantizeLinear" for node in graph.node):
        remove_qdq(graph)
    logits = [node.input[0] for node in graph.node[-4:] if node.op_type == "Softmax"]
    edited = destination.with_name("edited.onnx")
    onnx.save(model, edited)
    cut = ("--outputs", logits[0]) if logits else ()
    edgewise.call("quantize", edited, "--recipe", "fp32", *cut, "-o", destination)
    edited.unlink()
