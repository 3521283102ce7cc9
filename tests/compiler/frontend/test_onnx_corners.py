"""Operators at the edges of their definitions, and in their old forms."""

import numpy as np
import pytest
from oracle import check

parametrize = pytest.mark.parametrize
single = np.float32


@parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_greatest_integer_goes_all_the_way(compiler, floats, end):
    graph = """(float[n] x, int64[1] given) => (float y, float z) {
        y = Slice(x, last, end, axis, last)
        z = Slice(x, last, given, axis, last) }"""
    check(compiler, compiler.onnx(graph, last=[-1], end=[end], axis=[0]), [floats(5), [end]])


@parametrize(
    ("opset", "pool"),
    [
        (17, "MaxPool <kernel_shape=[2], strides=[2]>"),
        (17, "MaxPool <kernel_shape=[4], strides=[2]>"),
        (17, "AveragePool <kernel_shape=[3], strides=[3]>"),
        (17, "AveragePool <kernel_shape=[6], strides=[3], pads=[1,1], count_include_pad=1>"),
        (19, "AveragePool <kernel_shape=[6], strides=[3], pads=[1,1], count_include_pad=1>"),
        (18, "LpPool <kernel_shape=[3], strides=[2]>"),
        (17, 'MaxPool <kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1>'),
    ],
)
def test_a_window_may_exceed_its_input(compiler, floats, opset, pool):
    model = compiler.onnx(f"(float[1,2,n] x) => (float y) {{ y = {pool} (x) }}", opset)
    check(compiler, model, *([floats(1, 2, n)] for n in (1, 2, 3, 7)))


def test_a_fixed_window_may_exceed_a_fixed_image(compiler, floats):
    model = compiler.onnx("""(float[1,2,5,9] x) => (float y, float z, int64 places) {
        y = AveragePool <kernel_shape=[7,7], strides=[7,7]> (x)
        z, places = MaxPool <kernel_shape=[7,7], strides=[7,7]> (x) }""")
    check(compiler, model, [floats(1, 2, 5, 9)])


@parametrize(
    "node",
    [
        "Conv <strides=[2,1], dilations=[1,2], pads=[1,0,2,1]>",
        'Conv <auto_pad="SAME_UPPER">',
        "Conv <kernel_shape=[3,2]>",
        "ConvTranspose <strides=[2,3], pads=[0,1,0,0]>",
    ],
)
def test_a_filter_may_be_symbolic(compiler, floats, node):
    model = compiler.onnx(
        f"(float[1,2,9,9] x, float[2,2,r,s] w) => (float y) {{ y = {node}(x, w) }}"
    )
    windows = [(3, 2)] if "kernel_shape" in node else [(3, 2), (1, 4)]
    check(compiler, model, *([floats(1, 2, 9, 9), floats(2, 2, *each)] for each in windows))


@parametrize("step", [2**63 - 1, -(2**63)])
def test_a_slice_may_take_the_greatest_step(compiler, floats, step):
    graph = "(float[n,3] x) => (float y) { y = Slice(x, begin, end, axis, step) }"
    model = compiler.onnx(graph, begin=[2], end=[9 if step > 0 else 0], axis=[0], step=[step])
    check(compiler, model, [floats(5, 3)], [floats(1, 3)])


def test_a_filter_larger_than_its_input_is_refused(compiler, floats):
    model = compiler.onnx("(float[1,1,2] x) => (float y) { y = Conv(x, w) }", w=floats(1, 1, 3))
    compiler.command.refuses("compile", model, "-o", "m.hmod", saying="more than the padded input")


def test_a_global_norm_of_a_symbolic_image(compiler, floats):
    model = compiler.onnx("(float[1,2,h,w] x) => (float y) { y = GlobalLpPool <p=3> (x) }")
    check(compiler, model, [floats(1, 2, 3, 5)])


@parametrize("side", ["UPPER", "LOWER"])
def test_same_padding_does_not_extend_a_transposed_convolution(compiler, floats, side):
    graph = f"""(float[1,1,3] x) => (float y) {{
        y = ConvTranspose <auto_pad="SAME_{side}", strides=[4]> (x, w) }}"""
    check(compiler, compiler.onnx(graph, w=floats(1, 1, 2)), [floats(1, 1, 3)])


def test_a_symbolic_zero_in_a_reshape_copies_the_extent(compiler, floats):
    graph = """(float[3,4] x, float[n] like) => (float y) {
        rows = Shape(like)
        shape = Concat <axis=0> (rows, rest)
        y = Reshape(x, shape) }"""
    check(compiler, compiler.onnx(graph, rest=[-1]), *([floats(3, 4), floats(n)] for n in (0, 6)))


def test_a_range_of_floats_is_counted_in_doubles(compiler):
    graph = "(float step) => (float y, float z) { y = Range(a, b, step) z = Range(a, b, c) }"
    model = compiler.onnx(graph, a=single(0), b=single(1), c=single(0.01))
    check(compiler, model, [np.array(0.01, single)])


@parametrize(("fmod", "oracle"), [(0, np.mod), (1, np.fmod)])
def test_the_sign_of_a_zero_remainder(compiler, fmod, oracle):
    a, b = single([4, -4, 4, -4, 0, -0.0]), single([2, 2, -2, -2, -2, -2])
    graph = f"""(float[6] a) => (float y, float folded) {{
        y = Mod <fmod={fmod}> (a, b)
        folded = Mod <fmod={fmod}> (known, b) }}"""
    for y in compiler.run(compiler.onnx(graph, 28, b=b, known=a), a):
        assert y.tobytes() == oracle(a, b).tobytes()


@parametrize("keys", ["1", "n"])
@parametrize(("opset", "expected"), [(23, 2), (24, 1)])
def test_a_mask_of_one_key_is_broadcast_until_opset_24(compiler, opset, keys, expected):
    graph = f"""(float[1,1,2,1] q, float[1,1,3,1] v, float[2,{keys}] mask) => (float y) {{
        y = Attention(q, v, v, mask) }}"""
    q, v = np.zeros((1, 1, 2, 1), single), single([1, 2, 3]).reshape(1, 1, 3, 1)
    actual = compiler.run(compiler.onnx(graph, opset), q, v, np.zeros((2, 1), single))
    compiler.assert_same(actual, [q + expected])


@parametrize(
    ("opset", "nodes", "expected"),
    [
        (6, "y = Add <broadcast=1> (x, b)", lambda x, b: x + b),
        (6, "y = Mul <broadcast=1, axis=1> (x, b)", lambda x, b: x * b[:, None]),
        (1, "y = Less <broadcast=1, axis=0> (x, b)", lambda x, b: x < b[:, None, None]),
        (1, "y = Sub <consumed_inputs=[0,0]> (x, x)", lambda x, b: 0 * x),
        (6, "y = PRelu(x, b)", lambda x, b: np.where(x < 0, x * b[:, None], x)),
        (6, "y = Dropout <is_test=1> (x)", lambda x, b: x),
        (1, "y = Concat(x, x)", lambda x, b: np.concatenate([x, x], 1)),
        (
            1,
            "y = Pad <paddings=[0,0,1,0,0,0]> (x)",
            lambda x, b: np.pad(x, [(0, 0), (0, 0), (1, 0)]),
        ),
        (
            6,
            "m = Flatten <axis=2> (x) s = ReduceSum <axes=[0], keepdims=0> (x)"
            " y = Gemm <broadcast=1> (m, s, b)",
            lambda x, b: x.reshape(9, 3) @ x.sum(0) + b,
        ),
        (
            6,
            "v = Mul(b, b) y = BatchNormalization <is_test=1, epsilon=0.0> (x, b, b, b, v)",
            lambda x, b: (x - b[:, None]) * np.sign(b[:, None]) + b[:, None],
        ),
    ],
)
def test_forms_from_before_opset_7(compiler, floats, opset, nodes, expected):
    x, b = floats(3, 3, 3), floats(3)
    model = compiler.onnx(f"(float[3,3,3] x) => (float y) {{ {nodes} }}", opset, b=b)
    compiler.assert_same(compiler.run(model, x), [expected(x, b)])
