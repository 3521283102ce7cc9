"""Finds the models that a command line names, and makes inputs for any of them."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from bench.harness.tensors import Inputs


def find_models(parser: argparse.ArgumentParser, paths: Iterable[Path]) -> list[Path]:
    """A folder stands for every ONNX file below it."""
    models = []
    for path in paths:
        found = [path] if path.is_file() else sorted(path.rglob("*.onnx"))
        if not found:
            parser.error(f"{path} is not an ONNX file, and holds none")
        models += found
    return models


def add_dim_flag(parser: argparse.ArgumentParser) -> None:
    """Gives `dim` as pairs of a name and a size."""

    def pair(text: str) -> tuple[str, int]:
        name, _, size = text.rpartition("=")
        if not name or not size.isdecimal():
            raise argparse.ArgumentTypeError(f"it takes NAME=N, not {text}")
        return name, int(size)

    meaning = "a symbolic dimension's size"
    parser.add_argument(
        "--dim", action="append", default=[], type=pair, metavar="NAME=N", help=meaning
    )


def load_graph(model: Path) -> onnx.GraphProto:
    return onnx.load(model, load_external_data=False).graph


def random_inputs(graph: onnx.GraphProto, sizes: dict[str, int], seed: int = 0) -> Inputs:
    """Floats are normal. Integers are 0 or 1, which serves as an index and as a mask."""
    random = np.random.default_rng(seed)
    weights = {weight.name for weight in graph.initializer}
    inputs: Inputs = {}
    for value in (value for value in graph.input if value.name not in weights):
        dims = value.type.tensor_type.shape.dim
        if missing := [dim.dim_param for dim in dims if dim.dim_param not in ("", *sizes)]:
            raise RuntimeError(f"give a size with --dim {missing[0]}=N")
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in dims]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        drawn = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        inputs[value.name] = np.asarray(drawn, dtype)
    return inputs
