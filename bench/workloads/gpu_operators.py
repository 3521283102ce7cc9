"""The operators that a GPU is measured on, each as a Hone program and as PyTorch's best call.

They are written twice, rather than exported, so that the GPU's machine needs only PyTorch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

Shape = tuple[int, ...]
TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16}


@dataclass
class Workload:
    """A model's file, and the same computation for PyTorch."""

    model: Path
    inputs: dict[str, Any]
    weights: list[Any]
    reference: Callable[..., Any]  # Takes the inputs, then the weights.


def draw_weight(shape: Shape, dtype: str, random: Any) -> Any:
    weight = torch.randn(shape, generator=random) / math.sqrt(math.prod(shape[1:]))
    return weight.to(TORCH_TYPES[dtype])


@dataclass
class Operator:
    """`hone` is an expression of the inputs a, b and c, and the weights w and bias."""

    hone: str
    reference: Callable[..., Any]
    inputs: list[Shape]
    weights: list[Shape] = field(default_factory=list)

    def write(self, stem: Path, dtype: str) -> Workload:
        random = torch.Generator().manual_seed(0)
        inputs = {
            name: torch.randn(shape, generator=random).to(TORCH_TYPES[dtype])
            for name, shape in zip("abc", self.inputs, strict=False)
        }
        weights = [draw_weight(shape, dtype, random) for shape in self.weights]
        parameters = ", ".join(f"{name}: {dtype}{list(x.shape)}" for name, x in inputs.items())
        constants = "".join(
            f'  {name}: {dtype}{list(each.shape)} = constant("{each.numpy().tobytes().hex()}")\n'
            for name, each in zip(["w", "bias"], weights, strict=False)
        )
        model = stem.with_suffix(".hone")
        model.write_text(f"fn main({parameters}) {{\n{constants}  return {self.hone}\n}}\n")
        return Workload(model, inputs, weights, self.reference)


def matmul(rows: int, depth: int, columns: int, batch: int = 0) -> Operator:
    outer = (batch,) if batch else ()
    return Operator("matmul(a, b)", torch.matmul, [(*outer, rows, depth), (*outer, depth, columns)])


def dense(rows: int, features: int, results: int) -> Operator:
    weights: list[Shape] = [(results, features), (results,)]
    return Operator("dense(a, w, bias)", functional.linear, [(rows, features)], weights)


def dense_gelu(rows: int, features: int, results: int) -> Operator:
    plain = dense(rows, features, results)
    return Operator(
        f"gelu({plain.hone})",
        lambda *tensors: functional.gelu(plain.reference(*tensors)),
        plain.inputs,
        plain.weights,
    )


def conv_relu(
    size: int, channels: int, filters: int, window: int, stride: int = 1, groups: int = 1
) -> Operator:
    padding = window // 2
    return Operator(
        f"relu(conv2d(a, w, bias, strides={stride}, padding={padding}, groups={groups}))",
        lambda x, w, bias: functional.conv2d(x, w, bias, stride, padding, 1, groups).relu_(),
        [(1, channels, size, size)],
        [(filters, channels // groups, window, window), (filters,)],
    )


def softmax(*shape: int) -> Operator:
    return Operator("softmax(a, axis=-1)", lambda x: x.softmax(-1), [shape])


def add_layer_norm(rows: int, width: int) -> Operator:
    return Operator(
        "layer_norm(a + b, w, bias)",
        lambda a, b, w, bias: functional.layer_norm(a + b, w.shape, w, bias),
        [(rows, width)] * 2,
        [(width,)] * 2,
    )


def attention(batch: int, heads: int, length: int, depth: int, causal: bool = False) -> Operator:
    scores = f"matmul(a, permute_dims(b, axes=[0, 1, 3, 2])) * {depth**-0.5}"
    if causal:
        places = f"arange(stop={length})"
        scores = f"select(expand_dims({places}, axis=1) >= {places}, {scores}, -inf)"
    return Operator(
        f"matmul(softmax({scores}, axis=-1), c)",
        partial(functional.scaled_dot_product_attention, is_causal=causal),
        [(batch, heads, length, depth)] * 3,
    )


def map_reduce(*shape: int) -> Operator:
    return Operator(
        "sum(sqrt(exp(a)), axis=[1, 2, 3])", lambda x: x.exp().sqrt().sum((1, 2, 3)), [shape]
    )


# Each is a function and its arguments, so that a rehearsal can shrink them.
OPERATORS: dict[str, partial[Operator]] = {
    "matmul_1024": partial(matmul, 1024, 1024, 1024),
    "matmul_prime": partial(matmul, 251, 509, 127),
    "matmul_batch": partial(matmul, 128, 64, 128, batch=12),
    "dense_gelu": partial(dense_gelu, 128, 768, 3072),
    "dense_skinny": partial(dense, 7, 1024, 1000),
    "dense_vector": partial(dense, 1, 4096, 4096),
    "conv7x7_stem": partial(conv_relu, 224, 3, 64, 7, stride=2),
    "conv3x3_56": partial(conv_relu, 56, 64, 64, 3),
    "conv3x3_14": partial(conv_relu, 14, 256, 256, 3),
    "conv3x3_stride2": partial(conv_relu, 56, 128, 128, 3, stride=2),
    "conv1x1_14": partial(conv_relu, 14, 256, 1024, 1),
    "depthwise_56": partial(conv_relu, 56, 144, 144, 3, groups=144),
    "softmax": partial(softmax, 12, 128, 128),
    "add_layer_norm": partial(add_layer_norm, 512, 768),
    "attention": partial(attention, 1, 12, 512, 64),
    "map_reduce": partial(map_reduce, 128, 24, 128, 24),
}
