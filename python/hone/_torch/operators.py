"""ATen's operators as ONNX's. Each takes the writer, a fake result and ATen's own arguments.

One with several results gives None for those that it cannot compute.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from hone._torch.writer import ELEMENT_TYPES, Unsupported, Value, Writer

Translation = Callable[..., str | Sequence[str | None]]
OPERATORS: dict[str, Translation] = {}


def translates(*names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        OPERATORS.update(dict.fromkeys(names, translation))
        return translation

    return register


def require(condition: object, what: str) -> None:
    if not condition:
        raise Unsupported(what)


def unary(kind: str) -> Translation:
    return lambda w, y, x: w.op(kind, w.cast(x, y.dtype))


def binary(kind: str) -> Translation:
    def translate(w: Writer, y: Any, a: Any, b: Any, alpha: Any = 1) -> str:
        require(y.dtype != torch.bool or kind in ("And", "Or", "Xor"), "arithmetic on booleans")
        # PyTorch does not round a scalar to 16 bits.
        dtype = torch.float32 if y.dtype in (torch.float16, torch.bfloat16) else y.dtype
        second = w.cast(b, dtype)
        if not isinstance(alpha, int) or alpha != 1:
            second = w.op("Mul", second, w.cast(alpha, dtype))
        result = w.op(kind, w.cast(a, dtype), second)
        return result if dtype == y.dtype else w.op("Cast", result, to=ELEMENT_TYPES[y.dtype])

    return translate


def bitwise(kind: str) -> Translation:
    return lambda w, y, *operands: w.op(
        kind if y.dtype == torch.bool else "Bitwise" + kind, *(w.cast(x, y.dtype) for x in operands)
    )


def comparison(kind: str, is_negated: bool = False) -> Translation:
    def translate(w: Writer, _: Any, a: Value, b: Any) -> str:
        other = b.like if isinstance(b, Value) else 0 if isinstance(b, torch.SymInt) else b
        dtype = torch.result_type(a.like, other)
        result = w.op(kind, w.cast(a, dtype), w.cast(b, dtype))
        return w.op("Not", result) if is_negated else result

    return translate


def reduction(kind: str) -> Translation:
    def translate(
        w: Writer, y: Any, x: Value, dim: Any = None, keepdim: bool = False, dtype: Any = None
    ) -> str:
        axes = [] if dim is None or x.rank == 0 else [dim] if isinstance(dim, int) else dim
        return w.op(kind, w.cast(x, y.dtype), w.sizes(axes), keepdims=int(keepdim))

    return translate


def softmax(kind: str) -> Translation:
    def translate(w: Writer, y: Any, x: Value, dim: int, _: bool) -> str:
        require(x.rank > 0, "a softmax of a scalar")
        return w.op(kind, w.cast(x, y.dtype), axis=dim)

    return translate


UNARY = "Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Relu Sigmoid Sin Sinh"
for kind in [*UNARY.split(), "Sqrt", "Tan", "Tanh", "HardSwish"]:
    OPERATORS[f"{kind.lower()}.default"] = unary(kind)
for name, kind in {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div"}.items():
    OPERATORS[f"{name}.Tensor"] = OPERATORS[f"{name}.Scalar"] = binary(kind)
for name, kind in {
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}.items():
    OPERATORS[f"{name}.Tensor"] = OPERATORS[f"{name}.Scalar"] = comparison(kind)
for kind in ("And", "Or", "Xor", "Not"):
    for name in ("logical_{}.default", "bitwise_{}.Tensor", "bitwise_{}.default"):
        OPERATORS[name.format(kind.lower())] = bitwise(kind)
OPERATORS |= {
    **dict.fromkeys(["eq.Tensor", "eq.Scalar"], comparison("Equal")),
    **dict.fromkeys(["ne.Tensor", "ne.Scalar"], comparison("Equal", is_negated=True)),
    **dict.fromkeys(["pow.Tensor_Scalar", "pow.Tensor_Tensor", "pow.Scalar"], binary("Pow")),
    **dict.fromkeys(["mean.dim", "mean.default"], reduction("ReduceMean")),
    **dict.fromkeys(["sum.dim_IntList", "sum.default"], reduction("ReduceSum")),
    **dict.fromkeys(["mm.default", "bmm.default"], lambda w, _, a, b: w.op("MatMul", a, b)),
    "amax.default": reduction("ReduceMax"),
    "amin.default": reduction("ReduceMin"),
    "maximum.default": binary("Max"),
    "minimum.default": binary("Min"),
    "rsqrt.default": lambda w, y, x: w.op("Reciprocal", w.op("Sqrt", w.cast(x, y.dtype))),
    "gelu.default": lambda w, _, x, approximate="none": w.op("Gelu", x, approximate=approximate),
    "leaky_relu.default": lambda w, _, x, slope=0.01: w.op("LeakyRelu", x, alpha=float(slope)),
    "where.self": lambda w, y, c, a, b: w.op("Where", c, w.cast(a, y.dtype), w.cast(b, y.dtype)),
    "_softmax.default": softmax("Softmax"),
    "_log_softmax.default": softmax("LogSoftmax"),
    "cumsum.default": lambda w, y, x, dim, **_: w.op("CumSum", w.cast(x, y.dtype), w.constant(dim)),
    "expand.default": lambda w, y, x, *_, **__: w.op("Expand", x, w.sizes(y.shape)),
    "select.int": lambda w, _, x, dim, at: w.op("Gather", x, w.cast(at, torch.int64), axis=dim),
    "embedding.default": lambda w, _, table, indices, *__: w.op("Gather", table, indices),
    "gather.default": lambda w, _, x, dim, at, **__: w.op("GatherElements", x, at, axis=dim),
    "index_select.default": lambda w, y, x, dim, at: reshape(w, y, w.op("Gather", x, at, axis=dim)),
    "full.default": lambda w, y, _, value, **__: w.op(
        "Expand", w.cast(value, y.dtype), w.sizes(y.shape)
    ),
    "full_like.default": lambda w, y, _, value, **__: w.op(
        "Expand", w.cast(value, y.dtype), w.sizes(y.shape)
    ),
    "scalar_tensor.default": lambda w, y, value, **_: w.cast(value, y.dtype),
}


@translates(
    "_to_copy.default",
    "clone.default",
    "alias.default",
    "detach.default",
    "lift_fresh_copy.default",
)
def copy(w: Writer, y: Any, x: Value, **_: Any) -> str:
    return w.cast(x, y.dtype)


@translates(
    "view.default", "_unsafe_view.default", "unsqueeze.default", "squeeze.dims", "squeeze.dim"
)
def reshape(w: Writer, y: Any, x: Value | str, *_: Any) -> str:
    return w.op("Reshape", x, w.sizes(y.shape), allowzero=1)


@translates("any.dim", "any.dims", "any.default")
def any_true(w: Writer, y: Any, *args: Any, **more: Any) -> Any:
    require(y.dtype == torch.bool, "truth as bytes")
    return reduction("ReduceMax")(w, y, *args, **more)


@translates("permute.default")
def permute(w: Writer, _: Any, x: Value, dims: Sequence[int]) -> str:
    return w.op("Transpose", x, perm=[dim % x.rank for dim in dims]) if dims else x.name


@translates("slice.Tensor")
def sliced(
    w: Writer, _: Any, x: Value, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> str:
    bounds = (0 if start is None else start, 2**63 - 1 if end is None else end, dim, step)
    return w.op("Slice", x, *(w.sizes([each]) for each in bounds))


@translates("split_with_sizes.default")
def split(w: Writer, _: Any, x: Value, sizes: Sequence[Any], dim: int = 0) -> list[Any]:
    return [sliced(w, None, x, dim, sum(sizes[:i]), sum(sizes[: i + 1])) for i in range(len(sizes))]


@translates("cat.default")
def concatenate(w: Writer, y: Any, parts: Sequence[Value], dim: int = 0) -> str:
    """An empty vector may stand beside tensors of any rank."""
    return w.op("Concat", *(w.cast(x, y.dtype) for x in parts if x.rank == y.ndim), axis=dim)


@translates("constant_pad_nd.default")
def pad(w: Writer, y: Any, x: Value, pads: Sequence[Any], value: float = 0) -> str:
    axes = [-1 - i for i in range(len(pads) // 2)]
    return w.op("Pad", x, w.sizes([*pads[::2], *pads[1::2]]), w.cast(value, y.dtype), w.sizes(axes))


@translates("arange.start_step")
def arange(w: Writer, y: Any, start: Any, _: Any, step: Any = 1, **__: Any) -> str:
    count = w.cast(y.shape[0], torch.int64)
    places = Value(
        w.op("Range", w.constant(0), count, w.constant(1)),
        torch.empty(0, dtype=torch.int64, device="meta"),
    )
    return w.op(
        "Add", w.op("Mul", w.cast(places, y.dtype), w.cast(step, y.dtype)), w.cast(start, y.dtype)
    )


@translates("index.Tensor")
def index(w: Writer, _: Any, x: Value, indices: Sequence[Value | None]) -> str:
    """Indices of neighbouring axes become one index, of those axes merged."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    first, end = min(given), max(given) + 1
    require(all(each.like.dtype == torch.int64 for each in given.values()), "a mask as an index")
    require(len(given) == end - first, "a slice between indices")
    if len(given) == 1:
        return w.op("Gather", x, given[first], axis=first)
    shape = x.like.shape
    count = math.prod(shape[first:end])
    zero, beyond = w.constant(0), w.cast(count, torch.int64)
    flat = zero
    for axis, at in given.items():
        extent = w.cast(shape[axis], torch.int64)
        place = w.op("Where", w.op("Less", at, zero), w.op("Add", at, extent), at)
        is_inside = w.op("And", w.op("LessOrEqual", zero, place), w.op("Less", place, extent))
        flat = w.op("Add", w.op("Mul", flat, extent), w.op("Where", is_inside, place, beyond))
    merged = w.op("Reshape", x, w.sizes([*shape[:first], count, *shape[end:]]), allowzero=1)
    return w.op("Gather", merged, flat, axis=first)


@translates("clamp.default")
def clamp(w: Writer, y: Any, x: Value, min: Any = None, max: Any = None) -> str:
    return w.op("Clip", *("" if each is None else w.cast(each, y.dtype) for each in (x, min, max)))


OPERATORS["hardtanh.default"] = lambda w, y, x, low=-1, high=1: clamp(w, y, x, low, high)


@translates("addmm.default")
def addmm(
    w: Writer, _: Any, bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1
) -> str:
    return w.op("Gemm", a, b, *([bias] if beta else []), alpha=float(alpha), beta=float(beta))


def per_axis(values: Sequence[int] | int, count: int) -> list[int]:
    listed = [values] if isinstance(values, int) else list(values)
    require(all(isinstance(each, int) for each in listed), "a symbolic window")
    return listed * (count // len(listed))


@translates("convolution.default")
def convolution(
    w: Writer, _: Any, x: Value, weight: Value, bias: Value | None, *options: Any
) -> str:
    stride, padding, dilation, is_transposed, output_padding, groups = options
    lists = {"strides": stride, "pads": padding, "dilations": dilation}
    if is_transposed:
        lists["output_padding"] = output_padding
    attributes = {name: per_axis(values, x.rank - 2) for name, values in lists.items()}
    attributes["pads"] *= 2
    kind = "ConvTranspose" if is_transposed else "Conv"
    return w.op(kind, x, weight, bias or "", group=groups, **attributes)


def pool(w: Writer, kind: str, x: Value, size: Any, stride: Any, padding: Any, **more: Any) -> str:
    require(x.rank == 4, "a pool with no batch")
    window = {"kernel_shape": per_axis(size, 2), "strides": per_axis(stride or size, 2)}
    return w.op(kind, x, pads=per_axis(padding, 2) * 2, **window, **more)


@translates("max_pool2d_with_indices.default")
def max_pool(
    w: Writer,
    _: Any,
    x: Value,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[str | None]:
    more = {"dilations": per_axis(dilation, 2), "ceil_mode": int(ceil_mode)}
    return [pool(w, "MaxPool", x, size, stride, padding, **more), None]


@translates("avg_pool2d.default")
def average_pool(
    w: Writer,
    _: Any,
    x: Value,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> str:
    require(divisor_override is None, "a pool with its own divisor")
    more = {"ceil_mode": int(ceil_mode), "count_include_pad": int(count_include_pad)}
    return pool(w, "AveragePool", x, size, stride, padding, **more)


def resize(w: Writer, y: Any, x: Value, scales: Any, **more: Any) -> str:
    require(all(scale == int(scale) for scale in scales or ()), "a scale that is not whole")
    return w.op("Resize", x, "", "", w.sizes(y.shape), **more)


@translates("upsample_nearest1d.vec", "upsample_nearest2d.vec")
def upsample_nearest(w: Writer, y: Any, x: Value, _: Any, scales: Any) -> str:
    return resize(
        w, y, x, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )


@translates("upsample_bilinear2d.vec")
def upsample_linear(w: Writer, y: Any, x: Value, _: Any, align_corners: bool, scales: Any) -> str:
    require(y.dtype.is_floating_point, "interpolating integers")
    mode = "align_corners" if align_corners else "half_pixel"
    return resize(w, y, x, scales, mode="linear", coordinate_transformation_mode=mode)


def or_filled(w: Writer, given: Value | None, value: int, x: Value, shape: Sequence[Any]) -> str:
    dtype = x.like.dtype
    return (
        w.cast(given, dtype) if given else w.op("Expand", w.constant(value, dtype), w.sizes(shape))
    )


@translates("_native_batch_norm_legit_no_training.default")
def batch_norm(
    w: Writer,
    _: Any,
    x: Value,
    scale: Any,
    bias: Any,
    mean: Value,
    variance: Value,
    __: float,
    epsilon: float,
) -> list[str | None]:
    affine = (or_filled(w, scale, 1, x, mean.like.shape), or_filled(w, bias, 0, x, mean.like.shape))
    return [w.op("BatchNormalization", x, *affine, mean, variance, epsilon=epsilon), None, None]


@translates("native_layer_norm.default")
def layer_norm(
    w: Writer, _: Any, x: Value, shape: Any, scale: Any, bias: Any, epsilon: float
) -> list[str | None]:
    affine = (or_filled(w, scale, 1, x, shape), w.cast(bias, x.like.dtype) if bias else "")
    return [w.op("LayerNormalization", x, *affine, axis=-len(shape), epsilon=epsilon), None, None]


@translates("native_group_norm.default")
def group_norm(w: Writer, _: Any, x: Value, scale: Any, bias: Any, *sizes: Any) -> list[str | None]:
    _, channels, _, groups, epsilon = sizes
    affine = (or_filled(w, scale, 1, x, [channels]), or_filled(w, bias, 0, x, [channels]))
    return [w.op("GroupNormalization", x, *affine, num_groups=groups, epsilon=epsilon), None, None]


@translates("scaled_dot_product_attention.default")
def attention(
    w: Writer,
    _: Any,
    q: Value,
    k: Value,
    v: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> str:
    require(
        dropout_p == 0 and q.rank == k.rank == v.rank == 4, "attention with dropout or no heads"
    )
    scaled = {} if scale is None else {"scale": float(scale)}
    return w.op("Attention", q, k, v, attn_mask or "", is_causal=int(is_causal), **scaled)


@translates("_scaled_dot_product_flash_attention_for_cpu.default")
def flash_attention(
    w: Writer,
    y: Any,
    q: Value,
    k: Value,
    v: Value,
    dropout_p: float = 0,
    is_causal: bool = False,
    **more: Any,
) -> list[Any]:
    return [attention(w, y, q, k, v, dropout_p=dropout_p, is_causal=is_causal, **more), None]
