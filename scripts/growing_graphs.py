"""Graphs that grow in the ways that could make compiling take more than linear time."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Extent = int | str


class Graph:
    """Builds an ONNX graph of floats. Values are their names."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def input(self, *shape: Extent) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, value: object) -> str:
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weight(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / 4)

    def several(self, count: int, operator: str, *inputs: str, **attributes: object) -> list[str]:
        outputs = [f"t{len(self.nodes)}_{n}" for n in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs))
        self.nodes[-1].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
        return outputs

    def __call__(self, operator: str, *inputs: str, **attributes: object) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def slice(self, x: str, begin: int, end: int, axis: int = 0) -> str:
        return self("Slice", x, *(self.constant([number]) for number in (begin, end, axis)))

    def choice(self, condition: str, x: str) -> str:
        def branch(operator: str) -> onnx.GraphProto:
            node = helper.make_node(operator, [x], [f"{operator}{len(self.nodes)}"])
            return helper.make_graph([node], operator, [], untyped(node.output))

        return self("If", condition, then_branch=branch("Sigmoid"), else_branch=branch("Tanh"))

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "g", self.inputs, untyped(outputs), self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]


def chain(first: str, count: int, step: Callable[[str, int], str]) -> list[str]:
    for n in range(count):
        first = step(first, n)
    return [first]


def symbolic_concat(g: Graph, count: int) -> list[str]:
    return [g("Concat", *(g.input(f"n{n}", 8) for n in range(count)), axis=0)]


def fixed_concat(g: Graph, count: int) -> list[str]:
    return [g("Concat", *(g.input(4, 1 + n % 7) for n in range(count)), axis=1)]


def computed_concat(g: Graph, count: int) -> list[str]:
    return [g("Concat", *(g("Softmax", g.input("n", 24)) for _ in range(count)), axis=1)]


def rejoined_slices(g: Graph, count: int) -> list[str]:
    x = g.input("n", 8)
    return [g("Concat", *(g.slice(x, 2 * n, 2 * n + 2) for n in range(count)), axis=0)]


def rejoined_strides(g: Graph, count: int) -> list[str]:
    x, rest = g.input("n", 8), [g.constant([number]) for number in (2**31 - 1, 0, count)]
    return [g("Concat", *(g("Slice", x, g.constant([n]), *rest) for n in range(count)), axis=0)]


def growing_concat(g: Graph, count: int) -> list[str]:
    return chain(g.input("n", 8), count, lambda x, n: g("Concat", x, g.input(f"n{n}", 8), axis=0))


def growing_cache(g: Graph, count: int) -> list[str]:
    def step(x: str, _: int) -> str:
        return g("Concat", x, g("ReduceMean", x, g.constant([0])), axis=0)

    return chain(g.input("n", 8), count, step)


def fixed_split(g: Graph, count: int) -> list[str]:
    return g.several(count, "Split", g.input(4, 24 * count), axis=1, num_outputs=count)


def symbolic_split(g: Graph, count: int) -> list[str]:
    return g.several(count, "Split", g.input("n", 8), axis=0, num_outputs=count)


def rejoined_split(g: Graph, count: int) -> list[str]:
    return [g("Concat", *(g("Softmax", part) for part in symbolic_split(g, count)), axis=0)]


def unrolled_rnn(g: Graph, count: int) -> list[str]:
    x, state = g.input(count, "batch", 32), g.input("batch", 32)
    w, u, first_axis = g.weight(32, 32), g.weight(32, 32), g.constant([0])
    states = []
    for n in range(count):
        given = g("MatMul", g("Gather", x, g.constant(n)), w)
        state = g("Tanh", g("Add", given, g("MatMul", state, u)))
        states.append(g("Unsqueeze", state, first_axis))
    return [g("Concat", *states, axis=0)]


def many_operands(operator: str) -> Callable[[Graph, int], list[str]]:
    return lambda g, count: [g(operator, *(g.input("n", 8) for _ in range(count)))]


def summed_slices(g: Graph, count: int) -> list[str]:
    return [g("Sum", *fixed_split(g, count))]


def where_chain(g: Graph, count: int) -> list[str]:
    def step(x: str, _: int) -> str:
        other = g.input("n", 8)
        return g("Where", g("Less", other, x), other, x)

    return chain(g.input("n", 8), count, step)


def many_dimensions(g: Graph, count: int) -> list[str]:
    return [g("Relu", g.input(f"n{n}", 8)) for n in range(count)]


def broadcast_dimensions(g: Graph, count: int) -> list[str]:
    return chain(g.input("n", 8), count, lambda x, n: g("Add", x, g.input(f"n{n}", 8)))


def reshape_chain(g: Graph, count: int) -> list[str]:
    def step(x: str, n: int) -> str:
        reshaped = g("Reshape", x, g.constant([-1, 2 + n % 3, 12 // (2 + n % 3)]))
        return g("Transpose", reshaped, perm=[0, 2, 1])

    return chain(g.input("n", 12), count, step)


def slice_chain(g: Graph, count: int) -> list[str]:
    return chain(g.input("n", 8), count, lambda x, _: g.slice(x, 1, -1))


def pad_chain(g: Graph, count: int) -> list[str]:
    return chain(g.input("n", 8), count, lambda x, _: g("Pad", x, g.constant([1, 0, 1, 0])))


def many_ifs(g: Graph, count: int) -> list[str]:
    def step(x: str, _: int) -> str:
        return g.choice(g("Less", g("ReduceMax", x, keepdims=0), g.weight()), x)

    return chain(g.input("n", 8), count, step)


def constant_ifs(g: Graph, count: int) -> list[str]:
    return chain(g.input("n", 8), count, lambda x, n: g.choice(g.constant(n % 2 == 0), x))


def distinct_kernels(g: Graph, count: int) -> list[str]:
    return [g("Relu", g.input(3 + n)) for n in range(count)]


GRAPHS: dict[str, Callable[[Graph, int], list[str]]] = {
    "sum": many_operands("Sum"),
    "max": many_operands("Max"),
} | {
    build.__name__: build
    for build in (
        symbolic_concat,
        fixed_concat,
        computed_concat,
        rejoined_slices,
        rejoined_strides,
        growing_concat,
        growing_cache,
        fixed_split,
        symbolic_split,
        rejoined_split,
        unrolled_rnn,
        summed_slices,
        where_chain,
        many_dimensions,
        broadcast_dimensions,
        reshape_chain,
        slice_chain,
        pad_chain,
        many_ifs,
        constant_ifs,
        distinct_kernels,
    )
}


def growing_graph(kind: str, count: int) -> onnx.ModelProto:
    graph = Graph()
    return graph.model(GRAPHS[kind](graph, count))
