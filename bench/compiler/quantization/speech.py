"""Speech recognition and streamed voice activity detection, on clips from LibriSpeech."""

import itertools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import soundfile
from numpy.typing import NDArray

from bench.common.program import Program
from bench.compiler.quantization.engines import onnxruntime_engine
from bench.compiler.quantization.task import Arrays, Engine, TensorTask, save_samples

SAMPLE_RATE = 16000


def word_errors(expected: list[str], found: list[str]) -> int:
    """The edit distance between two lists of words."""
    row = list(range(len(found) + 1))
    for word in expected:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(found):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


class LibriSpeech(TensorTask):
    domain = "speech"

    def datasets(self) -> list[Path]:
        return [self.data / "librispeech/transcripts.tsv", *sorted(self.data.glob("librispeech/*.flac"))]

    def clips(self) -> list[tuple[NDArray[np.float32], str]]:
        """Each clip's waveform and transcript."""
        listing = self.datasets()[0]
        rows = (line.split("\t") for line in listing.read_text("utf-8").splitlines())
        return [(soundfile.read(listing.with_name(name), dtype="float32")[0], text) for name, text in rows]


class Recognition(LibriSpeech):
    """Greedy CTC decoding. The clips that fit the model's input are scored, and longer clips calibrate."""

    metric = "wer"

    def prepare(self, edgewise: Program) -> None:
        shutil.copyfile(self.source, self.model)
        port = onnx.load(self.model).graph.input[0]
        length = port.type.tensor_type.shape.dim[1].dim_value

        def sample(wave: NDArray[np.float32]) -> Arrays:
            normalized = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
            return {port.name: np.pad(normalized, (0, length - len(wave)))[None]}

        clips = self.clips()
        test = [(wave, text) for wave, text in clips if len(wave) <= length]
        longer = [wave for wave, _ in clips if len(wave) > length]
        # The calibration clips are cut to various lengths, so that they are padded as real inputs are.
        cuts = np.linspace(length // 3, length, len(longer), dtype=int)
        save_samples(self.calibration, [sample(wave[:cut]) for wave, cut in zip(longer, cuts, strict=True)])
        save_samples(self.test, [sample(wave) for wave, _ in test], [text for _, text in test])

    def score(self, outputs: NDArray[Any], reference: NDArray[Any]) -> float:
        vocabulary = json.loads(self.source.with_suffix(".json").read_text())
        # "|" separates words, and the tokens in angle brackets, the blank among them, stand for no text.
        letters = {index: token.replace("|", " ") for token, index in vocabulary.items() if token[0] != "<"}
        errors = words = 0
        for logits, transcript in zip(outputs, self.labels, strict=True):
            text = "".join(letters.get(index, "") for index, _ in itertools.groupby(logits.argmax(1)))
            errors += word_errors(transcript.upper().split(), text.split())
            words += len(transcript.split())
        return errors / words


class VoiceActivity(LibriSpeech):
    """Silero VAD. A variant carries its own state through each clip, so its errors can accumulate."""

    metric = "flipped"
    CONTEXT, CHUNK, STATE_SHAPE = 64, 512, (2, 1, 128)

    def _stream(self, engine: Engine, wave: NDArray[np.float32]) -> Iterator[tuple[Arrays, NDArray[Any]]]:
        """Each step's inputs and its speech probability."""
        padded, state = np.pad(wave, (self.CONTEXT, 0)), np.zeros(self.STATE_SHAPE, np.float32)
        for start in range(0, len(wave) - self.CHUNK + 1, self.CHUNK):
            inputs = {"input": padded[None, start : start + self.CONTEXT + self.CHUNK], "state": state}
            probability, state = engine(inputs)
            yield inputs, probability

    def prepare(self, edgewise: Program) -> None:
        fixed = ("--shape", f"input=1x{self.CONTEXT + self.CHUNK}", "--const", f"sr={SAMPLE_RATE}")
        edgewise.call("quantize", self.source, "--recipe", "fp32", *fixed, "-o", self.model)
        engine = onnxruntime_engine(self.model, threads=1)
        steps = [inputs for wave, _ in self.clips()[::10] for inputs, _ in self._stream(engine, wave)]
        save_samples(self.calibration, steps[:: len(steps) // 100][:100])

    def outputs(self, engine: Engine, every: int = 1) -> NDArray[Any]:
        steps = (step for wave, _ in self.clips()[1::5] for step in self._stream(engine, wave))
        return np.concatenate([probability for _, probability in steps])[::every]

    def sqnr_stride(self) -> int:
        return 1

    def score(self, outputs: NDArray[Any], reference: NDArray[Any]) -> float:
        return float(((outputs > 0.5) != (reference > 0.5)).mean())
