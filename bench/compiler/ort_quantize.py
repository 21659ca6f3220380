"""ONNX Runtime's static quantizer, as a command, so that its time and memory can be measured."""

import argparse
import logging
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession, quantization

# Relu and Clip are folded into the preceding output's range.
CONV_AND_MATMUL = ["Conv", "Gemm", "MatMul", "Relu", "Clip"]


class CalibrationReader:
    def __init__(self, name: str, file: Path) -> None:
        self._name, self._rows = name, np.load(file, mmap_mode="r")
        self.set_range(0, len(self))

    def __len__(self) -> int:
        return len(self._rows)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._left = iter(range(start_index, min(end_index, len(self))))

    def get_next(self) -> dict[str, Any] | None:
        index = next(self._left, None)
        return None if index is None else {self._name: np.array(self._rows[index : index + 1])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "samples", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--method", default="MinMax")
    parser.add_argument(
        "--conv-and-matmul-only", action="store_true", help="leave the other operators in float"
    )
    parser.add_argument(
        "--at-once", type=int, help="samples whose activations are held together; default: all"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    name = InferenceSession(arguments.model).get_inputs()[0].name
    quantization.quantize_static(
        arguments.model,
        arguments.output,
        CalibrationReader(name, arguments.samples),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        op_types_to_quantize=CONV_AND_MATMUL if arguments.conv_and_matmul_only else None,
        calibrate_method=quantization.CalibrationMethod[arguments.method],
        extra_options={"CalibStridedMinMax": arguments.at_once} if arguments.at_once else {},
    )


if __name__ == "__main__":
    main()
