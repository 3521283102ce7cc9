"""Small kernels of many kinds, at random extents, whose schedules are cheap to build and time."""

import random
from collections.abc import Callable

Draw = random.Random
CHANNELS = [24, 32, 40, 48, 64, 72, 96, 128, 144, 192]


def kernel(inputs: str, result: str, *stages: str) -> str:
    return f"kernel k({inputs}) -> (y: {result}) {{\n" + "\n".join(stages) + "\n}"


def extent(draw: Draw, low: int, high: int) -> int:
    """Half are round numbers, as in most models."""
    size = round(low * (high / low) ** draw.random())
    return size if draw.random() < 0.5 else max(16, size // 16 * 16)


def padded(source: str, side: int, channels: int, pad: int, fill: str = "0.0") -> str:
    """The stage `p`, which is a square image with a border."""
    inside = f"{pad} <= h < {side + pad} & {pad} <= v < {side + pad}"
    return (
        f"p[h < {side + 2 * pad}, v < {side + 2 * pad}, c < {channels}] ="
        f" select({inside}, {source}[h - {pad}, v - {pad}, c], {fill})"
    )


def matmul(draw: Draw, low: int = 60, high: int = 400) -> str:
    m, k, n = (extent(draw, low, high) for _ in range(3))
    product = f"y[i, j] = sum(a[i, r] * b[r, j] for r < {k})"
    return kernel(f"a: f32[{m}, {k}], b: f32[{k}, {n}]", f"f32[{m}, {n}]", product)


def matmul_by_rows(draw: Draw) -> str:
    m, k, n = (extent(draw, 40, 360) for _ in range(3))
    product = f"y[i, j] = sum(a[i, r] * b[j, r] for r < {k})"
    return kernel(f"a: f32[{m}, {k}], b: f32[{n}, {k}]", f"f32[{m}, {n}]", product)


def matmul_batch(draw: Draw) -> str:
    count = draw.randint(4, 16)
    m, k, n = (extent(draw, 30, 150) for _ in range(3))
    return kernel(
        f"a: f32[{count}, {m}, {k}], b: f32[{count}, {k}, {n}]",
        f"f32[{count}, {m}, {n}]",
        f"y[t, i, j] = sum(a[t, i, r] * b[t, r, j] for r < {k})",
    )


def dense(
    draw: Draw, rows: tuple[int, int] = (30, 160), sides: tuple[int, int] = (128, 640)
) -> str:
    m, k, n = draw.randint(*rows), extent(draw, *sides), extent(draw, *sides)
    gelu = "(s[i, j] + b[j]) * (erf((s[i, j] + b[j]) / 1.4142135) + 1.0) * 0.5"
    return kernel(
        f"x: f32[{m}, {k}], const w: f32[{k}, {n}], const b: f32[{n}]",
        f"f32[{m}, {n}]",
        f"s[i < {m}, j < {n}] = sum(x[i, r] * w[r, j] for r < {k})",
        "y[i, j] = " + draw.choice(["max(s[i, j] + b[j], 0.0)", gelu]),
    )


def dense_int8(draw: Draw) -> str:
    m, k, n = draw.randint(20, 200), extent(draw, 96, 768), extent(draw, 96, 512)
    return kernel(
        f"x: u8[{m}, {k}], const w: i8[{k}, {n}]",
        f"i32[{m}, {n}]",
        f"y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < {k})",
    )


def pointwise(draw: Draw) -> str:
    side, c, o = draw.choice([14, 20, 28, 38, 56]), draw.choice(CHANNELS), draw.choice(CHANNELS)
    result = f"f32[{side}, {side}, {o}]"
    return kernel(
        f"x: f32[{side}, {side}, {c}], const w: f32[{o}, {c}], const b: f32[{o}], z: {result}",
        result,
        f"s[h < {side}, v < {side}, o < {o}] = sum(x[h, v, c] * w[o, c] for c < {c})",
        "y[h, v, o] = z[h, v, o] + (s[h, v, o] + b[o])",
    )


def convolution(draw: Draw, stride: int = 1) -> str:
    out, c, o = (
        draw.choice([7, 10, 14, 19, 28]),
        draw.choice(CHANNELS[:7]),
        draw.choice(CHANNELS[:7]),
    )
    side = out * stride
    term = f"p[{stride} * h + r, {stride} * v + t, c] * w[o, c, r, t]"
    return kernel(
        f"x: f32[{side}, {side}, {c}], const w: f32[{o}, {c}, 3, 3], const b: f32[{o}]",
        f"f32[{out}, {out}, {o}]",
        padded("x", side, c, 1),
        f"s[h < {out}, v < {out}, o < {o}] = sum({term} for c < {c}, r < 3, t < 3)",
        "y[h, v, o] = max(s[h, v, o] + b[o], 0.0)",
    )


def stem(draw: Draw) -> str:
    out, o, window = draw.randint(32, 64), draw.choice([16, 24, 32, 64]), draw.choice([3, 5, 7])
    side, pad = 2 * out, window // 2
    inside = f"{pad} <= h < {side + pad} & {pad} <= v < {side + pad}"
    term = "p[c, 2 * h + r, 2 * v + t] * w[o, c, r, t]"
    return kernel(
        f"x: f32[3, {side}, {side}], const w: f32[{o}, 3, {window}, {window}], const b: f32[{o}]",
        f"f32[{out}, {out}, {o}]",
        f"p[c < 3, h < {side + 2 * pad}, v < {side + 2 * pad}] ="
        f" select({inside}, x[c, h - {pad}, v - {pad}], 0.0)",
        f"s[h < {out}, v < {out}, o < {o}] = sum({term} for c < 3, r < {window}, t < {window})",
        "y[h, v, o] = max(s[h, v, o] + b[o], 0.0)",
    )


def convolution_1d(draw: Draw) -> str:
    length, c, o = extent(draw, 200, 900), draw.choice(CHANNELS[:6]), draw.choice(CHANNELS[:6])
    window = draw.choice([3, 5])
    return kernel(
        f"x: f32[{c}, {length + window - 1}], const w: f32[{o}, {c}, {window}]",
        f"f32[{o}, {length}]",
        f"y[o, i] = sum(x[c, i + r] * w[o, c, r] for c < {c}, r < {window})",
    )


def depthwise_stages(source: str, out: int, c: int, window: int, stride: int) -> list[str]:
    term = f"p[{stride} * h + r, {stride} * v + t, c] * w[c, r, t]"
    return [
        padded(source, out * stride, c, window // 2),
        f"s[h < {out}, v < {out}, c < {c}] = sum({term} for r < {window}, t < {window})",
        "y[h, v, c] = min(max(s[h, v, c] + b[c], 0.0), 6.0)",
    ]


def depthwise(draw: Draw, windows: tuple[int, ...] = (3,), stride: int = 1) -> str:
    out, window = draw.choice([14, 19, 28, 40, 56][: 5 // stride + 1]), draw.choice(windows)
    c, side = draw.choice(CHANNELS) * (3 if out < 20 else 1), out * stride
    return kernel(
        f"x: f32[{side}, {side}, {c}], const w: f32[{c}, {window}, {window}], const b: f32[{c}]",
        f"f32[{out}, {out}, {c}]",
        *depthwise_stages("x", out, c, window, stride),
    )


def depthwise_unpadded(draw: Draw) -> str:
    out, c = draw.choice([20, 28, 40, 48]), draw.choice(CHANNELS[3:])
    return kernel(
        f"x: f32[{out + 2}, {out + 2}, {c}], const w: f32[3, 3, {c}]",
        f"f32[{out}, {out}, {c}]",
        "y[h, v, c] = sum(x[h + r, v + t, c] * w[r, t, c] for r < 3, t < 3)",
    )


def depthwise_planar(draw: Draw) -> str:
    side, c = draw.choice([28, 40, 56, 75]), draw.choice(CHANNELS[:7])
    inside = f"1 <= h <= {side} & 1 <= v <= {side}"
    term = "p[c, h + r, v + t] * w[c, r, t]"
    return kernel(
        f"x: f32[{c}, {side}, {side}], const w: f32[{c}, 3, 3], const b: f32[{c}]",
        f"f32[{c}, {side}, {side}]",
        f"p[c < {c}, h < {side + 2}, v < {side + 2}] = select({inside}, x[c, h - 1, v - 1], 0.0)",
        f"s[c < {c}, h < {side}, v < {side}] = sum({term} for r < 3, t < 3)",
        "y[c, h, v] = max(s[c, h, v] + b[c], 0.0)",
    )


def expansion(draw: Draw) -> str:
    """MobileNet's pointwise convolution, fused with the depthwise one after it."""
    out, stride, narrow = draw.choice([14, 20, 28]), draw.choice([1, 2]), draw.choice([16, 24, 32])
    side, c = out * stride, 6 * narrow
    image = f"h < {side}, v < {side}, c < {c}"
    return kernel(
        f"x: f32[{side}, {side}, {narrow}], const u: f32[{c}, {narrow}], const a: f32[{c}],"
        f" const w: f32[{c}, 3, 3], const b: f32[{c}]",
        f"f32[{out}, {out}, {c}]",
        f"e[{image}] = sum(x[h, v, r] * u[c, r] for r < {narrow})",
        f"f[{image}] = min(max(e[h, v, c] + a[c], 0.0), 6.0)",
        *depthwise_stages("f", out, c, 3, stride),
    )


def max_pool(draw: Draw) -> str:
    out, c = draw.choice([14, 20, 28, 38]), draw.choice(CHANNELS[:8])
    return kernel(
        f"x: f32[{2 * out}, {2 * out}, {c}]",
        f"f32[{out}, {out}, {c}]",
        padded("x", 2 * out, c, 1, "min_value(f32)"),
        "y[h, v, c] = max(p[2 * h + r, 2 * v + t, c] for r < 3, t < 3)",
    )


def blur(draw: Draw) -> str:
    m, n, window = extent(draw, 100, 500), extent(draw, 200, 900), draw.choice([3, 5])
    return kernel(
        f"x: f32[{m + window - 1}, {n + window - 1}]",
        f"f32[{m}, {n}]",
        f"s[i < {m + window - 1}, j < {n}] = sum(x[i, j + r] for r < {window})",
        f"y[i, j] = sum(s[i + r, j] for r < {window})",
    )


def rows_and_columns(draw: Draw) -> tuple[int, int]:
    """Of a matrix between a quarter of a megabyte and three."""
    columns = extent(draw, 60, 1500)
    return extent(draw, 65_000, 750_000) // columns, columns


def column_mean(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    total = f"s[j < {n}] = sum(x[r, j] for r < {m})"
    return kernel(f"x: f32[{m}, {n}]", f"f32[{n}]", total, f"y[j] = s[j] / {m}.0")


def row_distance(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    distance = f"y[i] = sum(abs(x[i, r] - z[r]) for r < {n})"
    return kernel(f"x: f32[{m}, {n}], z: f32[{n}]", f"f32[{m}]", distance)


def softmax(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    return kernel(
        f"x: f32[{m}, {n}]",
        f"f32[{m}, {n}]",
        f"top[i < {m}] = max(x[i, r] for r < {n})",
        f"e[i < {m}, j < {n}] = exp(x[i, j] - top[i])",
        f"s[i < {m}] = sum(e[i, r] for r < {n})",
        f"scale[i < {m}] = 1.0 / s[i]",
        "y[i, j] = e[i, j] * scale[i]",
    )


def layer_norm(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    return kernel(
        f"x: f32[{m}, {n}], z: f32[{m}, {n}], const g: f32[{n}], const b: f32[{n}]",
        f"f32[{m}, {n}]",
        f"a[i < {m}, j < {n}] = x[i, j] + z[i, j]",
        f"s[i < {m}] = sum(a[i, r] for r < {n})",
        f"mean[i < {m}] = s[i] / {n}.0",
        f"q[i < {m}] = sum((a[i, r] - mean[i]) * (a[i, r] - mean[i]) for r < {n})",
        f"scale[i < {m}] = 1.0 / sqrt(q[i] / {n}.0 + 1e-05)",
        "y[i, j] = (a[i, j] - mean[i]) * scale[i] * g[j] + b[j]",
    )


def gate(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    product = "y[i, j] = x[i, j] * sigmoid(x[i, j]) * z[j]"
    return kernel(f"x: f32[{m}, {n}], z: f32[{n}]", f"f32[{m}, {n}]", product)


def transpose(draw: Draw) -> str:
    m, n = rows_and_columns(draw)
    return kernel(f"x: f32[{m}, {n}]", f"f32[{n}, {m}]", "y[j, i] = x[i, j]")


def split_heads(draw: Draw) -> str:
    m, heads, d = extent(draw, 100, 600), draw.choice([4, 8, 12]), draw.choice([32, 48, 64])
    return kernel(
        f"x: f32[{m}, {heads}, {d}], const b: f32[{heads}, {d}]",
        f"f32[{heads}, {m}, {d}]",
        "y[t, i, j] = x[i, t, j] + b[t, j]",
    )


def upsample(draw: Draw) -> str:
    side, c = draw.choice([14, 20, 28, 40]), draw.choice(CHANNELS[:8])
    result = f"f32[{2 * side}, {2 * side}, {c}]"
    total = "y[h, v, c] = x[h / 2, v / 2, c] + z[h, v, c]"
    return kernel(f"x: f32[{side}, {side}, {c}], z: {result}", result, total)


def attention(draw: Draw) -> str:
    heads, m, d = draw.randint(2, 8), extent(draw, 48, 200), draw.choice([32, 64])
    operand, row = f"f32[{heads}, {m}, {d}]", f"t < {heads}, i < {m}"
    return kernel(
        f"q: {operand}, keys: {operand}, v: {operand}",
        operand,
        f"s[{row}, j < {m}] = sum(q[t, i, r] * keys[t, j, r] for r < {d})",
        f"top[{row}] = max(s[t, i, r] for r < {m})",
        f"e[{row}, j < {m}] = exp(s[t, i, j] - top[t, i])",
        f"total[{row}] = sum(e[t, i, r] for r < {m})",
        f"scale[{row}] = 1.0 / total[t, i]",
        f"o[{row}, j < {d}] = sum(e[t, i, r] * v[t, r, j] for r < {m})",
        "y[t, i, j] = o[t, i, j] * scale[t, i]",
    )


KINDS: dict[str, Callable[[Draw], str]] = {
    "matmul": matmul,
    "matmul_large": lambda draw: matmul(draw, 300, 900),
    "matmul_by_rows": matmul_by_rows,
    "matmul_batch": matmul_batch,
    "dense": dense,
    "dense_skinny": lambda draw: dense(draw, (1, 12), (300, 1100)),
    "dense_int8": dense_int8,
    "pointwise": pointwise,
    "convolution": convolution,
    "convolution_strided": lambda draw: convolution(draw, 2),
    "convolution_1d": convolution_1d,
    "stem": stem,
    "depthwise": depthwise,
    "depthwise_wide": lambda draw: depthwise(draw, (5, 7)),
    "depthwise_strided": lambda draw: depthwise(draw, (3, 5), 2),
    "depthwise_unpadded": depthwise_unpadded,
    "depthwise_planar": depthwise_planar,
    "expansion": expansion,
    "max_pool": max_pool,
    "blur": blur,
    "column_mean": column_mean,
    "row_distance": row_distance,
    "softmax": softmax,
    "layer_norm": layer_norm,
    "gate": gate,
    "transpose": transpose,
    "split_heads": split_heads,
    "upsample": upsample,
    "attention": attention,
}
