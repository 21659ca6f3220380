"""The Python package with PyTorch, timm and Hugging Face's datasets. scripts/test-torch runs these."""

import itertools
import json
import subprocess
import sys

import datasets
import edgewise as ew
import numpy as np
import pytest
import timm
import torch
import torchvision
from harness import REPOSITORY, assert_close
from PIL import Image


class Mixer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.drop = torch.nn.BatchNorm2d(3), torch.nn.Dropout()

    def forward(self, image, gain=None):
        scores = self.drop(self.norm(image)).mean((2, 3))
        return scores if gain is None else scores * gain


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows(colours):
    lines = map(str.split, (colours / "labels.txt").read_text().splitlines())
    return [(Image.open(colours / name), int(label)) for name, label in lines]


def test_a_module_runs_as_in_eval_mode_and_is_left_as_it_was():
    module, image, gain = Mixer(), torch.rand(1, 3, 8, 8), torch.rand(3)
    module.drop.eval()
    for example in ((image, gain), {"gain": gain.numpy(), "image": image}):
        (scores,) = ew.Session(module, example=example).run({"image": image, "gain": gain})
        assert_close(scores, Mixer().eval()(image, gain).detach().numpy())
    assert module.norm.training and not module.drop.training
    with pytest.raises(ew.InvalidError, match="example="):
        ew.inspect(module)


def test_a_module_is_swept_over_a_data_loader(rows):
    tensors = [(torchvision.transforms.functional.to_tensor(image), label) for image, label in rows]
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1, bias=False), Mixer())
    torch.nn.init.dirac_(module[0].weight)
    for size in (8, None):
        loader = torch.utils.data.DataLoader(tensors, size, shuffle=True, num_workers=1)
        results = ew.sweep(module, loader, example=torch.rand(1, 3, 8, 8), recipes="int8", runs=1)
        assert [row["metrics"]["top1"] for row in results["results"]] == [0.8, 0.8]


def test_hugging_faces_datasets_in_memory_and_on_disk(edgewise, classifier, rows):
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["r", "g", "b"]))
    data = datasets.Dataset.from_list([{"image": image, "label": label} for image, label in rows], features)
    datasets.DatasetDict(train=data.select(range(9)), test=data).save_to_disk("saved")
    data.cast_column("image", datasets.Image()).to_parquet("set.parquet")
    for source in (data, "saved", "set.parquet"):
        scored = ew.evaluate(classifier, source, preprocess="unit")
        assert (scored["samples"], scored["metrics"]["top1"]) == (30, 0.8)


def test_timms_preprocessing_is_applied():
    """Each image's label is timm's own answer."""
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    random = np.random.default_rng(0)
    blots = [random.integers(0, 256, (side, side + 1, 3), np.uint8) for side in range(2, 42, 2)]
    images = [Image.fromarray(blot).resize((333, 250), Image.BICUBIC) for blot in blots]
    labels = model(torch.stack(list(map(transform, images)))).argmax(1)
    scored = ew.evaluate("timm/resnet18.a1_in1k", zip(images, labels, strict=True))
    assert scored["metrics"]["top1"] == 1 and len(set(labels.tolist())) > 3
    assert "bicubic" in json.dumps(scored["preprocess"])
    with pytest.raises(ew.InvalidError, match="timm has no model"):
        ew.inspect("timm/resnet19")


def test_the_example_goes_from_a_name_to_a_report(shared_data, tmp_path):
    command = [sys.executable, REPOSITORY / "examples/timm_to_report.py", shared_data / "imagenet"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert [line.split()[0] for line in lines[:3]] == ["fp32:", "fp16:", "int8:"]
    assert lines[3].startswith(("Ship out/", "Likely winner, unconfirmed: out/"))
    assert "resnet18.a1_in1k" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["edgewise._native", "onnx", "onnxruntime", "torch"]))[::3]
)
def test_it_imports_in_any_order(classifier, order):
    """conda's onnx needs conda's libstdc++, which PyPI's onnxruntime would not load if it came first."""
    script = "import numpy\n" if order[0] == "onnxruntime" else ""
    script += f"import {', '.join(order)}\n"
    script += "assert edgewise.Session('model.onnx').run(torch.ones(1, 3, 8, 8))[0].sum() == 3\n"
    script += "onnxruntime.InferenceSession(onnx.load('model.onnx').SerializeToString())"
    subprocess.run([sys.executable, "-c", script], check=True)
