"""Writes small valid files for the fuzzers to start from. Usage: make_seeds.py EDGEWISE FOLDER"""

import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e/support"))
import caffe_files
import images
from harness import REPOSITORY, Edgewise, colour_classifier, write_colours
from random_graphs import RandomGraph, quantized_layer

LARGEST_SEED = 6000
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


def node_test_models():
    """Every input but the first becomes a weight, since many decide shapes."""
    for folder in sorted(NODE_TESTS.iterdir()):
        model = onnx.load(folder / "model.onnx")
        for index, port in list(enumerate(model.graph.input))[1:]:
            if port.type.HasField("tensor_type"):
                tensor = onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb")
                tensor.name = port.name
                model.graph.initializer.append(tensor)
        yield model


def without_padding(plan):
    """Moves the weights up against the description. The fuzzer mends the checksums."""
    description_bytes, weights_offset = struct.unpack_from("<QQ", plan, 16)
    end = 64 + -(-description_bytes // 64) * 64
    return plan[:24] + struct.pack("<Q", end) + plan[32:end] + plan[weights_offset:]


def write_models_and_plans(program, folder):
    models = [*node_test_models(), *(RandomGraph(seed).build(length=5)[0] for seed in range(200))]
    models += [quantized_layer(seed)[0] for seed in range(100)]
    for index, model in enumerate(models):
        if model.ByteSize() > LARGEST_SEED:
            continue
        path, plan = folder / f"onnx/{index}", folder / f"plan/{index}"
        path.write_bytes(model.SerializeToString())
        if subprocess.run([program, "compile", path, "-o", plan], capture_output=True).returncode == 0:
            plan.write_bytes(without_padding(plan.read_bytes()))


def write_caffe_models(folder):
    for index, (kind, rest, blobs, _) in enumerate(caffe_files.LAYERS):
        prototxt = caffe_files.INPUT + caffe_files.layer(kind, rest)
        (folder / f"caffe/{index}").write_bytes(
            prototxt.encode() + b"\0" + caffe_files.caffemodel({"it": blobs})
        )


def write_arrays(folder):
    for index, dtype in enumerate(["<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?"]):
        for shape in [(), (0, 3), (2, 3, 2)]:
            for order in "CF":
                np.save(folder / f"npy/{index}-{len(shape)}{order}", np.ones(shape, dtype, order))


def write_images(folder):
    exif = Image.Exif()
    exif[0x0112] = 6
    for index, (kind, mode, options) in enumerate(images.KINDS):
        image = images.photograph(9, 11).convert(mode)
        image.save(folder / f"images/{index}", kind, exif=exif, **options)
    (folder / "images/text").write_text("P3 # comment\n2 1 15\n1 2 3 4 5 6\n")


def write_datasets(folder):
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5, "iscrowd": 0}
    images = [{"id": 1, "file_name": "a.png"}]
    documents = [
        [box],
        {"images": images, "categories": [{"id": 1}], "annotations": [box]},
        {"id2label": {"0": "cat"}},
    ]
    documents += [settings for settings, _ in images.FILES.values()]
    texts = ["a.png 0\nb.png 1", "file;label\r\na.png;cat\r\n", "0\n1", "0 cat\n1 dog", "0 0.5 0.5 0.1 0.1"]
    texts += ["val: .\nnames: [cat, dog]", "preset: raw\nmean: [1, 2, 3]", *map(json.dumps, documents)]
    for index, text in enumerate(texts):
        (folder / f"datasets/{index}").write_text(text)
    np.savez(folder / "datasets/plain", x=np.ones((2, 3), np.float32), y=np.eye(2))
    np.savez_compressed(folder / "datasets/packed", x=np.ones((2, 4, 4), np.uint8), labels=[0, 1])


def write_replies(program, folder):
    """What a real runner says, which a script in its place copies."""
    with tempfile.TemporaryDirectory() as place:
        copy, script = shutil.copy(program, place), Path(place, "edgewise-runner")
        script.write_text('#!/bin/sh\n"$RUNNER" | tee "$SEED"\n')
        script.chmod(0o755)
        Path(place, "model.onnx").write_bytes(colour_classifier().SerializeToString())
        np.save(Path(place, "x.npy"), np.ones((1, 3, 8, 8), np.float32))
        commands = ["devices --device local --clean", "run model.onnx --input x.npy -o out"]
        commands += [f"bench model.onnx --runs 3 {flags}" for flags in ("--profile", "--rounds 2 --tune")]
        for index, command in enumerate(commands):
            variables = {"RUNNER": f"{Path(program).resolve()}-runner", "EDGEWISE_CACHE": place}
            variables["SEED"] = str(folder.resolve() / f"replies/{index}")
            subprocess.run(
                [copy, *command.split()],
                cwd=place,
                env=os.environ | variables,
                check=True,
                capture_output=True,
            )


def write_projects_and_results(program, folder):
    for example in (REPOSITORY / "examples").rglob("*.y*ml"):
        shutil.copy(example, folder / "projects")
    (folder / "projects/merged").write_text(
        "models: {a: &a {path: a, shapes: {x: [1]}, bgr: on}, b: {<<: *a}}"
    )
    with tempfile.TemporaryDirectory() as place:
        edgewise = Edgewise(Path(program).resolve(), Path(place))
        data = ("--data", write_colours(Path(place, "colours")), "--preprocess", "unit", "--mean=-1000")
        flags = ("--recipes", "int8-max", "--runs", 1, "--thumbnails", 1, "--no-diagnosis")
        document = edgewise.json("sweep", edgewise.save(colour_classifier()), *data, *flags)
    for name in ("jobs", "remarks", "preprocess"):  # to stay within the fuzzer's length
        del document[name]
    (folder / "results/0").write_text(json.dumps(document, separators=(",", ":")))


def write_vendors_reports(folder):
    header = "Msg Timestamp,Message,Time,Unit of Measurement,Timing Source,Event Level,Event Identifier"
    reports = [
        '[{"cat":"Node","name":"a_kernel_time","dur":3,"args":{"op_name":"Conv","provider":"CPU"}}]',
        '[{"latencyMs" : 1.5}, {"latencyMs" : 2e-1}]',
        '[\n { "count" : 1 }\n, { "name" : "a", "timeMs" : 2, "averageMs" : 0.2 }\n]',
        f"{header}\n0,EXECUTE,5,US,NETRUN,ROOT,a\n0,NODE,7,CYCLES,BACKEND,SUB-EVENT,b:OpId_1 (cycles)",
    ]
    for index, report in enumerate(reports):
        (folder / f"tools/{index}").write_text(report)
    (folder / "tools/dimg").write_bytes(b"DIMG" + np.uint32([0, 41, 1, 1, 4, 0, 0, 0, 7]).tobytes())


def main():
    program, folder = sys.argv[1], Path(sys.argv[2])
    for target in (
        "caffe",
        "datasets",
        "images",
        "npy",
        "onnx",
        "plan",
        "projects",
        "replies",
        "results",
        "tools",
    ):
        (folder / target).mkdir(parents=True, exist_ok=True)
    write_arrays(folder)
    write_images(folder)
    write_datasets(folder)
    write_replies(program, folder)
    write_vendors_reports(folder)
    write_projects_and_results(program, folder)
    write_caffe_models(folder)
    write_models_and_plans(program, folder)


if __name__ == "__main__":
    main()
