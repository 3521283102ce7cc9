"""Arithmetic and network operators, called from the text language and compared with NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

parametrize = pytest.mark.parametrize


def single(array):
    return np.asarray(array, np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def convolve(x, w, strides=(1, 1), padding=(0, 0, 0, 0), dilation=1, groups=1):
    """NCHW by OIHW, in float64."""
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), padding[::2], padding[1::2]])
    span = [(size - 1) * dilation + 1 for size in w.shape[2:]]
    windows = sliding_window_view(x, span, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], ::dilation, ::dilation]
    pairs = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return single(np.hstack([np.einsum("nchwyx,ocyx->nohw", *pair) for pair in pairs]))


def test_elementwise_with_symbolic_shapes(compiler, floats):
    body = (
        "return exp(a), log(a), sqrt(a), tanh(a), sigmoid(a), sub(a, b), div(a, b), less(a, b),"
        " greater_equal(a, b)"
    )
    results = ["f32[n, 1, k]"] * 5 + ["f32[n, m, k]"] * 2 + ["bool[n, m, k]"] * 2
    module = compiler.compile(compiler.program(body, ["f32[n, 1, k]", "f32[m, k]"], results))
    for n, m, k in [(3, 5, 37), (1, 1, 1), (2, 0, 4)]:
        a, b = abs(floats(n, 1, k)), floats(m, k)
        unary = [f(a) for f in (np.exp, np.log, np.sqrt, np.tanh, sigmoid)]
        compiler.assert_same(compiler.run(module, a, b), [*unary, a - b, a / b, a < b, a >= b])


@parametrize("dtype", ["int8", "int16", "int32", "int64", "float32", "float64"])
def test_clip_and_relu_keep_the_type(compiler, floats, dtype):
    a = (20 * floats(5, 19)).astype(dtype)
    compiler.check("clip(a, min=-7, max=12), relu(a)", [a], a.clip(-7, 12), a.clip(0))


def test_leaky_relu_and_prelu(compiler, floats):
    a, b, c = floats(1, 3, 2, 2), floats(3), floats(2)
    compiler.check(
        "leaky_relu(a, alpha=0.25), prelu(a, b, axis=1), prelu(a, c, axis=2)",
        [a, b, c],
        *[np.where(a < 0, a * slope, a) for slope in (0.25, b[:, None, None], c[:, None])],
    )


@parametrize(
    ("shape", "axes", "keepdims"),
    [
        ((128, 24, 128, 24), (1, 2, 3), True),
        ((128, 24, 128, 24), (0, 2), False),
        ((128, 73728), (1,), False),
        ((31, 21, 15), None, True),
        ((31, 21, 15), None, False),
    ],
)
def test_reductions(compiler, floats, shape, axes, keepdims):
    a = floats(*shape) / 1024
    options = f"keepdims={str(keepdims).lower()}" + (f", axis={list(axes)}" if axes else "")
    axes = axes or tuple(range(a.ndim))
    kept = a.min(axes, keepdims=keepdims).shape
    rows = np.moveaxis(np.sqrt(np.exp(a)), axes, range(-len(axes), 0)).reshape(*kept, -1)
    exact = np.moveaxis(a, axes, range(-len(axes), 0)).reshape(*kept, -1)
    fused = [f"{name}(sqrt(exp(a)), {options})" for name in ("sum", "prod", "min", "max")]
    compiler.check(
        ", ".join([*fused, f"argmin(a, {options})", f"argmax(a, {options})"]),
        [a],
        *[single(f(rows.astype(np.float64), -1)) for f in (np.sum, np.prod, np.min, np.max)],
        exact.argmin(-1),
        exact.argmax(-1),
        tolerance=1e-3,  # A product of 73,728 factors, each rounded to float32.
    )


def test_argmax_takes_the_first_of_ties_and_any_nan(compiler):
    a = single([[1, 5, 5, 2], [3, np.nan, 9, np.nan], [-np.inf] * 4])
    compiler.check("argmax(a, axis=1), argmin(a, axis=1)", [a], a.argmax(1), a.argmin(1))


def test_dense_and_matmul(compiler, floats):
    a, b, c = floats(1, 1024), floats(1000, 1024), floats(1000)
    compiler.check(
        "relu(dense(a, b)), relu(dense(a, b, c)), matmul(a, permute_dims(b))",
        [a, b, c],
        (a @ b.T).clip(0),
        (a @ b.T + c).clip(0),
        a @ b.T,
    )


@parametrize(
    "shapes", [[(5,), (5,)], [(5,), (2, 5, 3)], [(2, 1, 4, 5), (3, 5, 7)], [(3, 0), (0, 2)]]
)
def test_matmul_broadcasts(compiler, floats, shapes):
    a, b = (floats(*shape) for shape in shapes)
    compiler.check("matmul(a, b)", [a, b], a @ b)


@parametrize(("depth", "width"), [(4096, 1024), (1024, 1000)])
def test_binary_dense_is_the_product_of_signs(compiler, floats, depth, width):
    a, b = floats(1, depth), floats(width, depth)
    compiler.check(
        "binary_dense(binarize_pack(a), binarize_pack(b)), binarize_pack(a)",
        [a, b],
        np.sign(a) @ np.sign(b).T,
        np.packbits(a >= 0, -1).view(">u4").astype(np.uint32),
        tolerance=0,
    )


def test_bitpack(compiler, floats):
    a = (20 * floats(2, 16, 3)).astype(np.int32)
    planes = np.stack([np.packbits(a >> bit & 1, 1) for bit in range(4)], 3)
    compiler.check("bitpack(a, bits=4, axis=1, bit_axis=3, dtype=u8)", [a], planes)


@parametrize(("layout", "filters"), [("NCHW", "OIHW"), ("NHWC", "HWIO"), ("HWCN", "HWIO")])
@parametrize("groups", [1, 2, 6])
def test_conv2d(compiler, floats, layout, filters, groups):
    x, w, bias = floats(2, 6, 9, 11), floats(6, 6 // groups, 3, 2), floats(6)
    y = convolve(x, w, (2, 1), (1, 0, 2, 1), 2, groups) + bias[:, None, None]
    order, filter_order = list(map("NCHW".index, layout)), list(map("OIHW".index, filters))
    compiler.check(
        f"conv2d(a, b, c, strides=[2, 1], padding=[1, 0, 2, 1], dilation=2, groups={groups},"
        f' layout="{layout}", kernel_layout="{filters}")',
        [x.transpose(order), w.transpose(filter_order), bias],
        y.transpose(order),
    )


def test_layouts_keep_results_through_residual_branches_and_broadcasts(compiler, floats):
    a, b, c, d, e = (
        floats(1, 32, 9, 9),
        floats(32, 32, 3, 3),
        floats(32, 32, 1, 1),
        floats(32, 1, 1),
        floats(9),
    )
    body = """h = relu(add(conv2d(a, b, padding=1), d))
        g = mul(conv2d(h, b, padding=1), e)
        return conv2d(add(add(g, h), a), c), h"""
    h = (convolve(a, b, padding=(1,) * 4) + d).clip(0)
    expected = [convolve(convolve(h, b, padding=(1,) * 4) * e + h + a, c), h]
    program = compiler.program(body, [a, b, c, d, e], expected)
    compiler.assert_same(compiler.run(program, a, b, c, d, e), expected)


@parametrize("ceil_mode", [False, True])
@parametrize("padding", [[2, 1, 0, 2], [2, 1, 0, 3], [0, 0, 0, 0]])
def test_pool(compiler, floats, ceil_mode, padding):
    a = floats(1, 256, 31, 31)

    def windows(x, border, overhang):
        x = np.pad(x, [(0, 0), (0, 0), padding[::2], padding[1::2]], constant_values=border)
        extra = [(0, 0), (0, 0)]
        for extent, before in zip(x.shape[2:], padding[:2], strict=True):
            starts_inside = extent - extent % 3 < before + 31
            extra.append((0, -extent % 3 if ceil_mode and starts_inside else 0))
        x = np.pad(x, extra, constant_values=overhang)
        return sliding_window_view(x, (3, 3), (2, 3))[:, :, ::3, ::3]

    total, ones = windows(a, 0, 0).sum((4, 5)), np.ones_like(a)
    options = f"window=3, strides=3, padding={padding}, ceil_mode={str(ceil_mode).lower()}"
    with np.errstate(invalid="ignore"):
        means = [total / windows(ones, counted, 0).sum((4, 5)) for counted in (0, 1)]
    compiler.check(
        f'pool(a, kind="max", {options}), pool(a, kind="avg", {options}),'
        f' pool(a, kind="avg", count_include_pad=true, {options})',
        [a],
        windows(a, -np.inf, -np.inf).max((4, 5)),
        *means,
    )


def test_global_pool(compiler, floats):
    a = floats(4, 1024, 7, 7)
    expected = [f(a, (2, 3), keepdims=True) for f in (np.max, np.mean)]
    compiler.check('global_pool(a, kind="max"), global_pool(a, kind="avg")', [a], *expected)


@parametrize(("shape", "axis"), [((32, 10), -1), ((32, 10), 0), ((3, 4), 1), ((3, 4, 5), 1)])
def test_softmax(compiler, floats, shape, axis):
    a = floats(*shape) + 1000  # Overflows `exp` unless the maximum is taken out.
    expected = softmax(a - 1000, axis)
    calls = f"softmax(a, axis={axis}), log_softmax(a, axis={axis})"
    compiler.check(calls, [a], expected, np.log(expected))


@parametrize("axes", [(0, 1, 2, 3), (1,), (2, 3), (0, 2, 3)])
def test_l2_normalize(compiler, floats, axes):
    a = floats(1, 3, 20, 20)
    expected = a / np.sqrt((a**2).sum(axes, keepdims=True).clip(0.5))
    compiler.check(f"l2_normalize(a, axis={list(axes)}, eps=0.5)", [a], expected)


@parametrize("axis", [1, 3])
def test_lrn(compiler, floats, axis):
    a = floats(1, 3, 20, 20)
    padded = np.pad(a**2, [(d == axis, d == axis) * np.array(1) for d in range(4)])
    squares = sliding_window_view(padded, 3, axis).sum(-1)
    expected = a / (2 + 0.5 * squares / 3) ** 0.75
    compiler.check(f"lrn(a, size=3, axis={axis}, alpha=0.5, beta=0.75, bias=2)", [a], expected)


def test_region(compiler, floats):
    a = floats(1, 425, 19, 19)
    boxes = a.reshape(1, 5, 85, 19, 19).copy()
    boxes[:, :, [0, 1, 4]] = sigmoid(boxes[:, :, [0, 1, 4]])
    boxes[:, :, 5:] = softmax(boxes[:, :, 5:], 2)
    compiler.check("region(a, anchors=5, classes=80, coords=4)", [a], boxes.reshape(a.shape))
