import re
import subprocess

import pytest
from harness import COMMANDS


def test_version(edgewise):
    number = edgewise.json("--version")["version"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", number)
    assert edgewise("--version").stdout == f"edgewise {number}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(edgewise, command):
    assert command in edgewise("--help").stdout
    for flag in ("--help", "--help-all"):
        text = edgewise(command, flag).stdout
        assert f"Example:\n  edgewise {command} " in text and "--json" in text
        assert max(map(len, text.splitlines())) <= 100


def test_sweep_shows_its_common_flags_first(edgewise):
    def flags_in(help_flag):
        return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", edgewise("sweep", help_flag).stdout, re.MULTILINE))

    common = flags_in("--help") - {"--help", "--help-all", "--json"}
    assert len(common) == 12 and {"--data", "--max-drop", "--device"} < common < flags_in("--help-all")
    assert len(flags_in("--help-all")) > 100


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "name a command"),
        ("sweeep model.onnx", "unknown command 'sweeep'"),
        ("bench", "MODEL"),
        ("bench model.onnx --fast", "--fast"),
        ("bench model.onnx --thread=2", "did you mean --threads?"),
        ("sweep model.onnx --fit strech", "--fit: unknown value 'strech'"),
        ("bench model.onnx --threads 0", "from 1 to 256"),
        ("bench model.onnx --threads 2x", "'2x'"),
        ("bench model.onnx --isa sse9", "scalar, avx2, avx-vnni, avx512"),
        ("bench model.onnx --cores 3-1", "not a list of cores"),
        ("bench model.onnx --cores 1023", "no core 1023"),
        ("bench model.onnx --duration 1 --runs 2", "takes the place of"),
        ("bench model.onnx --concurrent", "two models or more"),
        ("bench model.onnx model.onnx --backend cpu,cpu,cpu", "3 values, for 2 models"),
        ("bench model.onnx --device local --device local", "given twice"),
        ("devices --clean", "needs --device"),
        ("bench model.onnx --device board", "unknown device 'board'"),
        ("bench model.onnx --backend hexagon", "choose from: cpu"),
        ("bench model.onnx --shape image=1x3xbig", "not a shape"),
        ("bench model.onnx --shape image=-1x3x8x8", "negative"),
        ("bench model.onnx --shape picture=1x3x8x8", "its inputs are: image"),
        ("bench model.onnx --shape 1x3x8x8 --shape 2x3x8x8", "twice"),
        ("bench model.onnx --const image=many", "not a value"),
        ("compile model.onnx", "--output"),
        ("quantize model.onnx -o new.onnx", "--recipe"),
        ("quantize model.onnx -o new.onnx --recipe int7", "int8-max"),
        ("quantize model.onnx -o new.onnx --recipe int8-max", "--calib"),
        ("quantize model.onnx -o new.onnx --recipe int8-max --calib colours", "--preprocess"),
        ("eval model.onnx --data colours", "--preprocess is required"),
        ("eval model.onnx --data colours --preprocess unit --mean 1,x", "--mean"),
        ("eval model.onnx --data colours --preprocess unit --limit 0", "--limit"),
        ("quantize model.onnx -o new.onnx --recipe int4-rtn --per-tensor", "no meaning for recipe"),
        ("quantize model.onnx -o new.onnx --recipe fp16 --max-drop 1", "are for --recipe auto"),
        ("quantize model.onnx -o new.onnx --recipe fp16 --target tpu", "tensorrt, qnn"),
        ("quantize model.onnx -o new --recipe fp16 --calib colours --save-calib ./new", "name one file"),
        ("sweep model.onnx --data colours --preprocess unit --keep 101%", "not a fraction"),
        ("sweep model.onnx --limit 1 --limit 2", "--limit: expected one value"),
        ("eval model.onnx --data colours --limit", "--limit: expected one value"),
        ("sweep model.onnx --data colours --label-in-name middle", "choose from: first, last"),
        ("sweep model.onnx --data colours --preprocess unit --block 48", "16, 32, 64 or 128"),
        ("eval --data colours", "MODEL is required"),
        ("eval model.onnx --data colours --detections d.json", "scored as they are"),
        ("eval model.onnx --data colours --preprocess unit --nms-iou 0.5", "need a --decoder"),
        ("eval model.onnx --data colours --preprocess unit --save-detections d.json", "needs a --decoder"),
        ("eval model.onnx --data colours --decoder yolov99", "retinanet, yolox"),
        ("eval model.onnx --data colours --decoder yolox", "labels are classes"),
        (
            "eval model.onnx --data colours --preprocess unit --no-labels --expect 0.5",
            "--expect needs labels",
        ),
        ("validate model.onnx --preprocess unit", "are for --data"),
        ("validate model.onnx --input-range 1", "two numbers"),
        ("validate model.onnx --input-range 2,1", "the lower first"),
        ("validate model.onnx --against colours", "need the inputs that gave them"),
        ("validate model.onnx --against gone.onnx", "gone.onnx"),
        ("sweep model.onnx --data colours", "--preprocess is required"),
        ("sweep model.onnx --data colours --preprocess unit --max-drop nan", "--max-drop"),
        ("sweep model.onnx --data colours --preprocess unit --recipes fp16,int7", "int7"),
    ],
)
def test_wrong_usage(edgewise, classifier, colours, arguments, words):
    assert words in edgewise.fails(*arguments.split())
    assert sorted(path.name for path in edgewise.folder.iterdir()) == ["colours", "model.onnx"]


def test_results_that_cannot_be_printed_are_an_error(edgewise):
    with open("/dev/full", "w") as full:
        done = subprocess.run(edgewise.command("--version"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "cannot write the results" in done.stderr
