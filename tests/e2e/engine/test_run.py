"""`run`, `compile`, and the .npy files that go in and out."""

import io

import numpy as np
import pytest
from harness import assert_close, make_model, port, reference
from onnx import helper

DTYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A * A + 1


def identity(shape, dtype=np.float32):
    node = helper.make_node("Identity", ["x"], ["y"])
    return make_model([node], [port("x", shape, dtype)], [port("y", shape, dtype)])


def difference():
    nodes = [helper.make_node("Sub", ["a", "b=c"], ["d"]), helper.make_node("Relu", ["d"], ["r"])]
    return make_model(nodes, [port("a", ["N", 3]), port("b=c", ["N", 3])], [port("r", None), port("d", None)])


def npy_bytes(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize("dtype", DTYPES.split())
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 3, 4)])
def test_every_type_and_shape_passes_through(edgewise, dtype, shape):
    x = np.array(np.random.default_rng(0).integers(0, 3, shape)).astype(dtype)
    np.testing.assert_array_equal(edgewise.run(identity(shape, dtype), [x])[0], x, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_every_form_of_npy_is_read(edgewise, version, order, dtype):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    (edgewise.folder / "x.npy").write_bytes(npy_bytes(x.astype(dtype, order=order), version=version))
    edgewise("run", edgewise.save(identity(x.shape)), "--input", "x.npy", "--output-dir", "out")
    np.testing.assert_array_equal(np.load(edgewise.folder / "out/output_0.npy"), x, strict=True)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "empty"),
        (b"1,2,3\n", "not a .npy file"),
        (b"PK\3\4", ".npz"),
        (npy_bytes(A)[:9], "truncated"),
        (npy_bytes(A)[:60], "truncated"),
        (npy_bytes(A)[:-1], "truncated"),
        (npy_bytes(A) * 2, "follow the array"),
        (npy_bytes(A).replace(b"shape", b"shope"), "damaged"),
        (npy_bytes(A).replace(b"(2, 3)", b"(-2,3)"), "negative"),
        (npy_bytes(A).replace(b"(2, 3), }" + b" " * 20, b"(99999999999, 99999999999), }"), "limit"),
        (npy_bytes(A.astype(np.complex64)), "<c8"),
        (npy_bytes(A.astype(object)), "|O"),
        (npy_bytes(np.zeros(2, [("a", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npy_is_refused(edgewise, contents, words):
    (edgewise.folder / "x.npy").write_bytes(contents)
    line = edgewise.fails("run", edgewise.save(identity([2, 3])), "--input", "x.npy", "--output-dir", "out")
    assert line.startswith("error: x.npy: ") and words in line


@pytest.mark.parametrize("inputs", [[A, B], {"b=c": B, "a": A}])
@pytest.mark.parametrize("flags", [(), ("--no-rewrites",), ("--isa", "scalar", "--threads", 2)])
def test_inputs_and_outputs_keep_the_models_order(edgewise, inputs, flags):
    outputs = edgewise.run(difference(), inputs, *flags)
    for actual, expected in zip(outputs, reference(difference(), inputs), strict=True):
        assert_close(actual, expected)


def test_unnamed_inputs_fill_the_gaps(edgewise):
    np.save(edgewise.folder / "a.npy", A)
    np.save(edgewise.folder / "b=2.npy", B)
    document = edgewise.json("run", edgewise.save(difference()), "--input", "b=2.npy", "a=a.npy", "-o", "out")
    assert document["outputs"][1] == {
        "name": "d",
        "dtype": "float32",
        "shape": [2, 3],
        "file": "out/output_1.npy",
    }
    assert_close(np.load(edgewise.folder / "out/output_1.npy"), A - B)


@pytest.mark.parametrize(
    ("value", "pinned"), [("2", 2), ("-0.5", -0.5), ("1,2,3.5", [1, 2, 3.5]), ("b.npy", B[:1])]
)
def test_const_pins_an_input(edgewise, value, pinned):
    np.save(edgewise.folder / "b.npy", B[:1])
    (d,) = edgewise.run(difference(), [A[:1]], "--const", f"b=c={value}", "--outputs", "d")
    assert_close(d, A[:1] - np.float32(pinned))


def test_an_input_may_decide_a_shape(edgewise):
    node = helper.make_node("Reshape", ["x", "shape"], ["y"])
    model = make_model([node], [port("x", [2, 3]), port("shape", [2], np.int64)], [port("y", None)])
    assert_close(edgewise.run(model, [A, np.array([3, 2])])[0], A.reshape(3, 2))


def test_a_model_may_have_no_inputs(edgewise):
    model = make_model([helper.make_node("Add", ["a", "a"], ["y"])], [], [port("y", [2, 3])], {"a": A})
    assert_close(edgewise.run(model, [])[0], 2 * A)


@pytest.mark.parametrize("model", ["model.onnx", "model.ewp"])
@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ("", "is missing"),
        ("--input a.npy a.npy", "no input is left"),
        ("--input x=a.npy x=a.npy", "twice"),
        ("--input z=a.npy", "no input 'z'"),
        ("--input wide.npy", "float64"),
        ("--input turned.npy", "3x2"),
    ],
)
def test_wrong_inputs_are_refused(edgewise, model, inputs, words):
    edgewise("compile", edgewise.save(identity([2, 3])), "-o", "model.ewp")
    for name, array in {"a": A, "wide": A.astype(np.float64), "turned": A.T}.items():
        np.save(edgewise.folder / name, array)
    assert words in edgewise.fails("run", model, *inputs.split(), "--output-dir", "out")
    assert not (edgewise.folder / "out").exists()


def test_a_plan_is_known_by_content_and_stands_alone(edgewise, classifier):
    x = np.random.default_rng(0).random((2, 3, 8, 8), np.float32)
    (expected,) = reference(classifier, [x])
    document = edgewise.json("compile", classifier, "--shape", "image=2x3x8x8", "-o", "plan.onnx")
    assert document["inputs"] == [{"name": "image", "dtype": "float32", "shape": [2, 3, 8, 8]}]
    assert document["size_bytes"] == (edgewise.folder / "plan.onnx").stat().st_size
    classifier.unlink()
    assert_close(edgewise.run("plan.onnx", [x])[0], expected)
    assert "cannot change a plan" in edgewise.fails("bench", "plan.onnx", "--shape", "1x3x8x8")
    assert "is a compiled plan" in edgewise.fails("quantize", "plan.onnx", "--recipe", "fp16", "-o", "x.onnx")


@pytest.mark.parametrize(("op", "status", "words"), [("Reshape", 2, "gone.npy"), ("Twiddle", 3, "Twiddle")])
def test_a_missing_file_is_reported_unless_no_input_would_help(edgewise, op, status, words):
    inputs = [port("x", [4]), port("size", [2], np.int64)]
    model = make_model([helper.make_node(op, ["x", "size"], ["y"])], inputs, [port("y", None)])
    assert words in edgewise.fails(
        "run", edgewise.save(model), "--input", "gone.npy", "-o", "out", status=status
    )


@pytest.mark.parametrize("elements", [16_000, 16_384, 3_000_001])
def test_outputs_arrive_whole_in_frames_of_any_size(edgewise, elements):
    """A frame of over 64 KiB is sent apart from its header."""
    values = np.random.default_rng(0).standard_normal((1, elements), np.float32)
    nodes = [helper.make_node("Neg", ["x"], ["negated"]), helper.make_node("Abs", ["x"], ["size"])]
    for count in (1, 2):
        outputs = [port(name, values.shape) for name in ("negated", "size")[:count]]
        found = edgewise.run(make_model(nodes[:count], [port("x", values.shape)], outputs), [values])
        np.testing.assert_array_equal(found, [-values, abs(values)][:count])
