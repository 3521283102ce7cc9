"""Graphs that grow in the ways that could make compiling take more than linear time."""

from collections.abc import Callable

import onnx

from bench.workloads.graph import Graph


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
