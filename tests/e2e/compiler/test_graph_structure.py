"""Local functions, If, and cutting a graph."""

import numpy as np
import pytest
from harness import assert_close, make_model, port
from onnx import AttributeProto, helper

X = np.array([-2, -1, 0, 3], np.float32)
OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]


def call(name, source="x", result="y", **attributes):
    return helper.make_node(name, [source], [result], domain="local", **attributes)


def referring(node, attribute, argument):
    node.attribute.append(AttributeProto(name=attribute, ref_attr_name=argument, type=AttributeProto.FLOAT))
    return node


def function(name, nodes, **attributes):
    return helper.make_function("local", name, ["x"], ["y"], nodes, OPSETS, **attributes)


def with_functions(nodes, *functions):
    model = make_model(nodes, [port("x", [4])], [port("y", [4])])
    model.opset_import.append(OPSETS[1])
    model.functions.extend(functions)
    return model


def leaky(slope):
    return np.where(X < 0, X * np.float32(slope), X)


LEAK = [referring(helper.make_node("LeakyRelu", ["x"], ["y"]), "alpha", "slope")]
WITH_DEFAULT = function("Leak", LEAK, attribute_protos=[helper.make_attribute("slope", 0.5)])
WITHOUT_DEFAULT = function("Leak", LEAK, attributes=["slope"])


@pytest.mark.parametrize(
    ("definition", "arguments", "slope"),
    [(WITH_DEFAULT, {"slope": 0.25}, 0.25), (WITH_DEFAULT, {}, 0.5), (WITHOUT_DEFAULT, {}, 0.01)],
)
def test_an_attribute_comes_from_the_call_then_the_default(edgewise, definition, arguments, slope):
    model = with_functions([call("Leak", **arguments)], definition)
    assert_close(edgewise.run(model, [X])[0], leaky(slope))


def test_functions_nest_and_keep_their_own_names(edgewise):
    body = [referring(call("Leak", "x", "t"), "slope", "first"), call("Leak", "t", "y")]
    nodes = [call("Twice", "x", "t", first=0.1), call("Twice", "t", "y", first=3.0)]
    model = with_functions(nodes, function("Twice", body, attributes=["first"]), WITH_DEFAULT)
    assert_close(edgewise.run(model, [X])[0], leaky(0.1 * 0.5 * 3 * 0.5))


@pytest.mark.parametrize("inner", ["A", "B"])
def test_recursion_is_refused(edgewise, inner):
    model = with_functions([call("A")], function("A", [call(inner)]), function("B", [call("A")]))
    assert "nest" in edgewise.fails("compile", edgewise.save(model), "-o", "plan.ewp")


def test_an_unknown_operator_in_a_function_is_named(edgewise):
    model = with_functions([call("A")], function("A", [call("Missing")]))
    assert "local.Missing" in edgewise.fails("compile", edgewise.save(model), "-o", "plan.ewp", status=3)


def branching_model():
    def branch(op):
        return helper.make_graph([helper.make_node(op, ["x"], ["t"])], op, [], [port("t", [4])])

    nodes = [
        helper.make_node("Equal", ["rate", "default"], ["is_default"]),
        helper.make_node("If", ["is_default"], ["y"], then_branch=branch("Neg"), else_branch=branch("Abs")),
    ]
    inputs = [port("x", [4]), port("rate", [], np.int64)]
    return make_model(nodes, inputs, [port("y", [4])], {"default": np.int64(16000)})


@pytest.mark.parametrize(("rate", "expected"), [(16000, -X), (8000, np.abs(X))])
def test_const_picks_a_branch(edgewise, rate, expected):
    edgewise("compile", edgewise.save(branching_model()), "--const", f"rate={rate}", "-o", "plan.ewp")
    assert_close(edgewise.run("plan.ewp", [X])[0], expected)


def test_a_dynamic_condition_asks_for_const(edgewise):
    model = edgewise.save(branching_model())
    assert "--const rate=" in edgewise.fails("compile", model, "-o", "plan.ewp", status=3)


def test_a_missing_file_is_not_blamed_on_a_model_that_could_run(edgewise):
    model = edgewise.save(branching_model())
    assert "absent.npy" in edgewise.fails("run", model, "--input", "absent.npy", "-o", "out")


def test_outputs_cuts_before_an_unsupported_operator(edgewise):
    nodes = [helper.make_node("Neg", ["x"], ["a"]), helper.make_node("Relu", ["a"], ["b"]), call("Odd", "b")]
    model = edgewise.save(with_functions(nodes))
    assert "local.Odd" in edgewise.fails("run", model, "--input", "absent.npy", "-o", "out", status=3)
    b, a = edgewise.run(model, [X], "--outputs", "b,a")
    assert_close(a, -X)
    assert_close(b, np.maximum(-X, 0))
    assert "'c'" in edgewise.fails("compile", model, "--outputs", "c", "-o", "plan.ewp")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("poled", "nearest are: pooled;"),
        ("SCORES", "nearest are: scores;"),
        ("pool", "nearest are: pooled;"),
        ("mix", "a node's name, and its output is: mixed"),
        ("nope", "'nope'; `edgewise inspect"),
    ],
)
def test_a_cut_at_an_unknown_name_gets_a_remedy(edgewise, classifier, name, words):
    assert words in edgewise.fails("compile", classifier, "--outputs", name, "-o", "plan.ewp")
