"""Large graphs give right values, and what is compiled for them grows no faster than they do."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bench.workloads.graph import Graph
from bench.workloads.growing_graphs import GRAPHS, growing_graph


def kernels_of(compiler, model, *flags):
    onnx.save(model, "m.onnx")
    return compiler.command.json("show", "m.onnx", "--stage", "kernels", *flags)["parts"]


def check(compiler, model, *flags, size=lambda n: n % 4 + 1, tolerance=1e-5):
    """Compares with ONNX Runtime, where the nth symbolic dimension is `size(n)`."""
    onnx.save(model, "m.onnx")
    random, sizes, inputs = np.random.default_rng(0), {}, {}
    for given in model.graph.input:
        shape = [
            d.dim_value or sizes.setdefault(d.dim_param, size(len(sizes)))
            for d in given.type.tensor_type.shape.dim
        ]
        inputs[given.name] = random.standard_normal(shape, np.float32)
        np.save(f"{given.name}.npy", inputs[given.name])
    files = [f"{name}.npy" for name in inputs]
    written = compiler.command.json("run", "m.onnx", *files, "--output-dir", "out", *flags)
    expected = onnxruntime.InferenceSession("m.onnx").run(None, inputs)
    compiler.assert_same([np.load(out["file"]) for out in written["outputs"]], expected, tolerance)


SIZES = {
    "symbolic_concat": lambda n: n % 4,
    "rejoined_slices": lambda _: 33,
    "symbolic_split": lambda _: 59,
    "rejoined_split": lambda _: 59,
    "slice_chain": lambda _: 45,
    "broadcast_dimensions": lambda n: 3 if n % 7 == 5 else 1,
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_values(compiler, kind):
    check(compiler, growing_graph(kind, 20), size=SIZES.get(kind, lambda _: 3))


@pytest.mark.parametrize("kind", ["symbolic_concat", "fixed_concat", "computed_concat", "sum"])
def test_values_with_several_levels_of_operands(compiler, kind):
    check(compiler, growing_graph(kind, 150), size=lambda n: (n + 2) % 4)


@pytest.mark.parametrize("kind", GRAPHS)
def test_no_kernel_grows_with_the_graph(compiler, kind):
    kernels = kernels_of(compiler, growing_graph(kind, 200))
    assert max(len(kernel["text"]) for kernel in kernels) < 6000


@pytest.mark.parametrize(
    ("kind", "count", "most"),
    [
        ("fixed_split", 200, 1),
        ("symbolic_split", 200, 2),  # The last part may be shorter.
        ("unrolled_rnn", 50, 5),
        ("symbolic_concat", 200, 8),
        ("rejoined_slices", 120, 24),
    ],
)
def test_offsets_make_no_new_kernels(compiler, kind, count, most):
    assert len(kernels_of(compiler, growing_graph(kind, count))) <= most


def test_halves_of_a_weight_need_not_fill_their_panels(compiler, floats):
    graph = """(float[m,512] x) => (float y) {
        a, b = Split <num_outputs=2> (w)
        p = Gemm <transB=1> (x, a)
        q = Gemm <transB=1> (x, b)
        y = Sub(p, q) }"""
    model = onnx.load(compiler.onnx(graph, 18, w=floats(2002, 512)))
    model.graph.output[0].ClearField("type")
    check(compiler, model, tolerance=1e-4)


def test_a_split_is_one_task_and_parts_of_a_whole_share_their_code(compiler):
    onnx.save(growing_graph("fixed_split", 200), "m.onnx")
    [task] = compiler.command.json("tune", "m.onnx", "--trials", 2)["tasks"]
    assert task["calls"] == 200
    compiler.command("compile", "m.onnx", "--require-tuned", "-o", "m.hmod")

    g = Graph()
    parts = [g("MatMul", g.input(3, 5), g.weight(5, 24)) for _ in range(40)]
    check(compiler, g.model([g("Concat", *parts, axis=1)]))
    compiler.command("compile", "m.onnx", "-o", "m.hmod")
    assert len(compiler.command.json("show", "m.hmod", "--stage", "schedule")["parts"]) == 1


def products(g, x):
    w = g.weight(5, 16)
    return [g("MatMul", g.slice(x, n, n + 5, 1), w) for n in (1, 4, 7, 8)]


def stacked_weights(g, x):
    w = g.weight(3, 13, 5200)  # Each layer is too large to be folded.
    return [g("MatMul", x, g("Gather", w, g.constant(n))) for n in range(3)]


def padded(g, x):
    pads = g.constant([0, 2, 0, 9])
    return [g("Pad", g.slice(x, n, n + 4, 1), pads) for n in (1, 5, 9)]


def channel_groups(g, _):
    w = g.weight(16, 16, 3, 3)
    parts = g.several(3, "Split", g.input(1, 48, 13, 13), axis=1, num_outputs=3)
    return [g("Conv", part, w, pads=[1, 1, 1, 1]) for part in parts]


def crops(g, _):
    x, w = g.input(1, 16, 21, 13), g.weight(16, 16, 3, 3)
    return [g("Conv", g.slice(x, n, n + 13, 2), w) for n in (0, 3, 8)]


def steps(g, _):
    x = g.input("time", 6)
    return [g("Relu", g("Gather", x, g.constant(n))) for n in (1, 2, 3, -1, -2)]


@pytest.mark.parametrize(
    ("build", "kernels"),
    [(products, 1), (stacked_weights, 1), (padded, 3), (channel_groups, 1), (crops, 3), (steps, 1)],
)
def test_kernels_are_shared_only_where_their_reads_stay_inside(compiler, build, kernels):
    g = Graph()
    model = g.model(build(g, g.input("n", 13)))
    assert len(kernels_of(compiler, model)) == kernels
    check(compiler, model, size=lambda _: 5, tolerance=1e-4)


def test_a_shared_kernel_still_checks_its_index(compiler):
    g = Graph()
    onnx.save(g.model(steps(g, None)), "m.onnx")
    assert "out of range" in compiler.refusal("m.onnx", np.zeros((3, 6), np.float32))


def test_a_gpu_shares_kernels_whose_vectors_stay_aligned(compiler):
    g = Graph()
    x = g.input("n", 32)
    model = g.model([g.slice(x, n, n + 8, 1) for n in (0, 4, 24, 3)])
    assert len(kernels_of(compiler, model, "--target", "opencl")) == 2
    check(compiler, model, "--target", "opencl", size=lambda _: 5)


def test_a_long_sum_of_halves_is_rounded_once(compiler):
    operands = ", ".join(["x"] + ["one"] * 40)
    graph = f"(float16[1] x, float16[1] one) => (float16[1] y) {{ y = Sum({operands}) }}"
    # In steps of 8, each would be lost: halves are 32 apart here.
    [y] = compiler.run(compiler.onnx(graph), np.float16([40000]), np.float16([1]))
    assert y == 40032
