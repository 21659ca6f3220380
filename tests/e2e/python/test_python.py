"""The Python package, as scripts/test installs it."""

import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from device_work import convolution
from harness import assert_close, identity_model, make_model, port, reference, wait_for
from onnx import helper
from PIL import Image
from vendors import residual_classifier

pytestmark = pytest.mark.slow  # the package bundles the release build

IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)


@pytest.fixture
def ew(tmp_path, monkeypatch):
    import edgewise

    monkeypatch.chdir(tmp_path)
    return edgewise


@pytest.fixture
def samples(colours):
    lines = map(str.split, (colours / "labels.txt").read_text().splitlines())
    return [(colours / name, int(label)) for name, label in lines]


def pixels(path):
    return np.array(Image.open(path))


def tensor(path):
    return np.float32(pixels(path).transpose(2, 0, 1) / 255)


def test_each_function_is_its_command(ew, edgewise, classifier, colours):
    assert ew.__version__ in edgewise("--version").stdout
    assert ew.inspect(classifier) == edgewise.json("inspect", classifier)
    assert ew.compile(classifier, "-a.ewp", shape={"image": (2, 3, 8, 8)})["inputs"][0]["shape"] == [
        2,
        3,
        8,
        8,
    ]
    assert ew.quantize(classifier, "int8", "q.onnx", calib=colours, preprocess="unit")["recipe"] == "int8"
    scored = ew.evaluate("q.onnx", colours, preprocess="unit", mean=[0, 0, 0.1], bgr=False)
    assert scored.passed and scored["metrics"]["top1"] == 0.8
    assert not ew.evaluate("q.onnx", colours, preprocess="unit", expect=99).passed
    assert [row["runs"] for row in ew.bench("-a.ewp", "q.onnx", runs=2)["results"]] == [2, 2]
    swept = ew.sweep(classifier, colours, preprocess="unit", recipes=["fp16", "int8"], runs=1, output_dir="o")
    assert [row["recipe"] for row in swept["results"]] == ["fp32", "fp16", "int8"]
    assert swept == json.loads(Path("o/results.json").read_text())


def test_each_status_has_its_exception(ew, edgewise, classifier):
    with pytest.raises(ew.InvalidError, match=r"gone\.onnx: no such file"):
        ew.compile("gone.onnx", "a.ewp")
    with pytest.raises(ValueError, match="--fast"):
        ew.bench(classifier, fast=True)
    with pytest.raises(ew.InvalidError, match="and not a int"):
        ew.inspect(3)
    odd = make_model(
        [helper.make_node("NonZero", ["x"], ["y"])], [port("x", [3])], [port("y", [1, None], "int64")]
    )
    with pytest.raises(ew.UnsupportedError, match="NonZero"):
        ew.bench(edgewise.save(odd, "odd.onnx"))
    with pytest.raises(ew.DeviceError, match=r"gone\.so"):
        ew.bench(classifier, backend="opencl", opencl_library="/gone.so")
    with pytest.raises(ew.InvalidError) as raised:
        ew.inspect(classifier, "gone.onnx")
    assert raised.value.results["models"][0] == ew.inspect(classifier)["models"][0]


@pytest.mark.parametrize(
    "form",
    [
        lambda path, label: (path, label),
        lambda path, label: [path.read_bytes(), np.int64(label)],
        lambda path, label: (Image.open(path).convert("RGBA"), label),
        lambda path, label: (pixels(path), np.array([label])),
        lambda path, label: {"id": 7, "photo": Image.open(path), "label": "abc"[label]},
        lambda path, label: {"id": 7, "file": str(path), "label": label},
        lambda path, label: {"file": "gone.png", "image": pixels(path).transpose(2, 0, 1), "label": label},
    ],
    ids=["path", "bytes", "pillow", "pixels", "row", "row of a path", "row of planes"],
)
def test_images_from_a_generator_score_as_their_folder(ew, classifier, colours, samples, form, cache):
    scored = ew.evaluate(classifier, (form(*sample) for sample in samples), preprocess="unit")
    assert scored["scores_hash"] == ew.evaluate(classifier, colours, preprocess="unit")["scores_hash"]
    assert scored["metrics"]["top1"] == 0.8 and not list((cache / "python").iterdir())


def test_a_chosen_label_and_a_bad_sample_are_named_by_key_and_index(ew, classifier, samples):
    rows = [{"image": path.read_bytes(), "fine": label, "label": 0} for path, label in samples]
    assert ew.evaluate(classifier, rows, preprocess="unit", label_column="fine")["metrics"]["top1"] == 0.8
    rows[12]["image"] = b"junk"
    assert "data: sample 12" in json.dumps(
        ew.evaluate(classifier, rows, preprocess="unit")["skipped_samples"]
    )
    with pytest.raises(ew.InvalidError, match="data: sample 0"):
        ew.evaluate(classifier, rows[12:13], preprocess="unit")


def test_tensors_and_batches_of_them(ew, classifier, samples):
    inputs, labels = (
        np.array([tensor(path) for path, _ in samples]),
        np.array([label for _, label in samples]),
    )
    batches = [(inputs[i : i + 7], labels[i : i + 7]) for i in range(0, 30, 7)]
    named = ew.Batches({"image": x, "labels": y} for x, y in batches)
    rows = [{"image": tensor(path), "source": "gone.png", "label": label} for path, label in samples]
    for data in (zip(inputs, labels, strict=True), ew.Batches(batches), named, rows):
        assert ew.evaluate(classifier, data)["metrics"]["top1"] == 0.8
    with pytest.raises(ew.InvalidError, match=r"sample 0: .*edgewise\.Batches"):
        ew.evaluate(classifier, batches)
    once = zip(inputs, labels, strict=True)
    assert (
        ew.sweep(classifier, once, calib=once, recipes="int8", runs=1)["results"][1]["metrics"]["top1"] == 0.8
    )
    with pytest.raises(ew.InvalidError, match="only once"):
        ew.evaluate(classifier, once)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (3, "a path or an iterable"),
        ([(IMAGE, 0, 1)], "3 parts"),
        ([(IMAGE, 0), (IMAGE, 0.5)], "sample 1: the label, 0.5"),
        ([(IMAGE, 0), IMAGE], "sample 1: .* another kind"),
        ([(object(), 0)], "not an array"),
        ([(IMAGE, {"boxes": [], "labels": []})], "boxes need an image"),
    ],
)
def test_wrong_samples(ew, classifier, data, words):
    with pytest.raises(ew.InvalidError, match=words):
        ew.evaluate(classifier, data)


def annotated_image(kind, scale):
    """An image of one colour, and the box that `decode` finds in it."""
    image = np.zeros((8 * scale, 8 * scale, 3), np.uint8)
    image[..., kind] = 255
    return image, {"boxes": scale * np.array([[kind, 1, 6, 7]]), "labels": [kind]}


def decode(outputs):
    (scores,) = outputs
    assert scores.shape == (3,)
    return [[kind, 1, 6, 7] for kind in range(3)], 0.9 * scores, range(3)


def test_a_detector_brings_its_own_decoding(ew, classifier):
    dataset = [annotated_image(kind, scale) for kind in (2, 1) for scale in (3, 20)]
    options = {"preprocess": "unit", "decoder": decode}
    assert ew.evaluate(classifier, dataset, **options)["metrics"]["ap"] == 1
    assert (
        ew.sweep(classifier, dataset, recipes="fp16", runs=1, **options)["results"][1]["metrics"]["ap"] == 1
    )
    options["decoder"] = lambda outputs: ([], [], [])  # a new decoder must not get cached scores
    assert (
        ew.sweep(classifier, dataset, recipes="fp16", runs=1, **options)["results"][1]["metrics"]["ap"] == 0
    )
    with pytest.raises(ZeroDivisionError):
        ew.evaluate(classifier, dataset, preprocess="unit", decoder=lambda outputs: 1 / 0)
    with pytest.raises(ew.InvalidError, match="but their shapes are"):
        ew.evaluate(classifier, dataset, preprocess="unit", decoder=lambda outputs: ([[1, 2]], [1], [0]))


def test_a_session_takes_a_model_a_plan_or_bytes(ew, edgewise):
    net = edgewise.save(residual_classifier())
    ew.compile(net, "net.ewp")
    (expected,) = reference(net, [IMAGE])
    plan = Path("net.ewp").rename("net.bin").read_bytes()
    for source in (net, "net.bin", bytearray(plan), plan):
        session = ew.Session(source, threads=2)
        assert session.inputs == [("image", "float32", (1, 3, 8, 8))] and "2 threads" in repr(session)
        assert_close(session.run(IMAGE)[0], expected)
        assert_close(session.run({"image": np.asfortranarray(IMAGE)})[0], expected)
    for inputs, words in [
        ([IMAGE[0]], "not float32 .3, 8"),
        ([np.float64(IMAGE)], "not float64"),
        ([], "0 were"),
    ]:
        with pytest.raises(ew.InvalidError, match=words):
            session.run(*inputs)
    with pytest.raises(ew.InvalidError, match="cut short"):
        ew.Session(source[:-9])
    with pytest.raises(ew.InvalidError, match="choose cpu or opencl"):
        ew.Session(source, backend="npu")


def test_a_session_carries_scalars_and_each_type(ew, edgewise):
    arrays = [np.array(3, np.int64), np.array([True, False]), np.float16([[0.5]]), np.uint8([200])]
    ports = [[port(f"{side}{i}", a.shape, a.dtype) for i, a in enumerate(arrays)] for side in "xy"]
    model = make_model([helper.make_node("Identity", [f"x{i}"], [f"y{i}"]) for i in range(4)], *ports)
    for output, array in zip(ew.Session(edgewise.save(model)).run(*arrays), arrays, strict=True):
        np.testing.assert_array_equal(output, array, strict=True)


def test_threads_share_or_clone_a_session(ew, edgewise):
    session = ew.Session(edgewise.save(identity_model(x=[50_000])))

    def echoes(value):
        mine = session.clone() if value % 2 else session
        return all((mine.run(np.full(50_000, value, np.float32))[0] == value).all() for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(echoes, range(4)))


def test_a_session_releases_the_gil(ew, edgewise):
    session = ew.Session(edgewise.save(convolution(64, 128)))
    x, runs, seen = np.ones(session.inputs[0].shape, np.float32), [], threading.Event()

    def work():
        while len(runs) < 500 and not seen.is_set():
            runs.append(session.run(x)[0].shape)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that a thread loses the GIL only by giving it up
    try:
        (worker := threading.Thread(target=work)).start()
        seen.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(runs) < 500


def descendants(process):
    children = [
        int(c) for file in Path(f"/proc/{process}/task").glob("*/children") for c in file.read_text().split()
    ]
    return children + [further for child in children for further in descendants(child)]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_ctrl_c_ends_the_program_and_its_runner(edgewise, classifier):
    script = "import edgewise, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "edgewise.bench('model.onnx', duration=600)"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=edgewise.folder, stderr=subprocess.PIPE
    ) as python:
        started = wait_for(lambda: len(found := descendants(python.pid)) >= 3 and found)
        time.sleep(0.1)
        python.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in python.communicate(timeout=60)[1]
    wait_for(lambda: not any(map(is_running, started)))


@pytest.mark.parametrize(
    "order", ["edgewise._native, onnx, onnxruntime", "onnxruntime, onnx, edgewise._native"]
)
def test_it_imports_beside_onnx_and_onnxruntime(edgewise, classifier, order):
    script = f"""import {order}, numpy
x = numpy.ones((1, 3, 8, 8), 'f')
theirs = onnxruntime.InferenceSession(onnx.load('model.onnx').SerializeToString()).run(None, {{'image': x}})
assert (edgewise.Session('model.onnx').run(x)[0] == theirs[0]).all()"""
    subprocess.run([sys.executable, "-c", script], cwd=edgewise.folder, check=True)


def test_the_wheels_command_uses_its_own_libraries(ew, edgewise, classifier):
    edgewise.program = Path(sys.executable).with_name("edgewise")
    edgewise("inspect", classifier, "--target", "kl720", "-o", "sheet.xlsx")
    assert "gone.onnx" in edgewise.fails("bench", "gone.onnx")
    loaded = edgewise("inspect", classifier, "-o", "sheet.xlsx", env={"LD_DEBUG": "libs"}).stderr
    folder = Path(ew.__file__).parent / "programs/libraries"
    for library in ("jpeg", "protobuf", "xlsxwriter"):
        assert f"calling init: {folder}/lib{library}" in loaded
        assert library in next(folder.glob(f"lib{library}*.copyright")).read_text()
