import json
import shutil
import subprocess
import tarfile
import time

import numpy as np
import pytest
from harness import OCLGRIND, REPOSITORY, assert_close, colour_classifier, reference
from packages import Package, succeed
from vendors import residual_classifier

IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
links = pytest.mark.slow  # a sanitized runtime links only into a sanitized program


@pytest.fixture
def net(edgewise):
    return edgewise.save(residual_classifier(), "net.onnx")


@links
def test_the_example_runs_every_model(edgewise, net, classifier):
    edgewise("compile", classifier, "-o", "plan.ewp")
    package = Package.of(edgewise, net, "colour=plan.ewp", "--threads", 2)
    succeed("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=package.root)
    example = package.build_example()
    assert [line for line in succeed(example).splitlines() if line[0] != " "] == ["net", "colour"]
    for name, model in {"net": net, "colour": classifier}.items():
        said, scores = package.run([example], name, IMAGE)
        assert "input 'image': float32 1x3x8x8" in said and "2 threads, untuned" in said
        assert_close(scores, reference(model, [IMAGE])[0])
    assert "1 thread," in package.run([example], "net", IMAGE, "threads=1")[0]
    assert (
        "choose from: net, colour" in subprocess.run([example, "ne"], capture_output=True, text=True).stderr
    )


@links
@pytest.mark.emulated
def test_one_archive_serves_three_architectures(edgewise, net, colours):
    edgewise(
        "quantize", net, "--recipe", "int8-max", "--calib", colours, "--preprocess", "unit", "-o", "q.onnx"
    )
    package = Package.of(edgewise, net, "q.onnx", "--arch", "x86_64,aarch64,armv7")
    (exact,) = edgewise.run("q.onnx", [IMAGE])
    for processor, triple, emulator, isa in [
        ("x86_64", "x86_64-linux-gnu", "qemu-x86_64 -cpu Nehalem", "scalar"),
        ("aarch64", "aarch64-linux-gnu", "qemu-aarch64 -cpu cortex-a53", "neon"),
        ("armv7l", "arm-linux-gnueabihf", "qemu-arm -cpu cortex-a7", "neon"),
    ]:
        cross = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
        command = [
            *emulator.split(),
            "-L",
            f"/usr/{triple}",
            package.build_example(*cross, f"-DCMAKE_C_COMPILER={triple}-gcc"),
        ]
        said, scores = package.run(command, "net", IMAGE)
        assert f"cpu with {isa}," in said
        assert_close(scores, reference(net, [IMAGE])[0])
        np.testing.assert_array_equal(package.run(command, "q", IMAGE)[1], exact)


@links
def test_it_shows_only_the_c_api_and_goes_into_a_shared_library(edgewise, net):
    package = Package.of(edgewise, net)
    symbols = succeed(
        "nm", "--extern-only", "--defined-only", "--format=just-symbols", package.library()
    ).split()
    assert [symbol for symbol in symbols if not symbol.startswith("edgewise_")] == ["app_package"]
    source, strict = package.root / "example/example.c", "-Wl,--fatal-warnings,--no-undefined"
    succeed(
        "gcc",
        "-shared",
        "-fPIC",
        source,
        *package.flags(),
        strict,
        "-o",
        "libexample.so",
        cwd=edgewise.folder,
    )


@links
def test_the_cpp_wrapper_shares_weights_between_threads(edgewise, net):
    edgewise("compile", net, "-o", "net.ewp")
    flags = [
        "-std=c++11",
        "-fno-exceptions",
        "-Wall",
        "-Wextra",
        "-Werror",
        *Package.of(edgewise, net).flags(),
    ]
    succeed("g++", REPOSITORY / "examples/embed/two_threads.cpp", *flags, cwd=edgewise.folder)
    lines = succeed("./a.out", "net.ewp", cwd=edgewise.folder).splitlines()
    assert sorted(line.split()[-1] for line in lines) == ["off", "shared"]
    for level, line in enumerate(lines):
        expected = reference(net, [np.full_like(IMAGE, level)])[0].sum()
        assert float(line.split()[0]) == pytest.approx(expected, abs=1e-4)
    failed = subprocess.run(["./a.out", "gone.ewp"], cwd=edgewise.folder, capture_output=True, text=True)
    assert failed.stdout.count("gone.ewp: no such file") == 2 and failed.stderr == ""


@links
def test_weights_in_files_are_checked_against_the_library(edgewise, net, classifier):
    package = Package.of(edgewise, net, classifier, "--weights", "files")
    weights = (package.root / "models/net.ewp").read_bytes()
    assert weights[-256:] not in package.library().read_bytes()
    example = package.build_example()
    assert_close(package.run([example], "net", IMAGE)[1], reference(net, [IMAGE])[0])
    (package.root / "models/model.ewp").write_bytes(weights)
    done = subprocess.run([example, "model"], cwd=package.root, capture_output=True, text=True)
    assert "model.ewp: is not the file that this library was packaged with" in done.stderr


@links
def test_tuning_and_programs_come_along(edgewise, net, cache, monkeypatch):
    package = Package.of(edgewise, net, "--tune", "--obfuscate", "--threads", 2)
    example = package.build_example()
    assert "2 threads, tuned, cache off" in package.run([example], "net", IMAGE)[0]
    assert "untuned" in package.run([example], "net", IMAGE, "threads=1")[0]

    monkeypatch.setenv("EDGEWISE_OPENCL", OCLGRIND)
    edgewise.save(colour_classifier())
    package = Package.of(edgewise, "model.onnx", "--backend", "opencl", "--no-fallback", "--tune", name="gpu")
    shutil.rmtree(cache)
    example = package.build_example()
    said, scores = package.run([example], "model", IMAGE)
    assert "opencl on Oclgrind Simulator, tuned, cache off, 0 programs compiled" in said
    assert_close(scores, reference(colour_classifier(), [IMAGE])[0])
    assert "cpu with" in package.run([example], "model", IMAGE, "backend=cpu")[0]


def test_obfuscation_hides_layers_and_kernels_but_not_ports(edgewise, net):
    plain = Package.of(edgewise, net, name="plain").library().read_bytes()
    hidden = Package.of(edgewise, net, "--obfuscate").library().read_bytes()
    assert b"\0stem\0" in plain and b"\0stem\0" not in hidden and b"scores\0" in hidden
    for kernel in (REPOSITORY / "src/engine/opencl/kernels").iterdir():
        assert max(kernel.read_bytes().splitlines(), key=len) not in hidden


@links
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles", None])
def test_a_build_takes_a_package_that_is_older_than_its_last_build(edgewise, net, generator):
    for folder in ("new", "old"):
        edgewise("package", f"{folder}={net}", "-o", f"{folder}/app.tar.gz")
    here = {"cwd": edgewise.folder}
    succeed("tar", "-xzf", "old/app.tar.gz", **here)
    if generator:
        succeed("cmake", "-G", generator, "-S", "app/example", "-B", ".", **here)
    else:
        flags = " ".join(Package(edgewise.folder / "app").flags())
        (edgewise.folder / "Makefile").write_text(
            f"example: app/example/example.c app/lib/x86_64\n\tgcc $< {flags} -o $@\n"
        )
    for name in ("old", "new", "old"):
        succeed("tar", "-xzf", f"{name}/app.tar.gz", **here)
        succeed(*(("cmake", "--build", ".") if generator else ("make",)), **here)
        assert succeed("./example", **here).splitlines()[0] == name


def test_files_are_dated_when_they_are_packaged_and_never_later(edgewise, net, monkeypatch):
    for epoch in ("", str(2**33)):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
        start = time.time_ns()
        files = [path for path in Package.of(edgewise, net).root.rglob("*") if path.is_file()]
        assert files and all(start < file.stat().st_mtime_ns < time.time_ns() for file in files)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "today")
    assert "SOURCE_DATE_EPOCH: 'today'" in edgewise.fails("package", net, "-o", "no.tar.gz")


def test_the_same_models_and_date_give_the_same_archive(edgewise, net, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "315532800")
    first = edgewise.json("package", net, "-o", "app.tar.gz")
    (edgewise.folder / "elsewhere").mkdir()
    shutil.copy(net, edgewise.folder / "elsewhere")
    elsewhere = {"TZ": "Asia/Tokyo", "SOURCE_DATE_EPOCH": "315532800"}
    edgewise("package", "elsewhere/net.onnx", "--name", "app", "-o", "again.tgz", env=elsewhere)
    archive = (edgewise.folder / "app.tar.gz").read_bytes()
    assert archive == (edgewise.folder / "again.tgz").read_bytes() and archive[4:8] == bytes(4)
    with tarfile.open(edgewise.folder / "app.tar.gz") as files:
        assert {(member.mtime, member.uid, member.mode) for member in files} == {(315532800, 0, 0o644)}
        listed = {f"app/{file['path']}" for file in first["files"]}
        assert set(files.getnames()) - listed == {"app/manifest.json", "app/SHA256SUMS"}
    assert first["size_bytes"] == len(archive) and first["models"][0]["inputs"][0]["shape"] == [1, 3, 8, 8]


def test_a_sweeps_winner_is_the_plan_that_was_measured(edgewise, net, colours):
    devices = {"one": {"address": "local", "threads": 1}, "two": {"address": "local", "threads": 2}}
    project = {
        "models": "net.onnx",
        "data": "colours",
        "preprocess": "unit",
        "recipes": "fp32",
        "devices": devices,
    }
    (edgewise.folder / "edgewise.yaml").write_text(json.dumps(project))
    edgewise("sweep", "--runs", 1)
    moved = (edgewise.folder / "out").rename(edgewise.folder / "moved")
    assert "choose --winner-on from: one, two" in edgewise.fails("package", moved, "-o", "a.tgz")
    assert "not measured on 'three'" in edgewise.fails(
        "package", moved, "--winner-on", "three", "-o", "a.tgz"
    )

    package = Package.of(edgewise, "moved/results.json", "--winner-on", "two", "--weights", "files")
    (model,) = json.loads((package.root / "manifest.json").read_text())["models"]
    assert (model["recipe"], model["options"]) == ("fp32", ["backend=cpu", "threads=2"])
    assert model["preprocess"] == json.loads((moved / "results.json").read_text())["preprocess"]
    assert (package.root / "models/net.ewp").read_bytes() == (moved / "net.fp32.ewp").read_bytes()

    edgewise("compile", net, "--no-rewrites", "-o", moved / "net.fp32.ewp")
    assert "not the file that was measured" in edgewise.fails(
        "package", moved, "--winner-on", "two", "-o", "a.tgz"
    )
    edgewise("sweep", "--runs", 1, "--max-size", 1, status=1)
    assert "recommends no variant on 'one'" in edgewise.fails("package", "out", "-o", "a.tgz")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-o app.zip", 2, "a package is a .tar.gz"),
        ("-o a.tgz --name 2fast", 2, "start with a letter"),
        ("-o a.tgz --name a;b", 2, "cannot be a package's name"),
        ("-o edgewise.tgz", 2, "choose another --name"),
        ("-o a.tgz --arch mips", 2, "choose from: x86_64"),
        ("-o a.tgz --arch android-armv7", 4, "scripts/build android-armv7"),
        ("-o a.tgz --weights inline", 2, "embedded, files"),
        ("-o a.tgz --device local", 2, "is for --tune"),
        ("-o a.tgz --cores 0", 2, "are for --tune"),
        ("-o a.tgz --winner-on pi", 2, "for a sweep's results"),
        ("-o a.tgz --backend tensorrt", 3, "edgewise compile"),
        ("-o a.tgz --backend opencl --opencl-precision fp8", 2, "auto, fp32, fp16"),
        ("-o a.tgz --no-fallback", 2, "is for --backend opencl"),
        ("net.onnx -o a.tgz", 2, "two models are called 'net'"),
        ("a$b=net.onnx -o a.tgz", 2, "cannot be a model's name"),
        ("gone.onnx -o a.tgz", 2, "gone.onnx"),
    ],
)
def test_wrong_usage(edgewise, net, arguments, status, words):
    assert words in edgewise.fails("package", "net.onnx", *arguments.split(), status=status)
    assert list(edgewise.folder.iterdir()) == [net]
