"""16-bit models keep their tensors narrow on a GPU, and still agree with ONNX Runtime."""

import re

import numpy as np
import pytest
from oracle import check

parametrize = pytest.mark.parametrize
half = np.float16
WITH_TENSOR_CORES = ["--target", "x86_64-linux-gnu:sm_90a"]


@pytest.fixture
def gpu(compiler):
    compiler.flags = ["--target", "opencl"]
    return compiler


def kernels_and_result_types(gpu, model):
    kernels, main = gpu.command("show", model, *WITH_TENSOR_CORES).stdout.split("fn main")
    return kernels, re.findall(r": (\w+)\[.*\] = (?!constant|reshaped)", main)


def factors_are_widened(kernels):
    products = re.findall(r"= sum\((.* \* .*) for ", kernels)
    return products and all(re.fullmatch(r"f32\(.*\) \* f32\(.*\)", each) for each in products)


def test_a_residual_block_passes_only_halves(gpu, floats):
    graph = """(float16[1,8,4,4] x) => (float16 y) {
        a = Conv <pads=[1,1,1,1]> (x, w) b = Relu(a) c = Conv(b, v) skip = Conv(x, v)
        d = Add(c, skip) e = Relu(d) y = Conv <group=2> (e, g) }"""
    shapes = {"w": (8, 8, 3, 3), "v": (8, 8, 1, 1), "g": (8, 4, 1, 1)}
    model = gpu.onnx(graph, **{name: half(floats(*shape) / 4) for name, shape in shapes.items()})
    kernels, types = kernels_and_result_types(gpu, model)
    assert types == ["f16"] * 4
    assert factors_are_widened(kernels)
    check(gpu, model, [half(floats(1, 8, 4, 4))], tolerance=4e-3)


@parametrize("kv_heads", [1, 2, 4])
@parametrize("dtype", ["float16", "bfloat16"])
def test_attention_is_one_kernel_of_narrow_factors(gpu, floats, dtype, kv_heads):
    width = 8 * kv_heads
    graph = f"""({dtype}[2,4,32] q, {dtype}[2,4,{width}] k, {dtype}[2,4,{width}] v, bool[4,4] seen)
        => ({dtype} y) {{
        y = Attention <q_num_heads=4, kv_num_heads={kv_heads}, is_causal=1> (q, k, v, seen) }}"""
    model = gpu.onnx(graph, 23)
    kernels, types = kernels_and_result_types(gpu, model)
    assert len(types) == 1
    assert factors_are_widened(kernels)
    if (dtype, kv_heads) == ("float16", 2):
        inputs = [half(floats(2, 4, columns)) for columns in (32, width, width)]
        seen = (floats(4, 4) > 0) | np.eye(4, dtype=bool)
        check(gpu, model, [*inputs, seen], tolerance=4e-3, by_reference=True)


def test_a_cache_that_is_an_output_is_stored_once(gpu, floats):
    graph = """(float16[3,8] x, float16[5,8] past) => (float16 present, float16 y) {
        new = MatMul(x, w) present = Concat <axis=0> (past, new)
        keys = Transpose(present) scaled = Mul(keys, c) y = MatMul(x, scaled) }"""
    model = gpu.onnx(graph, w=half(floats(8, 8)), c=half(0.3))
    assert kernels_and_result_types(gpu, model)[1] == ["f16"] * 3
    check(gpu, model, [half(floats(3, 8)), half(floats(5, 8))], tolerance=4e-3)


def test_a_product_and_another_reader_see_one_value(gpu, floats):
    graph = (
        "(float16[9,8] x) => (float16 y) { a = Mul(x, c) same = MatMul(a, eye) y = Sub(same, a) }"
    )
    model = gpu.onnx(graph, c=half(0.3), eye=np.eye(8, dtype=half))
    x = half(floats(9, 8))
    gpu.assert_same(gpu.run(gpu.compile(model), x), [0 * x], 0)


@parametrize(
    "mean_square",
    [
        "a = Mul(x, x) b = Reshape(a, flat) m = ReduceMean(b)",
        "a = Mul(x, x) m = ReduceMean <axes=[0]> (a)",
    ],
)
def test_statistics_that_pass_between_kernels_do_not_overflow(gpu, mean_square):
    graph = f"""(float16[2,2] x) => (float16 y, float16 z) {{
        {mean_square} r = Sqrt(m) y = Div(x, r) s = Div(x, m) z = Mul(s, x) }}"""
    module = gpu.compile(gpu.onnx(graph, flat=[4]))
    signs = half([[1, -1], [-1, 1]])
    gpu.assert_same(gpu.run(module, 300 * signs), [signs, abs(signs)], 0)


def test_an_output_that_overflows_leaves_the_others_right(gpu):
    graph = (
        "(float16[2] x) => (float16 squares, float16 y) { squares = Mul(x, x) y = Sqrt(squares) }"
    )
    x = half([300, 2])
    gpu.assert_same(gpu.run(gpu.compile(gpu.onnx(graph)), x), [half([np.inf, 4]), x], 0)


def test_a_transposed_convolution_with_missing_taps_uses_tensor_cores(gpu, floats):
    graph = "(float16[{}] x) => (float16 y) {{ y = ConvTranspose <strides=[2,2]> (x, w) }}"
    large = gpu.onnx(graph.format("8,256,32,32"), w=half(floats(256, 128, 3, 3)))
    shown = gpu.command("show", large, *WITH_TENSOR_CORES, "--stage", "schedule").stdout
    assert "mma_f16" in shown
    x = half(floats(1, 8, 3, 3))
    x[0, 0, 1, 1] = np.inf
    check(gpu, gpu.onnx(graph.format("1,8,3,3"), w=half(floats(8, 4, 3, 3))), [x], tolerance=4e-3)
