"""The speed and memory of `edgewise eval`, beside typical Python scripts. Start it with bench/evaluation."""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import faster_coco_eval
import numpy as np
import onnxruntime
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

IMAGES, MANY_IMAGES, BOXES_IN_IMAGE = 5000, 50_000, 100
Labelled = list[tuple[Path, int]]


def compare(title: str, candidates: dict[str, Callable[[], float]], rounds: int) -> None:
    """Times the candidates in interleaved rounds. Each returns a metric, and the metrics must agree."""
    seconds: dict[str, list[float]] = {name: [] for name in candidates}
    metrics = {}
    for _ in range(rounds):
        for name, run in candidates.items():
            start = time.perf_counter()
            metrics[name] = run()
            seconds[name].append(time.perf_counter() - start)
    print(f"\n| {title} | Seconds | Over edgewise | Metric |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = median(times) / median(seconds["edgewise"])
        print(f"| {name} | {median(times):.2f} | {ratio:.2f} | {metrics[name]:.6f} |")
    if max(metrics.values()) - min(metrics.values()) > 0.004:
        raise SystemExit("the candidates' metrics differ")


def metric_of(command: list[str | Path], key: str) -> float:
    return float(
        json.loads(
            subprocess.run(
                [*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True
            ).stdout
        )["metrics"][key]
    )


def count_correct(model: Path, threads: int, samples: Labelled) -> int:
    """What `--preprocess inception` does, as a script would."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    port = session.get_inputs()[0]
    side, is_planar = port.shape[2], port.shape[1] == 3
    correct = 0
    for path, label in samples:
        image = Image.open(path).convert("RGB")
        width, height = (side * 8 // 7 * length // min(image.size) for length in image.size)
        left, top = (width - side) // 2, (height - side) // 2
        image = image.resize((width, height), Image.Resampling.BILINEAR).crop(
            (left, top, left + side, top + side)
        )
        pixels = np.asarray(image, np.float32)[None] / 127.5 - 1
        (scores,) = session.run(None, {port.name: pixels.transpose(0, 3, 1, 2) if is_planar else pixels})
        correct += int(scores.argmax() == label)
    return correct


def top1_in_processes(model: Path, samples: Labelled, processes: int) -> float:
    with multiprocessing.Pool(processes) as pool:
        shares = [samples[first::processes] for first in range(processes)]
        return sum(pool.map(partial(count_correct, model, 1), shares)) / len(samples)


def repeated_images(images: Path, count: int, folder: Path) -> Labelled:
    """Links to the images, each under a name of its own, with their label list."""
    rows = [line.rsplit(maxsplit=1) for line in (images / "labels.txt").read_text().splitlines()]
    folder.mkdir()
    samples = []
    for index in np.random.default_rng(0).permutation(count):
        name, label = rows[index % len(rows)]
        samples.append((folder / f"image_{index:08}{Path(name).suffix}", int(label)))
        samples[-1][0].symlink_to(images.resolve() / name)
    (folder / "labels.txt").write_text("".join(f"{path.name} {label}\n" for path, label in samples))
    return samples


def repeated_coco(annotations: Path, detections: Path, folder: Path) -> tuple[Path, Path]:
    """Repeats the images under new ids. Each image's detections are jittered up to COCO's limit of 100."""
    ground_truth, found = json.loads(annotations.read_text()), json.loads(detections.read_text())
    random = np.random.default_rng(0)
    images: list[Any] = []
    objects: list[Any] = []
    boxes = []
    for index in range(IMAGES):
        image = ground_truth["images"][index % len(ground_truth["images"])]
        images.append(image | {"id": index})
        for entry in (entry for entry in ground_truth["annotations"] if entry["image_id"] == image["id"]):
            objects.append(entry | {"id": len(objects) + 1, "image_id": index})
        own = [entry for entry in found if entry["image_id"] == image["id"]] or found
        for rank in range(BOXES_IN_IMAGE):
            entry = own[rank % len(own)]
            box = np.round(entry["bbox"] * random.uniform(0.97, 1.03, 4), 2).tolist()
            score = round(entry["score"] * random.uniform(0.9, 1) / (1 + rank // len(own)), 5)
            boxes.append(
                {"image_id": index, "category_id": entry["category_id"], "bbox": box, "score": score}
            )
    (folder / "ground_truth.json").write_text(
        json.dumps(ground_truth | {"images": images, "annotations": objects})
    )
    (folder / "found.json").write_text(json.dumps(boxes))
    return folder / "ground_truth.json", folder / "found.json"


def coco_ap(reader: Any, evaluator: Any, annotations: Path, detections: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        ground_truth = reader(str(annotations))
        scores = evaluator(ground_truth, ground_truth.loadRes(str(detections)), "bbox")
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
    return float(scores.stats[0])


def peak_megabytes(command: list[str | Path]) -> float:
    """The largest process's peak. GNU time starts it, as a forked child would count this script's memory."""
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command], capture_output=True, text=True, check=True
    )
    return int(done.stderr.splitlines()[-1]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/evaluation", description=__doc__)
    parser.add_argument("classifier", type=Path, help="an ONNX model that takes --preprocess inception")
    parser.add_argument("images", type=Path, help="a folder with labels.txt")
    parser.add_argument("annotations", type=Path, help="a COCO annotation file")
    parser.add_argument("detections", type=Path, help="a COCO results file for those annotations")
    parser.add_argument("--parts", default="classifier,coco,memory", help="default: all three")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--edgewise", type=Path, required=True)
    arguments = parser.parse_args()
    model, parts, cores = arguments.classifier, arguments.parts.split(","), len(os.sched_getaffinity(0))
    evaluate = [arguments.edgewise, "eval", model, "--preprocess", "inception", "--no-diagnosis", "--data"]
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as name:
        folder = Path(name)
        samples = repeated_images(arguments.images, IMAGES, folder / "few")
        if "classifier" in parts:
            candidates: dict[str, Callable[[], float]] = {
                "edgewise": lambda: metric_of([*evaluate, folder / "few"], "top1"),
                f"Pillow and ONNX Runtime, {cores} processes": lambda: top1_in_processes(
                    model, samples, cores
                ),
                f"Pillow and ONNX Runtime, {cores} threads": lambda: (
                    count_correct(model, cores, samples) / IMAGES
                ),
            }
            compare(f"Top-1 of {IMAGES} images", candidates, arguments.rounds)
        if "coco" in parts:
            files = repeated_coco(arguments.annotations, arguments.detections, folder)
            candidates = {
                "edgewise": lambda: metric_of(
                    [arguments.edgewise, "eval", "--data", files[0], "--detections", files[1]], "ap"
                ),
                "pycocotools": lambda: coco_ap(COCO, COCOeval, *files),
                "faster-coco-eval": lambda: coco_ap(
                    faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster, *files
                ),
            }
            compare(f"AP of {IMAGES} images", candidates, min(arguments.rounds, 3))
        if "memory" in parts:
            repeated_images(arguments.images, MANY_IMAGES, folder / "many")
            few, many = (peak_megabytes([*evaluate, folder / size]) for size in ("few", "many"))
            print(f"\nPeak memory: {few:.1f} MB at {IMAGES} images, {many:.1f} MB at {MANY_IMAGES}")


if __name__ == "__main__":
    main()
