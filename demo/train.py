"""Trains the demo's Fashion-MNIST classifier and writes it as ONNX. Needs torch, numpy and onnx."""

import argparse
import gzip
import math
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

EPOCHS = 10
BATCH = 128
SEED = 0


def read_idx(path: Path, header_bytes: int) -> Tensor:
    values = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)
    return torch.from_numpy(values.copy())


def read_split(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    images = read_idx(folder / f"{split}-images-idx3-ubyte.gz", header_bytes=16)
    labels = read_idx(folder / f"{split}-labels-idx1-ubyte.gz", header_bytes=8)
    return images.reshape(-1, 1, 28, 28) / 255, labels.long()


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + super().forward(x))


def separable_block(channels: int) -> nn.Module:
    return Residual(conv(channels, channels, 3, groups=channels), nn.ReLU(), conv(channels, channels, 1))


def inverted_block(channels: int, wide: int) -> nn.Module:
    return Residual(
        conv(channels, wide, 1),
        nn.ReLU(),
        conv(wide, wide, 3, groups=wide),
        nn.ReLU(),
        conv(wide, channels, 1),
    )


def network() -> nn.Module:
    return nn.Sequential(
        conv(1, 32, 5, stride=2),  # 14x14
        nn.ReLU(),
        separable_block(32),
        conv(32, 64, 3, stride=2),  # 7x7
        nn.ReLU(),
        inverted_block(64, 96),
        separable_block(64),
        nn.AvgPool2d(3, stride=2),  # 3x3
        nn.Flatten(),
        nn.Dropout(0.1),
        nn.Linear(64 * 3 * 3, 10),
    )


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    steps = EPOCHS * math.ceil(len(images) / BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.008, total_steps=steps, pct_start=0.2)
    model.to(memory_format=torch.channels_last).train()
    for epoch in range(1, EPOCHS + 1):
        total_loss = 0.0
        for batch in torch.randperm(len(images)).split(BATCH):
            mirrored = torch.rand(len(batch), 1, 1, 1) < 0.25
            x = torch.where(mirrored, images[batch].flip(3), images[batch])
            loss = nn.functional.cross_entropy(model(x), labels[batch], label_smoothing=0.05)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item() * len(batch)
        print(f"epoch {epoch} of {EPOCHS}: loss {total_loss / len(images):.4f}", file=sys.stderr)
    model.to(memory_format=torch.contiguous_format).eval()


def top1(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        predictions = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH)])
    return float((predictions == labels).sum()) / len(labels)


def export(model: nn.Module, path: Path) -> None:
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 28, 28),),
        str(path),
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=13,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).with_name("fashion_mnist.onnx"))
    args = parser.parse_args()

    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # the order of sums, and so the weights, would depend on the thread count
    model = network()
    train(model, *read_split(args.data, "train"))
    export(model, args.output)
    # The schedule is fixed, and the test images are read only now, so they select nothing.
    print(f"{args.output}: top-1 {top1(model, *read_split(args.data, 't10k')):.2%} on the test images")


if __name__ == "__main__":
    main()
