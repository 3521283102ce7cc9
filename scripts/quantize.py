#!/usr/bin/env python3
"""Quantises an ONNX file to 8 bits with ONNX Runtime's own tool, for benchmarks.

It calibrates on random inputs like those of benchmark.py, so the result shows speed and agreement
between engines, and says nothing of accuracy on real data.
"""

import argparse
import os
from pathlib import Path

import onnx
from benchmark import random_inputs
from peers import Inputs

FORMATS = {"qdq": "QDQ", "qoperator": "QOperator"}
TYPES = {"i8": "QInt8", "u8": "QUInt8"}


class OneSample:
    """What `quantize_static` takes as a reader of calibration data."""

    def __init__(self, inputs: Inputs) -> None:
        self.left = [inputs]

    def get_next(self) -> Inputs | None:
        return self.left.pop() if self.left else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path)
    add("output", type=Path)
    add("--format", choices=FORMATS, default="qdq", help="how the file is written (qdq)")
    add("--activations", choices=TYPES, default="i8", help="their type (i8)")
    add("--per-channel", action="store_true", help="give each output channel its own scale")
    add("--dim", action="append", default=[], metavar="NAME=N", help="a symbolic dimension's size")
    options = parser.parse_args()
    try:
        sizes = {name: int(size) for name, size in (d.rsplit("=", 1) for d in options.dim)}
        inputs = random_inputs(onnx.load(options.model, load_external_data=False).graph, sizes)
    except ValueError:
        parser.error("--dim takes NAME=N")
    except (OSError, RuntimeError) as error:
        parser.error(str(error))

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime import quantization

    onnxruntime.disable_telemetry_events()
    quantization.quantize_static(
        options.model,
        options.output,
        OneSample(inputs),
        quant_format=quantization.QuantFormat[FORMATS[options.format]],
        activation_type=quantization.QuantType[TYPES[options.activations]],
        per_channel=options.per_channel,
    )


if __name__ == "__main__":
    main()
