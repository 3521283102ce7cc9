"""The ways to extend a random graph: single operators, and the patterns that the passes fuse."""

import numpy as np
from graph_builder import GraphBuilder, Rejected
from onnx import helper

TYPES = [np.float32] * 4 + [np.float16, np.float64, np.int32, np.int64, np.uint8, np.int8, bool]
MOVES = []


def move(weight):
    return lambda function: MOVES.extend([function] * weight) or function


def axis_of(g, x):
    return g.between(-x.rank, x.rank - 1)


def some_axes(g, x):
    return [int(axis) for axis in g.random.permutation(x.rank)[: g.between(1, x.rank)]]


def fixed(extent):
    if extent is None:
        raise Rejected
    return extent


def partner(g, x, dtype=None):
    """An earlier value or a weight that broadcasts against `x`."""
    dtype = dtype or x.dtype

    def fits(y):
        pairs = zip(reversed(x.extents), reversed(y.extents), strict=False)
        return y is not x and y.dtype == dtype and all(a == b or (1, 1) in (a, b) for a, b in pairs)

    if g.chance(0.6) and any(map(fits, g.values)):
        return g.pick(where=fits)
    shape = [extent if extent and g.chance(0.5) else 1 for extent in x.shape]
    return g.weight(shape[g.between(0, x.rank) :], dtype)


@move(1)
def source(g):
    def extent(options):
        return g.choose("nmk") if g.chance(0.2) else g.choose(options)

    if g.chance(0.45):
        image = [extent([3, 4, 7, 9]) for _ in range(g.choose([1, 2, 2, 2, 2, 3]))]
        shape = [extent([1, 1, 2]), g.choose([1, 3, 4, 8, 16, 24]), *image]
    else:
        shape = [
            extent([1, 2, 3, 4, 6, 8, 13, 16, 32]) for _ in range(g.choose([0, 1, 2, 2, 3, 4]))
        ]
    g.input(shape, np.float32 if g.chance(0.6) else g.choose(TYPES))


@move(6)
def unary(g):
    names = """Relu Relu Relu Sigmoid Tanh Erf Exp Abs Neg Gelu HardSwish HardSigmoid LeakyRelu Elu
        Selu Softplus Softsign Mish Sin Cos Atan Floor Ceil Round Sign Identity Not BitwiseNot
        Reciprocal"""
    x = g.pick()
    if g.chance(0.15):
        shifted = g.node("Add", g.node("Abs", x), g.constant(1, x.dtype))
        g.node(g.choose(["Sqrt", "Log", "Reciprocal"]), shifted)
    elif g.chance(0.15):
        g.node("Clip", x, g.choose([None, g.constant(0, x.dtype)]), g.constant(1, x.dtype))
    else:
        g.node(g.choose(names.split()), x)


@move(6)
def binary(g):
    names = "Add Add Add Mul Mul Sub Max Min Less GreaterOrEqual Equal And Xor BitwiseOr PRelu Mean"
    x = g.pick()
    operands = [x, x if g.chance(0.1) else partner(g, x)]
    g.node(g.choose(names.split()), *operands[:: g.choose([1, -1])])


@move(2)
def divide(g):
    x = g.pick("fiu")
    operator = g.choose(["Div", "Pow"] if x.dtype.kind == "f" else ["Div", "Mod"])
    g.node(
        operator, x, g.constant(g.choose([2, 3] if x.dtype.kind == "u" else [2, 3, -3]), x.dtype)
    )


@move(2)
def where(g):
    x = g.pick()
    g.node("Where", partner(g, x, np.dtype(bool)), x, partner(g, x))


@move(2)
def cast(g):
    x, dtype = g.pick(), np.dtype(g.choose(TYPES))
    if x.dtype.kind == "f" and dtype.itemsize == 1:  # Out of range, ONNX defines no result.
        x = g.node("Clip", x, g.constant(0.5, x.dtype), g.constant(99.5, x.dtype))
    g.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


@move(3)
def transpose(g):
    x = g.pick(ranks=range(2, 7))
    g.node("Transpose", x, perm=[int(axis) for axis in g.random.permutation(x.rank)])


@move(3)
def reshape(g):
    x = g.pick(ranks=range(1, 6))
    axis = g.between(0, x.rank - 1)
    kind = g.choose(["split", "split", "merge", "Flatten", "Unsqueeze", "Squeeze"])
    if kind == "Flatten":
        g.node(kind, x, axis=axis)
    elif kind == "Unsqueeze" or (kind == "Squeeze" and x.shape[axis] == 1):
        g.node(kind, x, g.constant([axis]))
    else:  # As exporters write it: the extents that stay are read from the tensor.
        middle = [-1, g.choose([2, 3, 4])] if kind == "split" else [-1]
        parts = [
            g.node("Shape", x, end=axis, offered=False) if axis else None,
            g.constant(middle),
        ]
        rest = axis + 3 - len(middle)
        if rest < x.rank:
            parts.append(g.node("Shape", x, start=rest, offered=False))
        g.node("Reshape", x, g.node("Concat", *filter(None, parts), axis=0, offered=False))


@move(2)
def slice_(g):
    x = g.pick(ranks=range(1, 7))
    axes = some_axes(g, x)[:2]
    bounds = [(0, 99, 2), (1, 99, 1), (0, -1, 1), (-1, -99, -1), (-3, 99, 1), (0, 2, 1), (4, 0, -2)]
    starts, ends, steps = zip(*(g.choose(bounds) for _ in axes), strict=True)
    g.node("Slice", x, *map(g.constant, (starts, ends, axes, steps)))


@move(3)
def join_or_split(g):
    x = g.pick(ranks=range(1, 7))
    axis = g.choose([axis_of(g, x), min(1, x.rank - 1)])
    if g.chance(0.35):
        count = g.between(2, 3)
        if any(extent % count for extent in x.extents[axis]) and x.shape[axis] is None:
            raise Rejected
        g.node("Split", x, axis=axis, num_outputs=count, results=count)
        return

    def others(y):
        return [extent for i, extent in enumerate(y.extents) if i != axis % x.rank]

    fitting = [y for y in g.values if (y.dtype, y.rank, others(y)) == (x.dtype, x.rank, others(x))]
    g.node("Concat", x, *(g.choose(fitting) for _ in range(g.between(1, 2))), axis=axis)


@move(2)
def enlarge(g):
    x = g.pick(ranks=range(1, 6))
    kind = g.choose(["Pad", "Pad", "Tile", "Expand"])
    if kind == "Pad":
        mode = g.choose(["constant", "constant", "edge", "reflect"])
        most = [min(2, min(extent) - 1) if mode == "reflect" else 2 for extent in x.extents]
        pads = [g.between(0, limit) if g.chance(0.4) else 0 for limit in most * 2]
        g.node(kind, x, g.constant(pads), g.choose([None, g.weight([], x.dtype)]), mode=mode)
    elif kind == "Tile":
        g.node(kind, x, g.constant([g.choose([1, 1, 2]) for _ in x.shape]))
    else:
        g.node(kind, x, g.constant([2] + [3 if extent == 1 else 1 for extent in x.shape]))


@move(2)
def gather(g):
    x = g.pick(ranks=range(1, 5))
    axis = axis_of(g, x)
    extent = min(x.extents[axis])
    if g.chance(0.4):
        indices = g.node("Mod", g.input([g.choose([3, "n"])], np.int64), g.constant(extent))
    else:
        indices = g.constant(g.random.integers(-extent, extent, g.choose([(), (1,), (3,), (2, 2)])))
    g.node("Gather", x, indices, axis=axis)


@move(3)
def reduce(g):
    x = g.pick("fi", range(1, 7))
    names = ["Sum", "Max", "Min"] + ["Mean", "Mean", "L2", "LogSumExp"] * (x.dtype.kind == "f")
    axes = g.choose([[-1], some_axes(g, x)])
    g.node("Reduce" + g.choose(names), x, g.constant(axes), keepdims=g.between(0, 1))


@move(2)
def along_an_axis(g):
    x = g.pick("fi", range(1, 7))
    axis = g.choose([-1, axis_of(g, x)])
    kind = g.choose(["Softmax", "Softmax", "LogSoftmax", "ArgMax", "CumSum", "TopK", "Trilu"])
    if kind == "CumSum":
        g.node(kind, x, g.constant(axis), reverse=g.between(0, 1), exclusive=g.between(0, 1))
    elif kind == "TopK":
        g.node(kind, x, g.constant([g.between(1, 2)]), axis=axis, results=2)
    elif kind == "Trilu":
        g.node(kind, x, g.constant(g.between(-1, 1)), upper=g.between(0, 1))
    else:
        g.node(kind, x, axis=axis)


@move(2)
def normalize(g):
    x = g.pick("f", range(2, 6))
    kind = g.choose(["Layer", "Instance", "Batch", "Batch", "spelled"])
    if kind == "spelled":
        last = g.constant([-1])
        centred = g.node("Sub", x, g.node("ReduceMean", x, last))
        variance = g.node("ReduceMean", g.node("Mul", centred, centred), last)
        g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.constant(0.01, x.dtype))))
        return
    shape = [x.shape[-1 if kind == "Layer" else 1]]
    operands = [g.weight(shape, x.dtype) for _ in range(3 if kind == "Batch" else 2)]
    if kind == "Batch":
        operands.append(g.constant(g.random.uniform(0.5, 2, shape), x.dtype))
    g.node(kind + "Normalization", x, *operands, epsilon=0.01)


def dequantized(g, codes, scale, **attributes):
    zero = 0 if np.ndim(scale) else g.between(0, 9) + (120 if codes.dtype.kind == "u" else -5)
    operands = g.constant(scale, np.float32), g.constant(np.full_like(scale, zero), codes.dtype)
    return g.node("DequantizeLinear", codes, *operands, offered=not attributes, **attributes)


def through_codes(g, x):
    """What a quantiser puts around each operator."""
    scale = np.clip(np.nan_to_num(np.abs(x.runs[0][0]).max()), 0.1, 100) / g.random.uniform(60, 140)
    zero = g.constant(*g.choose([(128, np.uint8), (3, np.uint8), (0, np.int8), (-7, np.int8)]))
    step = g.constant(scale, np.float32)
    return g.node("DequantizeLinear", g.node("QuantizeLinear", x, step, zero), step, zero)


def layer(g, operator, x, shape, channel_axis, **attributes):
    """A product with weights, which may be quantised."""
    channels = shape[channel_axis]
    if None in shape:
        raise Rejected
    scale = (np.prod(shape) / channels) ** -0.5
    quantized = x.dtype == np.float32 and g.chance(0.25)
    if quantized:
        steps = g.random.uniform(0.5, 1, g.choose([(), (channels,)])) * scale / 64
        x = through_codes(g, x)
        weights = dequantized(g, g.weight(shape, np.int8), steps, axis=channel_axis)
    else:
        weights = g.weight(shape, x.dtype, scale)
    bias = [g.weight([channels], x.dtype)] if operator != "MatMul" and g.chance(0.6) else []
    y = g.node(operator, x, weights, *bias, **attributes)
    if g.chance(0.4):
        y = g.node("Relu", y)
    return through_codes(g, y) if quantized and g.chance(0.7) else y


@move(1)
def quantize(g):
    through_codes(g, g.pick("f"))


@move(4)
def product(g):
    x = g.pick("fi", range(1, 5))
    columns = g.choose([1, 3, 8, 16, 21, 40])
    if x.rank >= 2 and g.chance(0.25):
        y = g.pick(ranks=[x.rank], where=lambda y: y.extents[-1] == x.extents[-1])
        g.node(
            "MatMul", x, g.node("Transpose", y, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        )
    elif x.rank == 2 and g.chance(0.5):
        layer(g, "Gemm", x, [columns, x.shape[1]], 0, transB=1, alpha=g.choose([1.0, 0.5]))
    else:
        layer(g, "MatMul", x, [x.shape[-1], columns], 1)


@move(1)
def attention(g):
    x = g.pick("f", [3, 4])
    query, key, value = (
        g.node("MatMul", x, g.weight([x.shape[-1], 8], x.dtype, 0.2)) for _ in range(3)
    )
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    scores = g.node("MatMul", query, g.node("Transpose", key, perm=swap))
    scores = g.node(g.choose(["Mul", "Div"]), scores, g.constant(1.5, x.dtype))
    if g.chance(0.5):
        scores = g.node("Add", scores, partner(g, scores))
    g.node("MatMul", g.node("Softmax", scores, axis=-1), value)


def window(g, x):
    """A kernel's shape, strides and pads that fit the image in every call."""
    axes = x.rank - 2
    kernel = (
        [g.choose([1, 3, 3])] * axes if g.chance(0.7) else [g.between(1, 4) for _ in range(axes)]
    )
    pads = (
        [k // 2 for k in kernel * 2] if g.chance(0.7) else [g.between(0, k - 1) for k in kernel * 2]
    )
    if any(min(x.extents[2 + i]) + pads[i] + pads[axes + i] < k for i, k in enumerate(kernel)):
        raise Rejected
    return {"kernel_shape": kernel, "strides": [g.choose([1, 1, 1, 2])] * axes, "pads": pads}


@move(6)
def convolve(g):
    x = g.pick("f", [3, 4, 5])
    channels, attributes = fixed(x.shape[1]), window(g, x)
    kernel = attributes["kernel_shape"]
    if g.chance(0.1):
        layer(g, "ConvTranspose", x, [channels, g.choose([2, 8]), *kernel], 1, **attributes)
        return
    group = g.choose([1, 1, 1, channels, channels, 2 - channels % 2])
    filters = g.choose([3, 8, 16, 24]) if group == 1 else group * g.choose([1, 1, 1, 2])
    if g.chance(0.1) and min(map(min, x.extents[2:])) >= 7:
        attributes["dilations"] = [2] * len(kernel)
    layer(g, "Conv", x, [filters, channels // group, *kernel], 0, group=group, **attributes)


@move(3)
def resample(g):
    x = g.pick("fu", [3, 4, 5])
    kind = g.choose(["MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "DepthToSpace"])
    if kind == "MaxPool":
        g.node(kind, x, ceil_mode=g.between(0, 1), **window(g, x))
    elif kind == "AveragePool":
        g.node(kind, x, count_include_pad=g.between(0, 1), **window(g, x))
    elif kind == "Resize":
        mode = g.choose(["nearest", "linear"]) if x.dtype.kind == "f" else "nearest"
        g.node(kind, x, None, g.constant([1, 1] + [2] * (x.rank - 2), np.float32), mode=mode)
    elif kind == "DepthToSpace":
        g.node(kind, x, blocksize=2, mode=g.choose(["DCR", "CRD"]))
    else:
        g.node(kind, x)


def random_graph(seed):
    g = GraphBuilder(seed)
    source(g)
    wanted = g.between(3, 24)
    # A few favourites meet each other often, as the operators of one real model do.
    favourites = [convolve, *(g.choose(MOVES) for _ in range(3))]
    for _ in range(200):
        if len(g.nodes) >= wanted:
            break
        try:
            g.choose(g.choose([MOVES, favourites]))(g)
        except Rejected:
            continue
    return g
