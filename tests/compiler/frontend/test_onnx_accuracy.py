"""Rounding and overflow: a tensor has one value, and a result that fits its type is right."""

import numpy as np
import pytest
from oracle import check

parametrize = pytest.mark.parametrize
single, half = np.float32, np.float16


def test_float16_arithmetic_is_rounded_only_where_it_must_be(compiler):
    graph = """(float16[4] x) => (float16 y, float16 squares, float rounded) {
        squares = Mul(x, x)
        mean = ReduceMean(squares)
        rms = Sqrt(mean)
        y = Div(x, rms)
        rounded = Cast <to=1> (y) }"""
    x = np.array([300, -400, 1, 0], np.float16)
    y = (x / np.sqrt(np.mean(single(x) ** 2))).astype(np.float16)
    squares = np.array([np.inf, np.inf, 1, 0], np.float16)
    compiler.assert_same(compiler.run(compiler.onnx(graph), x), [y, squares, single(y)], 0)


@parametrize(
    "body",
    [
        "same = Abs(a)",
        "same = Max(a, a)",
        "minus = Neg(a) same = Abs(minus)",
        "wide = Cast <to=1> (a) same = Cast <to=10> (wide)",
        "same = If <then_branch = t () => (float16 u) { u = Identity(a) },"
        "           else_branch = e () => (float16 v) { v = Abs(a) }> (yes)",
    ],
)
def test_a_float16_tensor_has_one_value_for_all_its_readers(compiler, floats, body):
    graph = f"(float16[99] x) => (float16 y) {{ a = Mul(x, c) {body} y = Sub(same, a) }}"
    x = abs(floats(99)).astype(np.float16)
    model = compiler.onnx(graph, c=np.float16(0.3), yes=True)
    compiler.assert_same(compiler.run(model, x), [0 * x], 0)


def test_a_float16_output_is_what_its_readers_see(compiler, floats):
    graph = (
        "(float16[99] x, float16[99] b) => (float16 a, float16 y) { a = Mul(x, c) y = Sub(a, b) }"
    )
    x, c = floats(99).astype(np.float16), np.float16(0.3)
    compiler.assert_same(compiler.run(compiler.onnx(graph, c=c), x, x * c), [x * c, 0 * x], 0)


def test_float16_attention_whose_unscaled_scores_overflow(compiler):
    model = compiler.onnx("(float16[1,1,2,64] x) => (float16 y) { y = Attention(x, x, x) }", 23)
    x = np.repeat(np.array([40, -40], np.float16), 64).reshape(1, 1, 2, 64)
    compiler.assert_same(compiler.run(model, x), [x], 0)


def test_the_greatest_of_computed_halves_is_found(compiler, floats):
    x = floats(40, 50).astype(half)
    model = compiler.onnx("(float16[40,50] x) => (int64 y) { s = Sin(x) y = ArgMax <axis=1> (s) }")
    sines = np.sin(single(x)).astype(half)
    compiler.assert_same(compiler.run(model, x), [sines.argmax(1, keepdims=True)])
    compiler.check("argmax(a * 0.3, axis=1)", [x], (x * half(0.3)).argmax(1))


def test_a_sum_sees_the_product_that_other_readers_see(compiler, floats):
    graph = "(float[99] x) => (float y) { a = Mul(x, c) m = Abs(a) d = Add(m, a) y = Sqrt(d) }"
    x = -abs(floats(99))
    compiler.assert_same(compiler.run(compiler.onnx(graph, c=single(0.3)), x), [abs(0 * x)], 0)


def test_the_variance_of_halves_may_overflow_them(compiler):
    model = compiler.onnx(
        "(float16[1,1,2,2] x) => (float16 y) { y = MeanVarianceNormalization(x) }"
    )
    signs = half([[[[-1, 1], [-1, 1]]]])
    compiler.assert_same(compiler.run(model, 300 * signs), [signs], 0)


def test_the_total_of_half_losses_may_overflow_them(compiler):
    graph = "(float16[n,2] x, int64[n] t) => (float16 y) { y = NegativeLogLikelihoodLoss(x, t) }"
    actual = compiler.run(compiler.onnx(graph), np.full((70000, 2), -3, half), np.zeros(70000, int))
    compiler.assert_same(actual, [half(3)], 0)


@parametrize(
    ("operator", "x", "expected"),
    [
        ("ReduceL2", np.int32([50000, 50000]), 70710),
        ("ReduceL2", np.int64([3 << 40, 4 << 40]), 5 << 40),
        ("ReduceLogSum", np.int32([2e9, 2e9]), 22),
        ("ReduceMean", np.int64([2**62 + 1, 2**62 + 2, 2**62 + 4]), 2**62 + 2),
        ("ReduceMean", np.int64([-(2**62) - 1, -(2**62) - 2, -(2**62) - 4]), -(2**62) - 2),
    ],
)
def test_a_sum_of_integers_may_overflow_them(compiler, operator, x, expected):
    model = compiler.onnx(f"({x.dtype}[n] x) => ({x.dtype} y) {{ y = {operator}(x) }}")
    compiler.assert_same(compiler.run(model, x), [np.array([expected], x.dtype)])


@parametrize(
    ("declared", "shape", "node"),
    [
        ("n", [12_000_001], "ReduceMean(x)"),
        ("3000001", [3_000_001], "ReduceMean(x)"),
        ("n,3", [1_000_003, 3], "ReduceMean <axes=[0]> (x)"),
        ("1,1,h,w", [1, 1, 2003, 1501], "GlobalAveragePool(x)"),
    ],
)
def test_a_long_sum_does_not_drift(compiler, declared, shape, node):
    model = compiler.onnx(f"(float[{declared}] x) => (float y) {{ y = {node} }}")
    [y] = compiler.run(model, np.full(shape, 0.7, single))
    np.testing.assert_allclose(y, 0.7, rtol=3e-5)


@parametrize("rows", ["n", "30000"])
def test_a_deep_matrix_product_does_not_drift(compiler, rows):
    graph = f"(float[{rows},32] x) => (float y) {{ y = Gemm <transA=1> (x, x) }}"
    [y] = compiler.run(compiler.onnx(graph), np.full((30000, 32), 0.7, single))
    np.testing.assert_allclose(y, 14700, rtol=3e-5)


def test_a_dequantised_tensor_has_one_value(compiler):
    graph = """(int8[256] x) => (float y) {
        a = DequantizeLinear(x, s) m = Abs(a) d = Add(m, a) y = Sqrt(d) }"""
    check(compiler, compiler.onnx(graph, s=single(0.3)), [np.arange(-128, 128, dtype=np.int8)])


@parametrize(
    "mean_square",
    [
        "a = Mul(x, x) b = Reshape(a, flat) m = ReduceMean(b)",
        "a = Mul(x, x) b = ReduceMean(a) m = Max(b, tiny)",
        "a = ReduceSumSquare(x) m = Div(a, four)",
    ],
)
def test_a_norm_of_halves_that_is_spelled_out_does_not_overflow(compiler, mean_square):
    graph = f"(float16[2,2] x) => (float16 y) {{ {mean_square} r = Sqrt(m) y = Div(x, r) }}"
    model = compiler.onnx(graph, flat=[4], tiny=half(1e-4), four=half(4))
    signs = np.array([[1, -1], [-1, 1]], half)
    compiler.assert_same(compiler.run(model, 300 * signs), [signs], 0)


def test_a_long_product_does_not_drift(compiler):
    model = compiler.onnx("(float[n] x, float[n] w) => (float y) { y = MatMul(x, w) }")
    x = np.full(3_000_001, 0.7, single)
    compiler.assert_same(compiler.run(model, x, np.ones_like(x)), [single(0.7 * x.size)], 2e-5)


@parametrize(
    "nodes",
    [
        "a = Cast <to=1> (x) b = Div(a, c) d = Mul(b, k) e = Mul(d, c) r = Round(e)"
        " y = Cast <to=2> (r)",
        "b = DequantizeLinear(x, s) d = Mul(b, k) e = Mul(d, c) r = Round(e) y = Cast <to=2> (r)",
        "a = Cast <to=1> (x) b = Div(a, c) d = Mul(b, k) y = QuantizeLinear(d, s)",
    ],
)
def test_pixels_are_not_taken_for_quantised_codes(compiler, nodes):
    numbers = {"c": single(255), "k": single(0.3), "s": single(1 / 255)}
    model = compiler.onnx(f"(uint8[256] x) => (uint8 y) {{ {nodes} }}", **numbers)
    check(compiler, model, [np.arange(256, dtype=np.uint8)])


@parametrize(("rounding", "is_folded"), [("round", False), ("nearest_code", True)])
def test_a_kernel_says_whether_its_scales_may_be_folded(compiler, rounding, is_folded):
    program = compiler.folder / "halve.hone"
    program.write_text(f"""
        kernel halve(x: u8[9]) -> (y: u8[9]) {{ y[i] = u8({rounding}(f32(i32(x[i])) * 3.0 / 6.0)) }}
        fn main(x: u8[9]) -> u8[9] {{ return halve(x) }}""")
    assert ("* 0.5" in compiler.command("show", program, "--stage", "kernels").stdout) == is_folded
