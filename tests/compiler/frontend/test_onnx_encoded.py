"""Weights in 4-bit tensors or in blocks: their values, and that they stay encoded."""

import numpy as np
import onnx
import pytest
from oracle import check

parametrize = pytest.mark.parametrize
RANGES = {"INT4": (-8, 8), "UINT4": (0, 16), "INT8": (-128, 128), "UINT8": (0, 256)}


@pytest.fixture
def codes():
    generator = np.random.default_rng(1)

    def draw(kind, *shape):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
        return generator.integers(*RANGES[kind], shape).astype(dtype)

    return draw


@parametrize(
    ("kind", "settings", "grid", "has_zeros"),
    [
        ("INT4", "axis=0, block_size=16", (3, 37), False),
        ("UINT4", "axis=1, block_size=32", (41, 2), True),
        ("INT4", "axis=1", (37,), True),
        ("UINT4", "axis=1", (), False),
        ("INT4", "axis=0, block_size=5", (9, 37), True),
        ("INT8", "axis=0, block_size=32", (2, 37), True),
        ("UINT8", "axis=1, block_size=16", (41, 3), False),
    ],
)
def test_each_reader_of_dequantised_weights(
    compiler, floats, codes, kind, settings, grid, has_zeros
):
    graph = f"""(float[2, 3, 41] x, float[37, 3] z, int64[2, 2] ids)
        => (float w, float a, float b, float c) {{
        w = DequantizeLinear <{settings}> (q, scales {", zeros" if has_zeros else ""})
        a = MatMul(x, w)
        b = Gemm <transA=1, transB=1, alpha=0.5, beta=2.0> (z, w, bias)
        c = Gather(w, ids) }}"""
    weights = {"q": codes(kind, 41, 37), "scales": floats(*grid), "zeros": codes(kind, *grid)}
    model = compiler.onnx(graph, 21, **weights, bias=floats(41))
    check(compiler, model, [floats(2, 3, 41), floats(37, 3), np.array([[40, 0], [-2, 7]])])


@parametrize(
    ("kind", "axis", "reader"),
    [
        ("INT4", 0, "y = MatMul(x, w)"),
        ("UINT4", 1, "t = Transpose(w) y = MatMul(x, t)"),
        ("INT8", 1, "y = Gemm <transB=1> (x, w)"),
        ("INT4", 1, "y = Gather(w, ids)"),
        ("UINT8", 1, "y = Gather(w, ids)"),
    ],
)
def test_weights_stay_encoded_in_the_module(compiler, floats, codes, kind, axis, reader):
    graph = f"""(float[1, 1024] x, int64[2] ids) => (float y) {{
        w = DequantizeLinear <axis={axis}, block_size=64> (q, scales) {reader} }}"""
    scales = floats(16, 1024) if axis == 0 else floats(1024, 16)
    model = compiler.onnx(graph, 21, q=codes(kind, 1024, 1024), scales=scales)
    check(compiler, model, [floats(1, 1024), np.array([1023, 5])])
    assert (compiler.folder / "model.hmod").stat().st_size < 1.1 * model.stat().st_size


@parametrize("level", [0, 4])
def test_a_decoder_joins_the_products_of_one_input(compiler, floats, codes, level):
    widths = {"q": 128, "k": 64, "v": 64}
    product = f"com.microsoft.MatMulNBits <K=512, bits=4, block_size=32, accuracy_level={level}"
    products = " ".join(f"{p} = {product}, N={n}> (x, w{p}, s{p})" for p, n in widths.items())
    graph = f"""(float[1, 1, 512] x, float[1, 2, past, 32] pk, float[1, 2, past, 32] pv)
        => (float y, float keys, float values) {{ {products}
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads=4, kv_num_heads=2>
            (q, k, v, pk, pv, last, total) }}"""
    weights = {f"w{p}": codes("UINT8", n, 16, 16) for p, n in widths.items()}
    weights |= {f"s{p}": floats(n, 16) / 100 for p, n in widths.items()}
    model = compiler.onnx(graph, **weights, last=np.int32([3]), total=np.int32(4))
    x = np.resize(np.float32([1, -1, 0, 1, 1]), (1, 1, 512))  # Bytes hold these exactly.
    check(compiler, model, [x, floats(1, 2, 3, 32), floats(1, 2, 3, 32)], tolerance=1e-4)
    kernels = compiler.command("show", model, "--stage", "kernels").stdout
    assert kernels.count("kernel encoded_matmul") == 1
    assert (compiler.folder / "model.hmod").stat().st_size < 256 * 512 * 2


@parametrize("bits", [4, 32])
def test_tied_embeddings_are_stored_once(compiler, floats, codes, bits):
    if bits == 4:
        settings = "bits=4, block_size=64"
        body = f"""flat = Reshape(q, shape)
            x = com.microsoft.GatherBlockQuantized <{settings}> (flat, ids, scales)
            y = com.microsoft.MatMulNBits <{settings}, K=512, N=4001> (x, q, scales)"""
        weights = {"q": codes("UINT8", 4001, 8, 32), "scales": floats(4001, 8)}
        weights["shape"] = np.array([4001, 256])
    else:
        body = "x = Gather(w, ids) t = Transpose(w) y = MatMul(x, t)"
        weights = {"w": floats(4001, 64)}
    model = compiler.onnx(f"(int64[n] ids) => (float x, float y) {{ {body} }}", 21, **weights)
    check(compiler, model, [np.array([4000, 5, -18])], tolerance=1e-4)
    assert (compiler.folder / "model.hmod").stat().st_size < 1.2 * model.stat().st_size


@parametrize(
    ("kind", "bits", "settings", "shape", "grid", "zeros"),
    [
        ("INT4", 4, "", (5, 41), (5, 3), None),
        ("UINT4", 4, "", (5, 41), (5, 3), None),
        ("INT4", 4, ", quantize_axis=0, gather_axis=-1", (19, 2, 5), (2, 2, 5), (2, 2, 5)),
        ("UINT8", 4, "", (5, 24), (5, 3), None),
        ("UINT8", 4, "", (5, 24), (5, 3), (5, 2)),
        ("UINT8", 2, "", (5, 12), (5, 3), (5, 1)),
        ("UINT8", 8, "", (5, 41), (5, 3), (5, 3)),
    ],
)
def test_gathering_from_blocks(compiler, floats, codes, kind, bits, settings, shape, grid, zeros):
    graph = f"""(int64[2, 3] ids) => (float y) {{
        y = com.microsoft.GatherBlockQuantized <bits={bits}, block_size=16 {settings}>
            (q, ids, scales {", zeros" if zeros else ""}) }}"""
    weights = {"q": codes(kind, *shape), "scales": floats(*grid)}
    if zeros:
        weights["zeros"] = codes(kind, *zeros)
    check(compiler, compiler.onnx(graph, 21, **weights), [np.array([[4, 0, -1], [2, 5, -6]])])


@parametrize("body", ["y = Identity(q)", "y = QuantizeLinear(x, x, q)"])
def test_other_readers_of_4_bit_integers_are_refused(compiler, codes, body):
    model = compiler.onnx(f"(float x) => (float y) {{ {body} }}", 21, q=codes("INT4"))
    assert "('q') holds 4-bit integers" in compiler.command("show", model, status=2).stderr


def test_integer_sums_are_scaled_before_they_are_halves(compiler):
    graph = """(uint8[1,64] x) => (float16 y) {
        y = com.microsoft.MatMulIntegerToFloat(x, w, scale, scale) }"""
    model = compiler.onnx(graph, w=np.full((64, 2), 100, np.int8), scale=np.float16([1 / 128]))
    expected = np.full((1, 2), 640000 / 128**2, np.float16)
    compiler.assert_same(compiler.run(model, np.full((1, 64), 100, np.uint8)), [expected])
