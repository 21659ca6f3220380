"""The benchmark's models, and the cached folder of each."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.common.cache import cached_folder, content_hash
from bench.common.program import Program
from bench.common.repository import REPOSITORY, run_script
from bench.compiler.quantization.classifiers import Cifar10, ImageNet
from bench.compiler.quantization.detectors import Detection
from bench.compiler.quantization.speech import Recognition, VoiceActivity
from bench.compiler.quantization.task import Task
from bench.compiler.quantization.text import Sst2, StsB

HUB = REPOSITORY / "build/hub"
# Part of every model's cache key. Raise it when a task's samples, a metric or a peer's recipes change.
CACHE_VERSION = 1

# Each model's file in the data folder, or None where tools/export_hub exports it; and its task.
MODELS: dict[str, tuple[str | None, Callable[[Path, Path, Path], Task]]] = {
    "efficientnet_b0": (None, ImageNet),
    "mobilenet_v3": (None, ImageNet),
    "resnet8": ("models/resnet8_cifar10_nhwc.onnx", partial(Cifar10, preprocess="raw")),
    "resnet20": ("cifar10/resnet20.onnx", partial(Cifar10, preprocess="imagenet --resize 32")),
    "mobilenet_v1": ("models/mobilenet_v1_025_128_nhwc.onnx", partial(ImageNet, preprocess="inception")),
    "mobilenet_v2": ("models/mobilenet_v2_qdq.onnx", partial(ImageNet, preprocess="imagenet")),
    "squeezenet": ("models/squeezenet1_1_fp16.onnx", partial(ImageNet, preprocess="caffe")),
    "resnet18": (None, ImageNet),
    "convnext_atto": (None, ImageNet),
    "deit_tiny": (None, ImageNet),
    "resnet50": (None, ImageNet),
    "vit_base": (None, partial(ImageNet, preprocess="inception --fit stretch")),
    "yolov5n": ("models/yolov5n_fp16.onnx", partial(Detection, decoder="yolov5")),
    "yolox_nano": ("models/yolox_nano.onnx", partial(Detection, decoder="yolox")),
    "distilbert_sst2": (None, Sst2),
    "minilm": (None, StsB),
    "wav2vec2": (None, Recognition),
    "silero_vad": ("models/silero_vad_16k.onnx", VoiceActivity),
}
CLASSIFIERS = [name for name, (_, task) in MODELS.items() if task(HUB, HUB, HUB).domain == "classifiers"]


def prepared_task(name: str, data: Path, cache: Path, edgewise: Program) -> Task:
    """Exports the model and writes its samples, unless they are cached."""
    file, create = MODELS[name]
    source = data / file if file else HUB / f"{name}.onnx"
    if not file and not source.exists():
        run_script("tools/export_hub", HUB, name)
    task = create(source, data, cache)
    contents = content_hash(*sorted(source.parent.glob(f"{source.stem}.*")), *task.datasets())
    key = hashlib.sha256(f"{CACHE_VERSION} {contents}".encode()).hexdigest()[:12]
    folder = cache / f"{name}-{key}"
    cached_folder(folder, lambda staging: replace(task, folder=staging).prepare(edgewise))
    return replace(task, folder=folder)
