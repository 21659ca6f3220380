"""Text encoders: sentiment on SST-2, and sentence similarity on STS-B."""

import csv
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.stats import spearmanr
from tokenizers import Tokenizer

from bench.common.program import Program
from bench.compiler.quantization.task import Arrays, Classification, TensorTask, save_samples


def tokenize(model: Path, sentences: list[str]) -> list[Arrays]:
    """Pads or cuts each sentence to the model's length, with the tokenizer that lies beside the model."""
    length = onnx.load(model).graph.input[0].type.tensor_type.shape.dim[1].dim_value
    tokenizer = Tokenizer.from_file(str(model.with_suffix(".json")))
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    return [
        {"input_ids": np.array([tokens.ids]), "attention_mask": np.array([tokens.attention_mask])}
        for tokens in tokenizer.encode_batch(sentences)
    ]


class Sst2(Classification):
    """Every ninth sentence calibrates, and the rest are scored."""

    domain = "text"

    def datasets(self) -> list[Path]:
        return [self.data / "text/sst2_dev.tsv"]

    def prepare(self, edgewise: Program) -> None:
        shutil.copyfile(self.source, self.model)
        rows = [line.split("\t") for line in self.datasets()[0].read_text("utf-8").splitlines()]
        test = [row for index, row in enumerate(rows) if index % 9]
        for file, part in ((self.calibration, rows[::9]), (self.test, test)):
            samples = tokenize(self.source, [sentence for sentence, _ in part])
            save_samples(file, samples, [int(label) for _, label in part])


class StsB(TensorTask):
    """Every fourth pair is scored, and 100 sentences that occur in no scored pair calibrate."""

    domain = "text"
    metric = "spearman"

    def datasets(self) -> list[Path]:
        return [self.data / "text/stsb-en-test.csv"]

    def prepare(self, edgewise: Program) -> None:
        shutil.copyfile(self.source, self.model)
        pairs = list(csv.reader(self.datasets()[0].read_text("utf-8").splitlines()))
        test = [sentence for pair in pairs[::4] for sentence in pair[:2]]
        others = sorted({sentence for pair in pairs for sentence in pair[:2]}.difference(test))
        save_samples(self.calibration, tokenize(self.source, others[:: len(others) // 100][:100]))
        save_samples(self.test, tokenize(self.source, test), [float(pair[2]) for pair in pairs[::4]])

    def score(self, outputs: NDArray[Any], reference: NDArray[Any]) -> float:
        masks = np.concatenate([sample["attention_mask"] for sample in self.test_samples])
        embeddings = (outputs * masks[..., None]).sum(1)  # the mean's divisor cancels in the cosine
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        return float(spearmanr((embeddings[::2] * embeddings[1::2]).sum(1), self.labels).statistic)
