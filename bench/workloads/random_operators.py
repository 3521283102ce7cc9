"""Writes operators with shapes drawn from a seed as ONNX files, for scripts/benchmark.

They show whether Hone's speed holds on shapes that nobody has worked on.
"""

import argparse
import math
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from bench.workloads.graph import Graph

CHANNELS = [24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 320]
WIDTHS = [256, 320, 384, 512, 640, 768, 1000, 1024, 1280, 1536]
# Smaller work would show the cost of calling a peer from Python, and larger takes long to time.
LEAST_PRODUCTS, MOST_PRODUCTS = 1e7, 6e8


class Case(Graph):
    """One operator's graph, with the sizes that name it and the products that it sums."""

    def __init__(self, draw: random.Random) -> None:
        super().__init__()
        self.draw = draw
        self.sizes: list[int] = []
        self.products = LEAST_PRODUCTS

    def between(self, least: int, most: int) -> int:
        self.sizes.append(round(least * (most / least) ** self.draw.random()))
        return self.sizes[-1]

    def one_of(self, choices: list[int]) -> int:
        self.sizes.append(self.draw.choice(choices))
        return self.sizes[-1]

    def weight(self, *shape: int) -> str:
        values = np.random.default_rng(shape).uniform(-0.1, 0.1, shape)
        return self.constant(values.astype(np.float32))


def matmul(case: Case) -> None:
    batch = case.one_of([1, 1, 4, 16])
    rows, depth, columns = (case.between(48, 900) for _ in range(3))
    case("MatMul", case.input(batch, rows, depth), case.input(batch, depth, columns))
    case.products = batch * rows * depth * columns


def large_product(case: Case) -> None:
    rows, depth, columns = (case.between(600, 2000) for _ in range(3))
    case("MatMul", case.input(rows, depth), case.input(depth, columns))


def dense(case: Case) -> None:
    rows, depth, columns = case.between(2, 400), case.one_of(WIDTHS), case.one_of(WIDTHS)
    product = case("MatMul", case.input(rows, depth), case.weight(depth, columns))
    case("Relu", case("Add", product, case.weight(columns)))
    case.products = rows * depth * columns


def convolution(window: int, stride: int = 1, group: int = 0) -> Callable[[Case], None]:
    """`group` is the channels in each group, or 0 for one group of all."""

    def build(case: Case) -> None:
        size, channels = case.between(10, 100), case.one_of(CHANNELS)
        outputs, depth = (channels, group) if group else (case.one_of(CHANNELS), channels)
        result = case(
            "Conv",
            case.input(1, channels, size, size),
            case.weight(outputs, depth, window, window),
            case.weight(outputs),
            strides=[stride] * 2,
            pads=[window // 2] * 4,
            group=channels // depth,
        )
        case("Relu", result)
        case.products = (size * window / stride) ** 2 * outputs * max(depth, 8)

    return build


def softmax(case: Case) -> None:
    case("Softmax", case.input(case.between(200, 2000), case.between(50, 1500)))


def layer_norm(case: Case) -> None:
    rows, width = case.between(100, 1000), case.one_of(WIDTHS)
    total = case("Add", case.input(rows, width), case.input(rows, width))
    case("LayerNormalization", total, case.weight(width), case.weight(width))


def attention(case: Case) -> None:
    heads, length, depth = case.between(2, 16), case.between(50, 700), case.one_of([32, 64, 80])
    queries, keys, values = (case.input(1, heads, length, depth) for _ in range(3))
    scores = case("MatMul", queries, case("Transpose", keys, perm=[0, 1, 3, 2]))
    scaled = case("Mul", scores, case.constant(np.array(1 / math.sqrt(depth), np.float32)))
    case("MatMul", case("Softmax", scaled), values)
    case.products = 2 * heads * length * length * depth


def map_reduce(case: Case) -> None:
    values = case("Tanh", case.input(*(case.between(30, 300) for _ in range(3))))
    case("ReduceSum", values, case.constant(np.array([case.one_of([0, 1, 2])])))


FAMILIES = {
    "matmul": matmul,
    "dense": dense,
    "conv1x1": convolution(1),
    "conv3x3": convolution(3),
    "conv5x5": convolution(5),
    "strided": convolution(3, stride=2),
    "grouped": convolution(3, group=8),
    "depthwise": convolution(3, group=1),
    "softmax": softmax,
    "norm": layer_norm,
    "attention": attention,
    "reduce": map_reduce,
}


def draw_case(build: Callable[[Case], None], draw: random.Random) -> Case:
    while True:
        case = Case(draw)
        build(case)
        if LEAST_PRODUCTS <= case.products <= MOST_PRODUCTS:
            return case


def main() -> None:
    parser = argparse.ArgumentParser("scripts/random_operators.py", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=2, help="shapes from each family (2)")
    parser.add_argument("--large", action="store_true", help="only large products of two inputs")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    draw = random.Random(options.seed)
    families = {"product": large_product} if options.large else FAMILIES
    for family, build in families.items():
        for _ in range(options.count):
            case = draw_case(build, draw)
            name = f"{family}_{'x'.join(map(str, case.sizes))}.onnx"
            model = case.model(case.nodes[-1].output)
            onnx.save(onnx.shape_inference.infer_shapes(model), options.folder / name)
