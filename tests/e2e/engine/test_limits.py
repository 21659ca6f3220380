"""Hostile and huge models get a quick, clear answer, in bounded memory."""

import itertools
import resource
import subprocess

import numpy as np
import onnx
import pytest
from harness import make_model, port
from onnx import TensorProto, helper
from onnx.helper import make_node as node

pytestmark = pytest.mark.slow

IMAGE = port("x", [1, 1, 8, 8])
RESULT = helper.make_empty_tensor_value_info("y")
KERNEL = {"w": np.ones((1, 1, 3, 3), np.float32)}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusal(edgewise, model, status=2):
    return edgewise.fails("compile", edgewise.save(model), "-o", "out.ewp", status=status, preexec_fn=cap)


def model_of(*nodes, inputs=(IMAGE,), **weights):
    return make_model(list(nodes), list(inputs), [RESULT], weights)


def filled(name):
    return node("ConstantOfShape", ["shape"], [name])


MALFORMED = {
    "cycle through": model_of(node("Add", ["x", "b"], ["y"]), node("Relu", ["y"], ["b"])),
    "cycle through tensor 'y'": model_of(node("Relu", ["y"], ["y"])),
    "produces tensor 'ghost'": model_of(node("Add", ["x", "ghost"], ["y"])),
    "produces tensor 'y'": model_of(node("Relu", ["x"], ["z"])),
    "written twice": model_of(node("Relu", ["x"], ["y"]), node("Relu", ["x"], ["y"])),
    "stride of 0": model_of(node("Conv", ["x", "w"], ["y"], strides=[0, 1]), **KERNEL),
    "dilation of -1": model_of(node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], dilations=[-1, 1])),
    "padding of 4611686018427387904": model_of(node("Conv", ["x", "w"], ["y"], pads=[2**62] * 4), **KERNEL),
    "in 0 groups": model_of(node("Conv", ["x", "w"], ["y"], group=0), **KERNEL),
    "step is 0": model_of(node("Slice", ["x", *"0000"], ["y"]), **{"0": np.array([0])}),
    "4294967296x4294967296 is over the limit": model_of(
        node("Relu", ["x"], ["y"]), inputs=[port("x", [2**32] * 2)]
    ),
    "9223372036854775807 is over the limit": model_of(
        node("Pad", ["x", "p"], ["y"]), p=np.full(8, 2**63 - 1)
    ),
    "grow to 8192 MiB": model_of(filled("y"), shape=np.array([2**31])),
    "when folded": model_of(
        filled("t0"),
        *(node("Concat", [f"t{i}", f"t{i}"], [f"t{i + 1}"], axis=0) for i in range(30)),
        node("Identity", ["t30"], ["y"]),
        shape=np.array([4]),
    ),
    "operations": model_of(
        filled("big"),
        *(node("ReduceMax", ["big"], [f"m{i}"]) for i in range(2000)),
        node("Sum", [f"m{i}" for i in range(2000)], ["y"]),
        shape=np.array([2**24]),
    ),
}


@pytest.mark.parametrize("words", MALFORMED)
def test_a_malformed_graph_is_refused_by_its_cause(edgewise, words):
    assert words in refusal(edgewise, MALFORMED[words])


def test_a_weight_cannot_claim_more_than_it_holds(edgewise):
    model = model_of(node("Add", ["x", "w"], ["y"]))
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[2**31], float_data=[1])
    assert "holds 1 values" in refusal(edgewise, model)


def nested_ifs(depth):
    model = model_of(node("If", ["true"], ["y"]), true=np.array(True))
    outer = model.graph.node[0]
    for level in range(depth):
        branch = outer.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        branch.output.add(name=f"y{level}")
        outer = branch.node.add(op_type="If", input=["true"], output=[f"y{level}"])
    return model


def test_deep_nesting_is_refused(edgewise):
    assert "100 deep" in refusal(edgewise, nested_ifs(40))


@pytest.mark.parametrize(
    ("calls", "depth", "words"), [(1, 50, "nest over 32 deep"), (2, 30, "nodes and edges")]
)
def test_functions_cannot_multiply_a_tiny_file(edgewise, calls, depth, words):
    model = model_of(node("f0", ["x"], ["y"], domain="local"))
    for level in range(depth):
        op_type, domain = (f"f{level + 1}", "local") if level + 1 < depth else ("Relu", "")
        body = [node(op_type, [f"t{i}"], [f"t{i + 1}"], domain=domain) for i in range(calls)]
        model.functions.append(
            helper.make_function("local", f"f{level}", ["t0"], [f"t{calls}"], body, model.opset_import)
        )
    assert words in refusal(edgewise, model)


@pytest.mark.parametrize(
    "location", ["../secret.bin", "{folder}/secret.bin", "sub/../../secret.bin", "link.bin"]
)
def test_external_data_stays_in_the_models_folder(edgewise, location):
    (edgewise.folder / "secret.bin").write_bytes(bytes(4))
    (edgewise.folder / "inner").mkdir()
    (edgewise.folder / "inner/link.bin").symlink_to(edgewise.folder / "secret.bin")
    model = model_of(node("Add", ["x", "w"], ["y"]))
    weight = model.graph.initializer.add(
        name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
    )
    weight.external_data.add(key="location", value=location.format(folder=edgewise.folder))
    path = edgewise.folder / "inner/model.onnx"
    path.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal(edgewise, path)


def test_a_long_chain_listed_backwards_compiles(edgewise):
    names = ["x", *(f"t{i}" for i in range(49_999)), "y"]
    nodes = [node("Tanh", [a], [b]) for a, b in itertools.pairwise(names)]
    command = edgewise.command("compile", edgewise.save(model_of(*reversed(nodes))), "-o", "out.ewp")
    assert subprocess.run(command, cwd=edgewise.folder, preexec_fn=cap, capture_output=True).returncode == 0
