"""Quantises an ONNX file to 8 bits with ONNX Runtime's own tool, for benchmarks.

It calibrates on random inputs like those of scripts/benchmark, so the result shows speed and
agreement between engines, and says nothing of accuracy on real data.
"""

import argparse
from pathlib import Path

from bench.harness.tensors import Inputs
from bench.workloads.inputs import add_dim_flag, load_graph, random_inputs

FORMATS = {"qdq": "QDQ", "qoperator": "QOperator"}
TYPES = {"i8": "QInt8", "u8": "QUInt8"}


class OneSample:
    """What `quantize_static` takes as a reader of calibration data."""

    def __init__(self, inputs: Inputs) -> None:
        self.left = [inputs]

    def get_next(self) -> Inputs | None:
        return self.left.pop() if self.left else None


def quantize(
    model: Path,
    output: Path,
    inputs: Inputs,
    form: str = "qdq",
    activations: str = "i8",
    per_channel: bool = False,
) -> None:
    import onnxruntime
    from onnxruntime import quantization

    onnxruntime.disable_telemetry_events()
    quantization.quantize_static(
        model,
        output,
        OneSample(inputs),
        quant_format=quantization.QuantFormat[FORMATS[form]],
        activation_type=quantization.QuantType[TYPES[activations]],
        per_channel=per_channel,
    )


def main() -> None:
    parser = argparse.ArgumentParser("scripts/quantize.py", description=__doc__)
    add = parser.add_argument
    add("model", type=Path)
    add("output", type=Path)
    add("--format", choices=FORMATS, default="qdq", help="how the file is written (qdq)")
    add("--activations", choices=TYPES, default="i8", help="their type (i8)")
    add("--per-channel", action="store_true", help="give each output channel its own scale")
    add_dim_flag(parser)
    options = parser.parse_args()
    try:
        inputs = random_inputs(load_graph(options.model), dict(options.dim))
    except (OSError, RuntimeError) as error:
        parser.error(str(error))
    quantize(
        options.model,
        options.output,
        inputs,
        options.format,
        options.activations,
        options.per_channel,
    )
