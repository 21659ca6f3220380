"""What a sweep recommends, and on what evidence. The unit tests of `measure` have the timing."""

import json
import tarfile
import wave
from collections import Counter

import numpy as np
import onnx
import pytest
from device_work import DEMO, FASHION
from harness import REPOSITORY, colour_classifier, identity_model, make_model, port, write_colours
from onnx import helper

node = helper.make_node
REPORTED = REPOSITORY / "tests/reported"
QUICK = ("--threads", 1, "--runs", 12)
COLOURS = ("--data", "colours", "--preprocess", "unit", *QUICK)


def rows(document):
    return {row["recipe"]: row for row in document["results"]}


def dense(inputs=64, outputs=1024):
    """Its weights take 262 kB, so a size limit can take timing out of a test."""
    weights = {"w": np.random.default_rng(0).standard_normal((inputs, outputs), np.float32)}
    return make_model(
        [node("MatMul", ["x", "w"], ["y"])], [port("x", [1, inputs])], [port("y", [1, outputs])], weights
    )


def save_noise(edgewise, count, *shape, name="samples.npy"):
    np.save(edgewise.folder / name, np.random.default_rng(1).standard_normal((count, *shape), np.float32))
    return name


def padded_classifier():
    """colour_classifier, with two wide layers that change nothing."""
    model, identity = colour_classifier(), np.eye(256, dtype=np.float32)
    weights = {"up": identity[:3], "across": identity * np.float32(1.001), "down": identity[:, :3]}
    model.graph.node[-1].output[0] = value = "means"
    for name, matrix in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, name))
        model.graph.node.append(node("MatMul", [value, name], [f"{name}.product"]))
        model.graph.node.append(
            node("Relu", [f"{name}.product"], [value := "scores" if name == "down" else f"{name}.out"])
        )
    return model


@pytest.mark.parametrize("kind", ["unrelated labels", "one answer", "a few samples"])
def test_a_baseline_at_chance_is_not_recommended(edgewise, colours, kind):
    lines = [f"{index:03}.png {(index + 1) % 3}" for index in range(30)]
    if kind == "one answer":  # which is right for 28 of 30
        lines = [f"{index:03}.png {int(index < 2)}" for index in range(30)]
    (colours / "labels.txt").write_text("\n".join(lines[: 6 if kind == "a few samples" else 30]))
    model = edgewise.save(colour_classifier(mixing=np.diag([1, 0, 0]) if kind == "one answer" else None))
    document = edgewise.json("sweep", model, *COLOURS, "--recipes", "fp16", "--no-diagnosis", status=1)
    assert document["at_chance"] and document["recommended"] is None
    assert "no better than chance" in edgewise("report").stdout
    assert "recommends no variant" in edgewise.fails("package", "out", "-o", "app.tgz")


def with_softmax(model):
    model.graph.node[-1].output[0] = "logits"
    model.graph.node.extend([node("Softmax", ["logits"], ["soft"]), node("Identity", ["soft"], ["scores"])])


@pytest.mark.parametrize(
    ("change", "flags", "task"),
    [
        (None, (), "none"),
        (None, ("--task", "classification"), "classification"),
        (None, ("--classes", "names.txt"), "classification"),
        ("three classes beside the data", (), "classification"),
        ("four classes beside the data", (), "none"),
        (with_softmax, (), "classification"),
        (with_softmax, ("--task", "none"), "none"),
        (lambda model: helper.set_model_props(model, {"task": "classify"}), (), "classification"),
        (
            lambda model: helper.set_model_props(model, {"names": "{0: 'r', 1: 'g', 2: 'b'}"}),
            (),
            "classification",
        ),
    ],
)
def test_agreement_is_for_models_that_are_known_to_classify(edgewise, colours, change, flags, task):
    (colours / "labels.txt").unlink()
    (edgewise.folder / "names.txt").write_text("r\ng\nb\n")
    model = colour_classifier()
    if callable(change):
        change(model)
    elif change:
        (colours / "classes.txt").write_text("r\ng\nb\n" + "grey\n" * change.startswith("four"))
    document = edgewise.json("sweep", edgewise.save(model), *COLOURS, "--recipes", "fp16", *flags)
    assert (document["task"], document["figure"]) == (task, None if task == "none" else "agreement")
    assert rows(document)["fp16"]["validation"]["samples"] == 30


def test_a_ruined_regression_does_not_win_even_as_a_classifier(edgewise):
    case = REPORTED / "sweep_regression_scored_by_argmax"
    command = ("sweep", case / "model.onnx", "--data", case / "calib.npy", "--recipes", "int8-max", *QUICK)
    for flags in ((), ("--task", "classification", "--max-drop", 50)):
        document = edgewise.json(*command, *flags, "--max-size", "50kB", status=1)
        assert (
            rows(document)["int8-max"]["budgets_missed"] == ["validation"] and document["recommended"] is None
        )
    assert rows(document)["int8-max"]["metrics"] == {"agreement": 1}


def test_a_model_without_a_metric_is_judged_on_every_sample(edgewise):
    """One sample in 300 lies far outside what calibration saw."""
    samples = np.load(edgewise.folder / save_noise(edgewise, 300, 64, name="calib.npy"))
    flags = (
        edgewise.save(dense()),
        "--calib",
        "calib.npy",
        "--recipes",
        "int8",
        *QUICK,
        "--max-size",
        "120kB",
    )
    document = edgewise.json("sweep", *flags, "--data", "calib.npy")
    assert document["recommended"]["recipe"] == "int8" and document["recommended"]["confirmed"]
    assert "on 300 samples of calib.npy" in " ".join(document["remarks"])
    samples[177] *= 30
    np.save(edgewise.folder / "spiked.npy", samples)
    assert edgewise.json("sweep", *flags, "--data", "spiked.npy", status=1)["recommended"] is None


@pytest.mark.parametrize(("flags", "doubt"), [((), "random inputs"), (("--data", "samples.npy"), "too few")])
def test_noise_or_a_few_samples_confirm_nothing(edgewise, flags, doubt):
    save_noise(edgewise, 3, 64)
    command = ("sweep", edgewise.save(dense()), *flags, "--recipes", "fp16", *QUICK, "--max-size", "200kB")
    choice = edgewise.json(*command)["recommended"]
    assert (choice["recipe"], choice["confirmed"], choice["samples_needed"]) == ("fp16", False, 32)
    assert doubt in (text := edgewise("report").stdout) and "Ship" not in text


def test_ship_is_said_only_of_a_confirmed_winner(edgewise, colours):
    command = ("sweep", edgewise.save(padded_classifier()), "--preprocess", "unit", *QUICK)
    command += ("--recipes", "int8", "--max-size", "150kB")
    choice = edgewise.json(*command, "--data", colours)["recommended"]
    assert (choice["recipe"], choice["confirmed"], choice["samples_needed"]) == ("int8", False, 390)
    for form in ("text", "markdown", "html"):
        text = edgewise("report", "--format", form).stdout
        assert "Ship" not in text and "Likely winner" in text and "About 390 samples" in text
    assert "unconfirmed" in edgewise("package", "out", "-o", "app.tgz").stdout
    with tarfile.open(edgewise.folder / "app.tgz") as archive:
        (model,) = json.load(archive.extractfile("app/manifest.json"))["models"]
    assert (model["confirmed"], model["samples_needed"]) == (False, 390)

    choice = edgewise.json(*command, "--data", write_colours(edgewise.folder / "more", 390))["recommended"]
    assert (choice["confirmed"], choice["samples_needed"]) == (True, None)
    assert edgewise("report").stdout.splitlines()[-1] == "Ship out/model.int8.ewp"
    assert edgewise.json("package", "out", "-o", "app.tgz")["models"][0]["confirmed"]


def test_a_rejected_row_says_over(edgewise, classifier, colours):
    flags = ("--mean=-1500", "--recipes", "int8-max", "--max-drop", 40)
    row = rows(edgewise.json("sweep", classifier, *COLOURS, *flags))["int8-max"]
    assert row["change"]["top1"]["value"] < -0.4 < row["change"]["top1"]["high"] and not row["unconfirmed"]
    assert any(
        line.startswith("int8-max ") and line.endswith(" over")
        for line in edgewise("report").stdout.splitlines()
    )


@pytest.mark.parametrize(("drop", "missed"), [(1, ["validation"]), (20, [])])
def test_a_variant_that_fails_validation_needs_a_confirmed_score(edgewise, colours, drop, missed):
    """An offset leaves int8 a few steps for the pixels, which is enough to rank the colours."""
    model = edgewise.save(colour_classifier())
    flags = ("--mean=-150", "--recipes", "int8-max", "--max-drop", drop)
    row = rows(edgewise.json("sweep", model, *COLOURS, *flags))["int8-max"]
    assert not row["validation"]["passed"] and row["change"]["top1"]["value"] == 0
    assert row["budgets_missed"] == missed


def test_a_score_excuses_only_the_output_that_it_reads(edgewise, colours):
    """The second output is the sum of the colours' means, which varies by less than an 8-bit step."""
    model = colour_classifier()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([[1], [1], [1]]), "sum"))
    model.graph.node.append(node("MatMul", ["scores", "sum"], ["rating"]))
    model.graph.output.append(port("rating", ["N", 1]))
    flags = ("--mean=-150", "--recipes", "int8-max", "--max-drop", 20)
    row = rows(edgewise.json("sweep", edgewise.save(model), *COLOURS, *flags))["int8-max"]
    assert row["change"]["top1"]["low"] > -0.2 and row["budgets_missed"] == ["validation"]


@pytest.mark.parametrize(("outputs", "squashed"), [(3, False), (12, False), (136, True)])
def test_one_ruined_target_among_many_fails(edgewise, outputs, squashed):
    weights = np.random.default_rng(0).standard_normal((64, outputs), np.float32) / 30
    weights[:, 1] *= 1 if squashed else 0.01
    nodes = [node("MatMul", ["x", "w"], ["z"]), node("Sigmoid" if squashed else "Identity", ["z"], ["y"])]
    for name in ("model.onnx", "ruined.onnx"):
        edgewise.save(
            make_model(nodes, [port("x", [1, 64])], [port("y", [1, outputs])], {"w": weights}), name
        )
        weights[:, 1] = 0
    flags = ("--against", "model.onnx", "--data", save_noise(edgewise, 100, 64))
    assert "channel 1 of" in edgewise("validate", "ruined.onnx", *flags, status=1).stdout


def test_copies_of_one_sample_confirm_nothing(edgewise):
    np.save(
        edgewise.folder / "same.npy", np.load(edgewise.folder / save_noise(edgewise, 1, 64)).repeat(64, 0)
    )
    flags = ("--data", "same.npy", "--recipes", "int8", "--max-size", "120kB", *QUICK)
    assert not edgewise.json("sweep", edgewise.save(dense()), *flags)["recommended"]["confirmed"]


def test_one_run_ranks_nothing(edgewise, classifier, colours):
    text = edgewise("sweep", classifier, "--data", colours, "--preprocess", "unit", "--runs", 1).stdout
    assert "Fastest" not in text and "too few or too noisy" in " ".join(text.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "preset"), [("mobilenet_v2_qdq", "imagenet"), ("squeezenet1_1_qoperator", "caffe")]
)
def test_a_quantized_classifier_is_valid(edgewise, shared_data, name, preset):
    model = shared_data / f"models/{name}.onnx"
    edgewise("validate", model)
    flags = (
        "--data",
        shared_data / "imagenet",
        "--limit",
        100,
        "--preprocess",
        preset,
        "--no-labels",
        *QUICK,
    )
    assert edgewise.json("sweep", model, *flags)["recommended"]["recipe"] == "original"


def test_the_size_is_that_of_the_file_that_ships(edgewise, classifier, colours):
    command = ("sweep", classifier, *COLOURS, "--recipes", "fp32")
    (row,) = edgewise.json(*command)["results"]
    shipped = (edgewise.folder / row["artifact"]).stat().st_size
    assert row["artifact_bytes"] == shipped != row["size_bytes"]
    edgewise(*command, "--max-size", shipped)
    edgewise(*command, "--max-size", shipped - 1, status=1)
    assert f" {shipped / 1000:.1f} kB " in edgewise("report").stdout


@pytest.mark.parametrize("calib", [(), ("--calib", "copy")])
def test_auto_never_calibrates_on_the_half_that_confirms_it(edgewise, classifier, colours, calib):
    write_colours(edgewise.folder / "copy")
    document = edgewise.json("sweep", classifier, *COLOURS, *calib, "--recipes", "auto")
    assert (document["calibration"]["samples"], document["calibration"]["overlap"]) == (15, 15)
    search = rows(document)["auto"]["search"]
    assert (search["searched"], search["held_out"], search["calibrated"]) == (15, 15, 15)
    flags = ("--recipe", "auto", "--data", colours, *calib, "--preprocess", "unit", "-o", "auto.onnx")
    assert edgewise.json("quantize", classifier, *flags)["search"]["calibrated"] == 15


def test_the_seed_draws_the_validation_samples_as_it_does_for_validate(edgewise):
    found = []
    for seed in (0, 1):
        data = ("--data", FASHION, "--preprocess", "unit", "--seed", seed)
        unlabelled = ("--no-labels", "--task", "classification")  # `validate` does not stratify by label
        row = rows(edgewise.json("sweep", DEMO, *data, *unlabelled, "--recipes=fp16", "--only=validate"))[
            "fp16"
        ]
        alone = edgewise.json("validate", row["model"], "--against", DEMO, *data)
        found.append(row["validation"]["outputs"][0]["sqnr_db"])
        assert found[-1] == pytest.approx(alone["outputs"][0]["sqnr_db"], abs=1e-3)
    assert abs(found[0] - found[1]) > 1e-2


def test_scores_that_boxes_hide_fail_validation(edgewise):
    case = REPORTED / "validate_boxes_hide_dead_scores"
    flags = ("--against", case / "model.onnx", "--data", case / "samples.npy")
    (output,) = edgewise.json("validate", case / "foreign_int8.onnx", *flags, status=1)["outputs"]
    assert output["sqnr_db"] > 50 and output["channels"]["count"] == 7 and output["channels"]["worst"] >= 4
    edgewise(
        "quantize",
        case / "model.onnx",
        "--recipe",
        "int8",
        "--calib",
        case / "samples.npy",
        "-o",
        "ours.onnx",
    )
    edgewise("validate", "ours.onnx", *flags)


@pytest.mark.parametrize(
    "shape", [(1, 5, 300), (1, 300, 5), (1, 84, 300), (1, 300, 85), (1, 85, 6, 6), (1, 6, 6, 85)]
)
@pytest.mark.parametrize("is_dead", [False, True])
def test_dead_scores_are_found_in_any_layout(edgewise, shape, is_dead):
    random = np.random.default_rng(0)
    axis = next(axis for axis, size in enumerate(shape) if size in (5, 84, 85))
    is_box = np.moveaxis((np.arange(shape[axis]) < 4).reshape(-1, *[1] * (len(shape) - 1)), 0, axis)
    expected = np.float32(np.where(is_box, random.uniform(0, 640, shape), random.random(shape) ** 40))
    np.save(edgewise.folder / "expected.npy", expected)
    np.save(
        edgewise.folder / "actual.npy",
        np.where(is_box, expected, 0) if is_dead else np.round(expected * 255) / 255,
    )
    flags = ("--input", "actual.npy", "--against", "expected.npy")
    (output,) = edgewise.json(
        "validate", edgewise.save(identity_model(x=shape)), *flags, status=int(is_dead)
    )["outputs"]
    assert output["channels"]["count"] == shape[axis]


@pytest.mark.parametrize("recipe", ["fp16", "int8", "int4-rtn"])
def test_quantize_gives_the_verdict_of_validate(edgewise, recipe):
    case = REPORTED / "sweep_regression_scored_by_argmax"
    for model, data in (
        (case / "model.onnx", case / "calib.npy"),
        (edgewise.save(dense()), save_noise(edgewise, 50, 64)),
    ):
        made = edgewise.json("quantize", model, "--recipe", recipe, "--calib", data, "-o", "variant.onnx")
        passed = made["validation"]["passed"]
        checked = edgewise.json(
            "validate", "variant.onnx", "--against", model, "--data", data, status=int(not passed)
        )
        assert made["validation"]["outputs"] == checked["outputs"] and bool(made["warnings"]) != passed
    assert passed


def test_float16_that_overflows_fails_on_any_cpu(edgewise, colours):
    """The first layer's results pass 65,504, and the second scales them back."""
    nodes = [
        node("Conv", ["image", "up"], ["large"]),
        node("Relu", ["large"], ["active"]),
        node("Conv", ["active", "down"], ["mixed"]),
        node("GlobalAveragePool", ["mixed"], ["pooled"]),
        node("Flatten", ["pooled"], ["scores"]),
    ]
    eye = np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)
    ports = [port("image", [1, 3, 8, 8])], [port("scores", [1, 3])]
    model = edgewise.save(make_model(nodes, *ports, {"up": eye * 1000, "down": eye / 1000}))
    edgewise("quantize", model, "--recipe", "fp16", "-o", "fp16.onnx")
    edgewise("compile", "fp16.onnx", "-o", "fp16.ewp")
    for variant in ("fp16.onnx", "fp16.ewp"):
        flags = ("validate", variant, "--against", model, "--data", colours, "--preprocess")
        edgewise(*flags, "unit")
        (output,) = edgewise.json(*flags, "raw", status=1)["outputs"]
        assert "NaN or infinite" in output["misses"][0]

    # One bright image among 300, which calibration does not see.
    pixels = (
        np.random.default_rng(0).integers(0, 10, (300, 3, 8, 8))
        + 15 * np.eye(3)[np.arange(300) % 3, :, None, None]
    )
    np.save(edgewise.folder / "labels.npy", np.arange(300) % 3)
    np.save(edgewise.folder / "dark.npy", np.float32(pixels))
    pixels[123] *= 10
    np.save(edgewise.folder / "mixed.npy", np.float32(pixels))
    for data, missed in (("dark.npy", []), ("mixed.npy", ["validation"])):
        flags = ("--data", data, "--labels", "labels.npy", "--calib", "dark.npy", "--recipes", "fp16", *QUICK)
        assert (
            rows(edgewise.json("sweep", model, *flags, "--max-drop", 20))["fp16"]["budgets_missed"] == missed
        )


def test_bench_pairs_its_models(edgewise, classifier):
    document = edgewise.json(
        "bench", classifier, edgewise.save(dense(), "dense.onnx"), "--runs", 30, "--restarts", 1
    )
    first, second = document["results"]
    assert [(row["runs"], len(row["rounds"])) for row in (first, second)] == 2 * [(60, 24)]
    ratios = np.sort(
        [a["median_ms"] / b["median_ms"] for a, b in zip(first["rounds"], second["rounds"], strict=True)]
    )
    assert second["speedup"] == pytest.approx(
        {"value": np.sqrt(ratios[11] * ratios[12]), "low": ratios[6], "high": ratios[17]}
    )
    assert document["fastest"][0]["models"]


@pytest.mark.slow
def test_a_super_resolution_that_is_worse_than_bicubic_is_rejected(edgewise, shared_data):
    flags = (
        "--data",
        shared_data / "imagenet",
        "--limit",
        16,
        "--calib-samples",
        16,
        "--preprocess",
        "unit",
        "--runs",
        1,
    )
    found = rows(
        edgewise.json("sweep", shared_data / "models/superres_x3.onnx", *flags, "--recipes", "int8-max,int8")
    )
    assert [row["within_budget"] for row in found.values()] == [True, False, True]
    assert found["int8-max"]["validation"]["outputs"][0]["sqnr_db"] > 14


@pytest.mark.slow
def test_a_voice_detector_whose_decisions_flip_is_rejected(edgewise, shared_data):
    frames = []
    for file in sorted(shared_data.glob("speech_commands/*/*.wav"))[::24]:
        with wave.open(str(file)) as sound:
            samples = np.frombuffer(sound.readframes(16000), np.int16) / np.float32(32768)
        frames += [samples[start : start + 576] for start in range(0, len(samples) - 576, 512)]
    np.savez(
        edgewise.folder / "frames.npz", input=frames, state=np.zeros((len(frames), 2, 1, 128), np.float32)
    )
    flags = (
        "--data",
        "frames.npz",
        "--const",
        "sr=16000",
        "--shape",
        "input=1x576",
        "--shape",
        "state=2x1x128",
        *QUICK,
    )
    found = rows(edgewise.json("sweep", shared_data / "models/silero_vad_16k.onnx", *flags))
    assert [row["within_budget"] for row in found.values()] == [True, True, False, True]


@pytest.mark.slow
def test_every_image_whose_boxes_differ_is_counted(edgewise, shared_data):
    flags = ("--data", shared_data / "coco/val2017", "--decoder", "yolox")
    document = edgewise.json(
        "sweep", shared_data / "models/yolox_nano.onnx", *flags, "--recipes", "int8", "--runs", 1
    )
    shown = []
    for row in document["results"]:
        edgewise("eval", row["artifact"], *flags, "--save-detections", "boxes.json")
        boxes = json.loads((edgewise.folder / "boxes.json").read_text())
        shown.append(Counter((box["image_id"], box["category_id"]) for box in boxes if box["score"] >= 0.25))
    with_other_counts = {image for image, _ in (shown[0] - shown[1]) + (shown[1] - shown[0])}
    assert 10 < len(with_other_counts) <= document["results"][1]["changed"]["samples"] < 50
