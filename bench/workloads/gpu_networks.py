"""ResNet-50 and BERT with random weights, as ONNX files and as PyTorch's calls.

A network is a function of `Layers`. One kind of those writes a graph and draws its weights, and the
other runs PyTorch on the same weights.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bench.workloads.gpu_operators import TORCH_TYPES, Shape, Workload, draw_weight
from bench.workloads.onnx_writer import OnnxWriter


class OnnxLayers:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.graph = OnnxWriter()
        self.random = torch.Generator().manual_seed(0)
        self.weights: list[Any] = []

    def keep(self, weight: Any) -> str:
        self.weights.append(weight)
        return self.graph.constant(weight.numpy())

    def weight(self, *shape: int) -> str:
        return self.keep(draw_weight(shape, self.dtype, self.random))

    def near(self, mean: float, count: int) -> str:
        return self.keep(mean + draw_weight((count,), self.dtype, self.random) / 10)

    def conv(self, x: Any, channels: int, filters: int, window: int, stride: int = 1) -> Any:
        w, bias = self.weight(filters, channels, window, window), self.near(0, filters)
        return self.graph.node("Conv", x, w, bias, strides=[stride] * 2, pads=[window // 2] * 4)

    def dense(self, x: Any, features: int, results: int) -> Any:
        w = self.graph.node("Transpose", self.weight(results, features))
        return self.add(self.graph.node("MatMul", x, w), self.near(0, results))

    def add(self, x: Any, y: Any) -> Any:
        return self.graph.node("Add", x, y)

    def relu(self, x: Any) -> Any:
        return self.graph.node("Relu", x)

    def gelu(self, x: Any) -> Any:
        return self.graph.node("Gelu", x)

    def max_pool(self, x: Any) -> Any:
        return self.graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_of_pixels(self, x: Any) -> Any:
        return self.graph.node("Flatten", self.graph.node("GlobalAveragePool", x))

    def layer_norm(self, x: Any, width: int) -> Any:
        return self.graph.node("LayerNormalization", x, self.near(1, width), self.near(0, width))

    def attention(self, factors: Iterable[Any], heads: int, depth: int) -> Any:
        node = self.graph.node
        q, k, v = (self.graph.reshape(x, 0, 0, heads, depth) for x in factors)
        q, v = (node("Transpose", x, perm=[0, 2, 1, 3]) for x in (q, v))
        scores = node("MatMul", q, node("Transpose", k, perm=[0, 2, 3, 1]))
        scale = self.graph.constant(np.array(depth**-0.5, self.weights[0].numpy().dtype))
        y = node("MatMul", node("Softmax", node("Mul", scores, scale)), v)
        return self.graph.reshape(node("Transpose", y, perm=[0, 2, 1, 3]), 0, 0, heads * depth)


class TorchLayers:
    """It takes the weights in the order in which `OnnxLayers` drew them."""

    def __init__(self, weights: Iterable[Any]) -> None:
        self.weight = partial(next, iter(weights))

    def conv(self, x: Any, channels: int, filters: int, window: int, stride: int = 1) -> Any:
        return functional.conv2d(x, self.weight(), self.weight(), stride, window // 2)

    def dense(self, x: Any, features: int, results: int) -> Any:
        return functional.linear(x, self.weight(), self.weight())

    def add(self, x: Any, y: Any) -> Any:
        return x.add_(y)

    def relu(self, x: Any) -> Any:
        return x.relu_()

    def gelu(self, x: Any) -> Any:
        return functional.gelu(x)

    def max_pool(self, x: Any) -> Any:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Any) -> Any:
        return x.mean((2, 3))

    def layer_norm(self, x: Any, width: int) -> Any:
        return functional.layer_norm(x, (width,), self.weight(), self.weight())

    def attention(self, factors: Iterable[Any], heads: int, depth: int) -> Any:
        q, k, v = (x.unflatten(2, (heads, depth)).transpose(1, 2) for x in factors)
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


Layers = OnnxLayers | TorchLayers


@dataclass
class Network:
    function: Callable[[Layers, Any], Any]
    input: Shape

    def write(self, stem: Path, dtype: str) -> Workload:
        layers = OnnxLayers(dtype)
        x = torch.randn(self.input, generator=layers.random).to(TORCH_TYPES[dtype])
        y = self.function(layers, layers.graph.input("x", x.numpy()))
        model = stem.with_suffix(".onnx")
        model.write_bytes(layers.graph.model(y, x.numpy().dtype.name))
        # cuDNN's tensor cores want the channels last.
        x, *weights = (
            each.contiguous(memory_format=torch.channels_last) if each.dim() == 4 else each
            for each in [x, *layers.weights]
        )
        return Workload(
            model, {"x": x}, weights, lambda x, *given: self.function(TorchLayers(given), x)
        )


def resnet(batch: int, size: int = 224, width: int = 64, blocks: Shape = (3, 4, 6, 3)) -> Network:
    """Its batch normalisations are folded into the convolutions."""

    def function(n: Layers, x: Any) -> Any:
        x, channels = n.max_pool(n.relu(n.conv(x, 3, width, 7, 2))), width
        for group, count in enumerate(blocks):
            inner = width << group
            for block in range(count):
                stride = 2 if group > 0 and block == 0 else 1
                y = n.relu(n.conv(x, channels, inner, 1))
                y = n.conv(n.relu(n.conv(y, inner, inner, 3, stride)), inner, 4 * inner, 1)
                skip = x if block > 0 else n.conv(x, channels, 4 * inner, 1, stride)
                x, channels = n.relu(n.add(y, skip)), 4 * inner
        return n.dense(n.mean_of_pixels(x), channels, 1000)

    return Network(function, (batch, 3, size, size))


def bert(
    batch: int, length: int = 128, heads: int = 12, depth: int = 64, layers: int = 12
) -> Network:
    """The encoder, from the embeddings on."""
    width = heads * depth

    def function(n: Layers, x: Any) -> Any:
        for _ in range(layers):
            y = n.attention([n.dense(x, width, width) for _ in "qkv"], heads, depth)
            x = n.layer_norm(n.add(n.dense(y, width, width), x), width)
            y = n.dense(n.gelu(n.dense(x, width, 4 * width)), 4 * width, width)
            x = n.layer_norm(n.add(y, x), width)
        return x

    return Network(function, (batch, length, width))
