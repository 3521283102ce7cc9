"""Runs a part of a graph in Hone, with its weights as constants for as long as they stay."""

import contextlib
import logging
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

import hone
from hone._request import Options
from hone._torch.digests import digest_of
from hone._torch.operators import reshape
from hone._torch.translate import is_plain_size, is_tensor, translate_graph
from hone._torch.writer import Unsupported, Writer, formula_of

# Past this many changes, weights become ordinary inputs. Training or a cache would change them in
# every call.
MOST_CHANGES = 2
# One graph may serve many modules of a class, each with its own weights.
MOST_SETS_OF_WEIGHTS = 128

# By their number of threads. Parts run one after another, so they share workers and memory.
_executors: dict[int, threading.local] = defaultdict(threading.local)


def memory_order(like: Any) -> list[int] | None:
    """The axes from the outermost, if the tensor is a dense one with its axes permuted."""
    left = [axis for axis in range(like.ndim) if not statically_known_true(like.shape[axis] == 1)]
    order: list[int] = []
    stride = 1
    while left:
        inner = [axis for axis in left if statically_known_true(like.stride(axis) == stride)]
        if not inner:
            return None
        left.remove(inner[-1])
        order.insert(0, inner[-1])
        stride *= like.shape[inner[-1]]
    ones = [axis for axis in range(like.ndim) if axis not in order]
    return None if order == sorted(order) else ones + order


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@dataclass(frozen=True)
class Compiled:
    module: hone.Module
    # For each of the module's inputs, the argument's place, and a tensor's order in memory.
    inputs: list[tuple[int, list[int] | None]]
    # For each output, its type, and where its axes lie in memory.
    outputs: list[tuple[Any, list[int] | None]]

    def __call__(self, args: Sequence[Any]) -> list[Any]:
        given = []
        for place, order in self.inputs:
            arg = args[place]
            if isinstance(arg, int):
                arg = torch.empty((0, arg), dtype=torch.bool)
            given.append(arg if order is None else arg.permute(order))
        results = []
        for result, (dtype, axes) in zip(self.module.run(given), self.outputs, strict=True):
            y = torch.as_tensor(result, dtype=dtype)  # With no inputs, it is NumPy's.
            results.append(y if axes is None else y.permute(axes))
        return results


def compile_written(writer: Writer, outputs: Sequence[str], options: Options) -> hone.Module:
    with tempfile.TemporaryDirectory(prefix="hone-") as folder:
        writer.save(outputs, Path(folder, "torch.onnx"))
        return hone.compile(Path(folder, "torch.onnx"), **options)


def check_options(options: Options) -> None:
    """Raises for a bad one, which would otherwise pass for the refusal of each part."""
    writer = Writer()
    writer.add_input("x", torch.float32, [])
    compile_written(writer, ["x"], {**options, "dims": None})


def compile_part(graph: GraphModule, weights: dict[int, Any], options: Options) -> Compiled:
    """A tensor crosses in the order in which it lies in memory, so it is not copied."""
    writer = Writer()
    placeholders: list[Node] = graph.graph.find_nodes(op="placeholder")
    names: dict[Node, Any] = {}
    inputs: list[tuple[int, list[int] | None]] = []
    for place, node in enumerate(placeholders):
        like = node.meta["val"]
        if place in weights:
            names[node] = writer.constant(weights[place], like.dtype)
        elif is_tensor(node):
            order = memory_order(like)
            inputs.append((place, order))
            writer.add_input(
                node.name, like.dtype, [like.shape[d] for d in order or range(like.ndim)]
            )
            names[node] = (
                writer.op("Transpose", node.name, perm=inverse(order)) if order else node.name
            )
    for place, node in enumerate(placeholders):
        like = node.meta["val"]
        if isinstance(like, torch.SymInt) and not writer.knows(formula_of(like)):
            inputs.append((place, None))
            writer.add_input(node.name, torch.bool, [0, like])
    for node in names:
        # An extent such as s0 * s1 is otherwise a size of its own.
        if not all(map(is_plain_size, node.meta["val"].shape)):
            names[node] = reshape(writer, node.meta["val"], names[node])

    outputs = translate_graph(writer, graph, names)
    likes = [node.meta["val"] for node in graph.graph.output_node().args[0]]
    orders = [memory_order(like) for like in likes]
    outputs = [
        writer.op("Transpose", name, perm=order) if order else name
        for name, order in zip(outputs, orders, strict=True)
    ]
    module = compile_written(writer, outputs, options)
    module._per_thread = _executors[options.get("threads") or 0]
    forms = zip(likes, orders, strict=True)
    return Compiled(module, inputs, [(y.dtype, order and inverse(order)) for y, order in forms])


@dataclass
class Weights:
    """A set of weights that calls have given, and what was compiled for their values."""

    owners: list[Any]  # Weak references.
    digests: list[int]
    compiled: Compiled | None = None
    changes: int = 0


class Part(torch.nn.Module):  # type: ignore[misc]
    """Compiles at its first call, which shows the weights. If Hone refuses, PyTorch runs it."""

    def __init__(self, graph: GraphModule, weights: Sequence[int], options: Options) -> None:
        super().__init__()
        self.graph = graph
        self.places = weights
        self.options = options
        self.known: dict[tuple[int, ...], Weights] = {}
        self.sets_seen = 0
        self.general: Compiled | None = None
        self.is_refused = False

    def forward(self, *args: Any) -> Any:
        # Hone takes integers as extents.
        if not self.is_refused and not any(type(arg) is int and arg < 0 for arg in args):
            try:
                compiled = self.compiled_for(args)
            except (Unsupported, hone.Error) as error:
                logging.getLogger("hone").warning("PyTorch runs a part of the graph: %s", error)
                self.is_refused = True
            else:
                with contextlib.suppress(hone.InputError):  # PyTorch will raise its own.
                    return tuple(compiled(args))
        return self.graph(*args)

    def compiled_for(self, args: Sequence[Any]) -> Compiled:
        weights = {i: args[i] for i in self.places}
        known = self.weights_like(list(weights.values()))
        if known is None or known.changes > MOST_CHANGES:
            self.general = self.general or compile_part(self.graph, {}, self.options)
            return self.general
        known.compiled = known.compiled or compile_part(self.graph, weights, self.options)
        return known.compiled

    def weights_like(self, tensors: list[Any]) -> Weights | None:
        key = tuple(map(id, tensors))
        if key not in self.known:
            if self.sets_seen == MOST_SETS_OF_WEIGHTS:
                return None
            self.sets_seen += 1
            known = self.known
            owners = [weakref.ref(each, lambda _: known.pop(key, None)) for each in tensors]
            known[key] = Weights(owners, list(map(digest_of, tensors)))
        found = self.known[key]
        if found.changes <= MOST_CHANGES and found.digests != (
            now := list(map(digest_of, tensors))
        ):
            found.digests, found.compiled, found.changes = now, None, found.changes + 1
        return found
