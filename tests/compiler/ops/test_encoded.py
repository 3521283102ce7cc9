"""Products with weights of 2, 4 and 8 bits, compared with NumPy and ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

onnxruntime.disable_telemetry_events()
parametrize = pytest.mark.parametrize
ROWS = 70


def packed(codes, bits):
    in_byte = 8 // bits
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % in_byte)])
    return sum(padded[:, n::in_byte] << bits * n for n in range(in_byte)).astype(np.uint8)


class Product:
    def __init__(
        self, folder, depth=80, bits=4, block=32, level=4, zeros=None, length="m", **attributes
    ):
        random = np.random.default_rng(0)
        blocks = -(-depth // block)
        codes = random.integers(0, 2**bits, (ROWS, blocks * block))
        scales = np.float32(random.uniform(-1, 1, (ROWS, blocks)))
        points = np.full(scales.shape, 2 ** (bits - 1))
        stored = {"w": packed(codes, bits).reshape(ROWS, blocks, -1), "scales": scales.ravel()}
        if zeros == "codes":
            points = random.integers(0, 2**bits, scales.shape)
            stored["zeros"] = packed(points, bits).ravel()
        elif zeros == "floats":
            stored["zeros"] = points = np.float32(random.uniform(0, 2**bits, scales.shape))
        self.matrix = (codes - points.repeat(block, 1)) * np.float64(scales.repeat(block, 1))
        self.run = min(block, 32) if level == 4 and zeros != "floats" else None

        settings = {"K": depth, "N": ROWS, "bits": bits, "block_size": block} | attributes
        node = helper.make_node(
            "MatMulNBits",
            ["x", *stored],
            ["y"],
            domain="com.microsoft",
            accuracy_level=level,
            **settings,
        )
        graph = helper.make_graph(
            [node],
            "product",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2, length, depth])],
            [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(array, name) for name, array in stored.items()],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        self.file = folder / "product.onnx"
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), self.file)

    def exact(self, x):
        return x @ self.matrix[:, : x.shape[-1]].T

    def expected(self, x):
        if self.run:
            runs = np.pad(x, [(0, 0), (0, 0), (0, -x.shape[-1] % self.run)])
            runs = runs.reshape(*x.shape[:2], -1, self.run)
            top = np.abs(runs).max(-1, keepdims=True)
            rounded = np.round(np.float64(runs) * (np.float32(127) / np.where(top, top, 1)))
            x = (rounded * top / 127).reshape(*x.shape[:2], -1)
        return np.float32(self.exact(x))


@parametrize("level", [0, 4])
@parametrize(
    ("depth", "bits", "block", "zeros"),
    [
        (64, 4, 32, None),
        (200, 4, 128, "codes"),
        (40, 4, 16, "floats"),
        (70, 8, 32, None),
        (48, 8, 16, "codes"),
        (96, 2, 32, "codes"),
    ],
)
def test_each_encoding(compiler, floats, level, depth, bits, block, zeros):
    product = Product(compiler.folder, depth, bits, block, level, zeros, length=23)
    x = floats(2, 23, depth)
    x[0, 0, :32] = 0
    compiler.assert_same(compiler.run(product.file, x), [product.expected(x)])


@parametrize("bits", [4, 8])
@parametrize("target", ["x86_64-linux-gnu:haswell", "x86_64-linux-gnu:generic", "opencl", "cuda"])
def test_other_devices(compiler, floats, target, bits):
    if target.startswith("x86") and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this machine cannot run that code")
    fake_driver = compiler.command.program.parents[1] / "tests/fake_cuda"
    compiler.command.env["LD_LIBRARY_PATH"] = str(fake_driver)
    compiler.flags = ["--target", target]
    product = Product(compiler.folder, bits=bits, length=3)
    x = floats(2, 3, 80)
    compiler.assert_same(compiler.run(compiler.compile(product.file), x), [product.expected(x)])


@parametrize("level", [0, 4])
def test_the_error_is_no_more_than_onnx_runtimes(compiler, floats, level):
    product = Product(compiler.folder, 256, level=level, zeros="codes", length=9)
    x = floats(2, 9, 256)
    theirs = onnxruntime.InferenceSession(product.file).run(None, {"x": x})[0]
    ours = compiler.run(product.file, x)[0]
    errors = [
        np.linalg.norm(y / 1.0 - product.exact(x)) / np.linalg.norm(y) for y in (ours, theirs)
    ]
    assert errors[1] < 0.01
    assert errors[0] < max(1.1 * errors[1], 1e-6)


def test_a_value_that_is_not_finite_spoils_only_its_row(compiler, floats):
    product = Product(compiler.folder)
    x = floats(2, 3, 80)
    expected = product.expected(x)
    x[0, 1, 40], x[1, 2, 7] = np.nan, np.inf
    expected[0, 1] = expected[1, 2] = np.nan
    compiler.assert_same(compiler.run(product.file, x), [expected])


@parametrize("level", [0, 4])
def test_the_module_holds_the_codes_once(compiler, level):
    product = Product(compiler.folder, 1 << 17, level=level)
    padding = 80 / ROWS  # Rows are packed in whole vectors.
    assert (
        compiler.compile(product.file).stat().st_size < 1.05 * padding * product.file.stat().st_size
    )


@parametrize(
    ("change", "message"),
    [
        ({"N": 71}, "B should be [71, 3, 16]"),
        ({"block_size": 24}, "a power of two"),
        ({"K": 96}, "inner extents differ: 96 and 80"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(compiler, change, message):
    compiler.command.refuses(
        "compile", Product(compiler.folder, **change).file, "-o", "m.hmod", saying=message
    )


def test_the_manuals_own_kernel(compiler, floats):
    manual = (Path(__file__).parents[3] / "docs/quantization.md").read_text()
    kernel = manual[manual.index("kernel product(") : manual.index("Packing moves")]
    random = np.random.default_rng(0)
    words = random.integers(0, 2**32, (64, 30, 4), np.uint32)
    x, scales = floats(5, 960), np.float16(floats(64, 30))
    program = compiler.program("return product(a, b, c)", [x, words, scales], ["f32[5, 64]"])
    program.write_text(kernel.replace("const ", "") + program.read_text())
    codes = (words[..., None] >> np.arange(0, 32, 4) & 15).reshape(64, 960)
    expected = x @ ((codes - 8.0) * scales.repeat(32, 1)).T
    compiler.assert_same(compiler.run(program, x, words, scales), [np.float32(expected)])


@parametrize("target", ["cpu", "opencl"])
@parametrize("first", [np.uint32, np.int32])
@parametrize("second", [np.uint32, np.int32])
def test_dot4_takes_each_pair_of_signs(compiler, target, first, second):
    random = np.random.default_rng(0)
    a, b = (random.integers(0, 2**32, 37, np.uint32).view(each) for each in (first, second))
    bytes_of = {np.uint32: np.uint8, np.int32: np.int8}
    expected = (np.int32(a.view(bytes_of[first])) * b.view(bytes_of[second])).reshape(37, 4)
    program = compiler.program("return dots(a, b)", [a, b], ["i32[37]"])
    names = ["u32" if each is np.uint32 else "i32" for each in (first, second)]
    kernel = "kernel dots(a: {}[37], b: {}[37]) -> (y: i32[37]) {{ y[i] = dot4(a[i], b[i]) }}\n"
    program.write_text(kernel.format(*names) + program.read_text())
    compiler.flags = ["--target", target]
    compiler.assert_same(compiler.run(compiler.compile(program), a, b), [np.int32(expected.sum(1))])
