"""The cache of packed weights, and tuning: no state of either changes a result."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from harness import Edgewise, make_model, port
from onnx import helper


def quantized_network(seed):
    """Two int8 layers. Seeds give the same shapes, and so cache files of the same layout."""
    random = np.random.default_rng(seed)
    weights = {"scale": np.float32(0.02), "zero": np.uint8(100), "step": np.float32(0.001)}
    nodes, x = [], "x"
    for layer, size in [("a", 3), ("y", 1)]:
        weights[f"{layer}_levels"] = random.integers(-127, 128, (32, 32, size, size), dtype=np.int8)
        nodes += [
            helper.make_node("DequantizeLinear", [x, "scale", "zero"], [f"{layer}_x"]),
            helper.make_node("DequantizeLinear", [f"{layer}_levels", "step"], [f"{layer}_w"]),
            helper.make_node("Conv", [f"{layer}_x", f"{layer}_w"], [f"{layer}_y"], pads=[size // 2] * 4),
            helper.make_node("QuantizeLinear", [f"{layer}_y", "scale", "zero"], [layer]),
        ]
        x = layer
    shape = [1, 32, 16, 16]
    return make_model(nodes, [port("x", shape, np.uint8)], [port("y", shape, np.uint8)], weights)


class Cached:
    """A plan, with a cache folder of its own."""

    def __init__(self, edgewise, root, seed=0):
        self.edgewise, self.folder, self.plan = edgewise, root / "packed", edgewise.folder / f"{seed}.ewp"
        edgewise("compile", edgewise.save(quantized_network(seed)), "-o", self.plan)
        self.x = np.random.default_rng(1).integers(0, 256, (1, 32, 16, 16), dtype=np.uint8)
        (self.expected,) = edgewise.run(self.plan, [self.x], "--no-cache", "--isa", "scalar")

    def files(self):
        return sorted(self.folder.glob("*.ewc"))

    def bench(self, *flags):
        return self.edgewise.json("bench", self.plan, "--runs", 1, *flags)

    def check(self, *flags):
        np.testing.assert_array_equal(self.edgewise.run(self.plan, [self.x], *flags)[0], self.expected)


@pytest.fixture
def cached(edgewise, monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path / "cache"))
    return Cached(edgewise, tmp_path / "cache")


def test_the_second_load_maps_what_the_first_wrote(cached):
    assert cached.bench("--no-cache")["cache"] == "off" and cached.files() == []
    assert [cached.bench()["cache"] for _ in range(2)] == ["written", "mapped"]
    cached.check()
    assert len(cached.files()) == 1
    assert cached.bench("--threads", 7)["cache"] == "written"


@pytest.mark.parametrize("damage", ["empty", "cut", "longer", "zeros", 0, 9, 17, 25, 33, 41, 50, 700, -1])
def test_a_damaged_file_is_replaced(cached, damage):
    cached.check()
    (file,) = cached.files()
    good = file.read_bytes()
    bad = {"empty": b"", "cut": good[:-64], "longer": good + b"x", "zeros": bytes(len(good))}.get(damage)
    if bad is None:
        bad = bytearray(good)
        bad[damage] ^= 1
    file.write_bytes(bad)
    cached.check()
    assert file.read_bytes() == good


def test_another_plans_file_is_not_used(cached, edgewise):
    other = Cached(edgewise, cached.folder.parent, seed=1)
    cached.check()
    (ours,) = cached.files()
    other.check()
    (theirs,) = set(cached.files()) - {ours}
    shutil.copy(theirs, ours)
    cached.check()


def test_another_build_does_not_use_it(cached, edgewise):
    cached.bench()
    runner = edgewise.program.with_name("edgewise-runner").read_bytes()
    at = runner.index(b"\3\0\0\0GNU\0") + 8  # the linker's hash of the build
    alone = Edgewise(edgewise.folder / "edgewise", edgewise.folder)
    shutil.copy(edgewise.program, alone.program)
    rebuilt = edgewise.folder / "edgewise-runner"
    rebuilt.write_bytes(runner[:at] + bytes([runner[at] ^ 1]) + runner[at + 1 :])
    rebuilt.chmod(0o755)
    assert alone.json("bench", cached.plan, "--runs", 1)["cache"] == "written"


def test_a_damaged_plan_is_refused_even_with_a_warm_cache(cached, edgewise):
    cached.check()
    plan = bytearray(cached.plan.read_bytes())
    plan[-100] ^= 1
    cached.plan.write_bytes(plan)
    assert "damaged" in edgewise.fails("bench", cached.plan)


def test_without_a_place_to_write_it_packs_in_memory_and_says_so(cached, edgewise):
    cached.folder.parent.write_text("a file where the folder should be")
    cached.check()
    result = cached.bench()
    assert result["cache"] == "unavailable" and "cannot write" in result["cache_problem"]
    assert "could not be cached" in edgewise("bench", cached.plan, "--runs", 1).stdout


def test_loads_that_write_at_once_agree(cached, edgewise):
    np.save(edgewise.folder / "x.npy", cached.x)
    commands = [edgewise.command("run", cached.plan, "--input", "x.npy", "--output-dir", i) for i in range(6)]
    runs = [subprocess.Popen(c, cwd=edgewise.folder, stdout=subprocess.DEVNULL) for c in commands]
    for index, run in enumerate(runs):
        assert run.wait() == 0
        np.testing.assert_array_equal(np.load(edgewise.folder / f"{index}/output_0.npy"), cached.expected)
    assert list(cached.folder.iterdir()) == cached.files() and cached.bench()["cache"] == "mapped"


def test_the_oldest_files_go_and_others_files_stay(cached):
    cached.folder.mkdir(parents=True)
    huge, recent = "a" * 16 + ".ewc", "b" * 16 + ".ewc"
    names = ["notes.txt", "theirs.ewc", ".edgewise-1-0-0.partial", huge, recent]
    for age, name in enumerate(names):
        (cached.folder / name).touch()
        os.truncate(cached.folder / name, 2 << 30 if name == huge else 10)  # sparse
        os.utime(cached.folder / name, (age, age))
    cached.check()
    assert [name for name in names if (cached.folder / name).exists()] == ["notes.txt", "theirs.ewc", recent]


def test_a_tuning_is_kept_and_changes_no_bit(cached):
    assert not cached.bench()["tuned"]
    tuned, later = cached.bench("--tune", "--profile"), cached.bench("--profile")
    assert (tuned["tuned"], tuned["cache"], later["tuned"], later["cache"]) == (
        True,
        "written",
        True,
        "mapped",
    )
    kernels = [[layer["kernel"] for layer in result["profile"]["layers"]] for result in (tuned, later)]
    assert kernels[0] == kernels[1]
    cached.check()


def test_a_model_that_cannot_run_on_zeros_runs_untuned(edgewise):
    nodes = [
        helper.make_node("Sub", ["x", "first"], ["i"]),
        helper.make_node("Gather", ["table", "i"], ["y"]),
    ]
    weights = {"first": np.int64(5), "table": np.float32([1, 2])}
    model = make_model(nodes, [port("x", [1], np.int64)], [port("y", [1])], weights)
    assert edgewise.run(model, [np.int64([6])], "--tune")[0] == [2]
