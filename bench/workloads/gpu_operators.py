"""The operators that a GPU is measured on, each as a Hone program and as PyTorch's best call.

They are written twice, rather than exported, so that the GPU's machine needs only PyTorch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional

Shape = tuple[int, ...]


@dataclass
class Workload:
    """`hone` is an expression of the inputs a, b and c, and the weights w and bias."""

    hone: str
    reference: Callable[..., Any]  # Takes the inputs, then the weights.
    inputs: list[Shape]
    weights: list[Shape] = field(default_factory=list)

    def tensors(self) -> tuple[list[Any], list[Any]]:
        random = torch.Generator().manual_seed(0)
        inputs = [torch.randn(shape, generator=random) for shape in self.inputs]
        weights = [
            torch.randn(shape, generator=random) / math.sqrt(math.prod(shape[1:]))
            for shape in self.weights
        ]
        return inputs, weights

    def program(self, weights: list[Any], result: Shape) -> str:
        parameters = [f"{n}: f32{list(s)}" for n, s in zip("abc", self.inputs, strict=False)]
        constants = "".join(
            f'  {name}: f32{list(each.shape)} = constant("{each.numpy().tobytes().hex()}")\n'
            for name, each in zip(["w", "bias"], weights, strict=False)
        )
        signature = f"fn main({', '.join(parameters)}) -> f32{list(result)}"
        return f"{signature} {{\n{constants}  return {self.hone}\n}}\n"


def matmul(a: Shape, b: Shape) -> Workload:
    return Workload("matmul(a, b)", torch.matmul, [a, b])


def dense(rows: int, features: int, results: int) -> Workload:
    weights: list[Shape] = [(results, features), (results,)]
    return Workload("dense(a, w, bias)", functional.linear, [(rows, features)], weights)


def dense_gelu(rows: int, features: int, results: int) -> Workload:
    plain = dense(rows, features, results)
    return Workload(
        f"gelu({plain.hone})",
        lambda *tensors: functional.gelu(plain.reference(*tensors)),
        plain.inputs,
        plain.weights,
    )


def conv_relu(
    size: int, channels: int, filters: int, window: int, stride: int = 1, groups: int = 1
) -> Workload:
    padding = window // 2
    return Workload(
        f"relu(conv2d(a, w, bias, strides={stride}, padding={padding}, groups={groups}))",
        lambda x, w, bias: functional.conv2d(x, w, bias, stride, padding, 1, groups).relu_(),
        [(1, channels, size, size)],
        [(filters, channels // groups, window, window), (filters,)],
    )


LARGE_MATMUL = matmul((4096, 4096), (4096, 4096))

OPERATORS = {
    "matmul_1024": matmul((1024, 1024), (1024, 1024)),
    "matmul_prime": matmul((251, 509), (509, 127)),
    "matmul_batch": matmul((12, 128, 64), (12, 64, 128)),
    "dense_gelu": dense_gelu(128, 768, 3072),
    "dense_skinny": dense(7, 1024, 1000),
    "dense_vector": dense(1, 4096, 4096),
    "conv7x7_stem": conv_relu(224, 3, 64, 7, stride=2),
    "conv3x3_56": conv_relu(56, 64, 64, 3),
    "conv3x3_14": conv_relu(14, 256, 256, 3),
    "conv3x3_stride2": conv_relu(56, 128, 128, 3, stride=2),
    "conv1x1_14": conv_relu(14, 256, 1024, 1),
    "depthwise_56": conv_relu(56, 144, 144, 3, groups=144),
    "softmax": Workload("softmax(a, axis=-1)", lambda x: x.softmax(-1), [(12, 128, 128)]),
    "add_layer_norm": Workload(
        "layer_norm(a + b, w, bias)",
        lambda a, b, w, bias: functional.layer_norm(a + b, w.shape, w, bias),
        [(512, 768)] * 2,
        [(768,)] * 2,
    ),
    "attention": Workload(
        "matmul(softmax(matmul(a, permute_dims(b, axes=[0, 1, 3, 2])) / 8.0, axis=-1), c)",
        functional.scaled_dot_product_attention,
        [(1, 12, 512, 64)] * 3,
    ),
    "map_reduce": Workload(
        "sum(sqrt(exp(a)), axis=[1, 2, 3])",
        lambda x: x.exp().sqrt().sum((1, 2, 3)),
        [(128, 24, 128, 24)],
    ),
}
