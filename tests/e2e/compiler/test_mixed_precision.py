"""The `auto` recipe."""

import json

import numpy as np
import pytest
from harness import make_model, port, reference
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from quantizing import Network, feeding, quantize


@pytest.fixture
def fragile(edgewise):
    """Six layers, of which the fourth has an input whose scale one outlier channel sets."""
    random, nodes, weights = np.random.default_rng(0), [], {}
    for i in range(6):
        weights[f"w{i}"] = np.float32(np.linalg.qr(random.standard_normal((24, 24)))[0])
        nodes += [
            node("Gemm", [f"t{i}", f"w{i}"], [f"s{i}"], f"layer{i}", transB=1),
            node("Sin" if i == 2 else "Identity", [f"s{i}"], [f"t{i + 1}"]),
        ]
    weights |= {"wild": np.float32([3000] + [1] * 23), "w3": weights["w3"] * np.float32([0] + [1] * 23)}
    nodes[5].output[0] = "tame"
    nodes.insert(6, node("Mul", ["tame", "wild"], ["t3"]))
    model = make_model(nodes, [port("t0", [1, 24])], [port("t6", [1, 24])], weights)
    x = random.standard_normal((400, 1, 24), np.float32)
    np.savez(
        edgewise.folder / "data.npz",
        x=x,
        labels=[ReferenceEvaluator(model).run(None, {"t0": row})[0].argmax() for row in x],
    )
    return edgewise.save(model)


@pytest.mark.parametrize(
    ("flags", "metric"), [(("--max-drop", 8), "top1"), (("--keep", "92%", "--no-labels"), "agreement")]
)
def test_auto_keeps_the_layer_that_broke_in_float(edgewise, fragile, flags, metric):
    document, variant = quantize(edgewise, fragile, "auto", *flags, calib=("--calib", "data.npz"))
    search = document["search"]
    assert [layer["name"] for layer in search["layers"] if layer["raised"]] == ["layer3"] and feeding(
        variant, "layer3", 1
    ) is None
    assert [search[key] for key in ("figure", "searched", "held_out", "within_budget")] == [
        metric,
        200,
        200,
        True,
    ]
    assert search["max_drop"] == pytest.approx(8) and document["calibration"]["samples"] == 200
    assert document["quantized"]["integer_macs"] == pytest.approx(5 / 6)
    assert (
        quantize(edgewise, fragile, "auto", *flags, "--threads", 1, calib=("--calib", "data.npz"))[1]
        == variant
    )


def test_auto_says_when_it_cannot_tell_and_when_it_fails(edgewise, fragile):
    command = ("quantize", fragile, "--recipe", "auto", "--data", "data.npz", "-o", "auto.onnx")
    assert (
        "too small to decide"
        in edgewise(*command, "--limit", 8, "--max-drop", 30, "--keep-float", "layer3").stdout
    )
    alone = edgewise.json(*command, "--keep-float", "layer[01245]", status=1)["search"]
    assert not alone["within_budget"] and not alone["unconfirmed"]
    assert "only one" in edgewise.fails(*command, "--limit", 1)


def test_a_sweep_runs_every_recipe_and_no_emulation_wins(edgewise, fragile):
    command = (
        "sweep",
        fragile,
        "--data",
        "data.npz",
        "--recipes",
        "all",
        "--runs",
        1,
        "--calib-samples",
        32,
        "--keep",
        "90%",
    )
    text = edgewise(*command, status=3).stdout
    document = json.loads((edgewise.folder / "out/results.json").read_text())
    rows = {row["recipe"]: row for row in document["results"]}
    assert (
        len(rows) == len(edgewise.json("quantize", "--list")["recipes"])
        and max(map(len, text.splitlines())) <= 100
        and ".." not in text
    )
    assert {recipe for recipe, row in rows.items() if row["emulated"]} == {"w8a16", "fp8-max", "fp8-entropy"}
    assert (
        rows["auto"]["within_budget"]
        and not rows["int8-max"]["within_budget"]
        and document["max_drop"] == pytest.approx(10)
    )
    assert "no layer is left" in rows["int4-rtn"]["reason"]
    assert edgewise.json("bench", rows["fp8-max"]["artifact"], "--runs", 1)["emulated_format"] == "float8"


def test_auto_gives_16_bits_where_the_target_has_them(edgewise, fragile):
    flags = ("--max-drop", 12, "--target", "qnn")
    search = quantize(edgewise, fragile, "auto", *flags, calib=("--calib", "data.npz"))[0]["search"]
    assert search["within_budget"] and 8 in {layer["bits"] for layer in search["layers"]}
    assert {layer["name"]: layer["bits"] for layer in search["layers"]}["layer3"] >= 16


def test_auto_aims_at_a_size_with_as_few_4_bit_layers_as_it_needs(edgewise):
    net, x = Network(), "x"
    for _ in range(4):
        x = net.add("Relu", net.dense(x, 256, 256))
    net.dense(x, 256, 3)
    model = net.model([port("x", ["N", 256])], ["N", 3])
    rows = net.random.standard_normal((600, 256), np.float32)
    np.savez(edgewise.folder / "data.npz", x=rows, labels=reference(model, [rows])[0].argmax(1))
    flags = ("--data", "data.npz", "--max-drop", 25)

    document = quantize(edgewise, model, "auto", *flags, "--max-size", "240kB", calib=())[0]
    plan = edgewise.json("compile", "variant.onnx", "-o", "variant.ewp")
    assert max(document["size_bytes"], plan["size_bytes"]) <= 240_000 and document["search"]["within_size"]
    assert set(document["quantized"]["weights_by_type"]) == {"int4", "int8"}

    command = ("quantize", "model.onnx", "--recipe", "auto", *flags, "-o", "small.onnx", "--max-size", "50kB")
    assert "over --max-size" in " ".join(edgewise(*command, status=1).stdout.split())
    assert set(edgewise.json(*command, status=1)["quantized"]["weights_by_type"]) == {"int8"}
    assert "for --recipe auto" in edgewise.fails(*command[:3], "int8-dynamic", *command[-4:])


def test_a_sweep_says_what_to_try_where_no_quantized_variant_keeps_the_budget(edgewise, fragile):
    command = ("sweep", fragile, "--data", "data.npz", "--runs", 1, "--recipes", "int8-max")
    assert "add int8 to --recipes" in " ".join(edgewise(*command).stdout.split())
    assert "add int8 to --recipes" in (edgewise.folder / "out/report.html").read_text()
