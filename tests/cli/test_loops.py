"""Kernels that are written as loops."""

import re
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def tuned_result(hone, example, inputs, *flags):
    report = hone.json("tune", EXAMPLES / example, "--trials", 4, *flags)
    assert (report["trials"], sum(report["failed"].values())) == (4, 0)
    hone("compile", EXAMPLES / example, "--require-tuned", "-o", "m.hmod", *flags)
    np.savez("inputs.npz", **inputs)
    hone("run", "m.hmod", "inputs.npz", "--output-dir", "out")
    return np.load("out/output_0.npy")


def test_the_edit_distance_tunes_and_is_right(hone):
    a, b = np.zeros((64, 100), np.uint8), np.zeros((64, 120), np.uint8)
    a[0, :6], b[0, :7] = list(b"kitten"), list(b"sitting")
    a[1], b[1] = 1, 2
    a[2], b[2] = np.arange(100) + 10, np.arange(120)
    a[3], b[3] = np.arange(100) + 40, np.arange(120)
    distances = tuned_result(hone, "edit_distance.hone", {"a": a, "b": b})
    assert distances.tolist() == [22, 120, 20, 60] + [20] * 60


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_the_sparse_product_tunes_and_is_right(hone, target):
    random = np.random.default_rng(0)
    rows = np.sort(random.integers(0, 1024, 16384))
    inputs = {
        "starts": np.searchsorted(rows, np.arange(1025)).astype(np.int32),
        "columns": random.integers(0, 1024, 16384, np.int32),
        "values": random.standard_normal(16384, np.float32),
        "x": random.standard_normal((1024, 64), np.float32),
    }
    dense = np.zeros((1024, 1024))
    np.add.at(dense, (rows, inputs["columns"]), inputs["values"])
    product = tuned_result(hone, "sparse_product.hone", inputs, "--target", target)
    np.testing.assert_allclose(product, dense @ inputs["x"], atol=1e-4)
    for name, place, value in [("columns", 7, 1024), ("starts", 1024, 16385), ("starts", 0, -1)]:
        wrong = inputs[name].copy()
        wrong[place] = value
        np.savez("wrong.npz", **inputs | {name: wrong})
        hone.refuses("run", "m.hmod", "wrong.npz", "--output-dir", "out", saying="out of range")


def test_shown_loops_are_a_kernel_to_start_from(hone):
    (part,) = hone.json("show", EXAMPLES / "matmul.hone", "--stage", "loops")["parts"]
    main = "fn main(a: f32[251, 509], b: f32[509, 127]) { return product(a, b) }"
    Path("mine.hone").write_text(part["text"] + main)
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, np.float32) for shape in [(251, 509), (509, 127)])
    np.savez("inputs.npz", a=a, b=b)
    hone("run", "mine.hone", "inputs.npz", "--output-dir", "out")
    np.testing.assert_allclose(np.load("out/output_0.npy"), a.astype(float) @ b, atol=1e-3)


def write_loops(body, main="return k(x, p, c=n)", n=4, p=(0, 0)):
    Path("m.hone").write_text(f"""
        kernel k<c>(x: f32[n], p: i64[2]) -> (y: f32[2]) loops {{ {body} }}
        fn main(x: f32[n], p: i64[2]) {{ {main} }}""")
    np.savez("inputs.npz", x=np.arange(n, dtype=np.float32), p=np.array(p, np.int64))
    return ["run", "m.hone", "inputs.npz", "--output-dir", "out"]


def test_arithmetic_that_wraps_touches_no_memory(hone):
    cube = "for i < p[0] { if i * i * i < n { y[0] += x[i * i * i] + f32(c) } }"
    hone.refuses(*write_loops(cube, p=(3_000_000, 0)), saying="out of range")
    huge = "var t: f32[c, c, c, c]; t[p[0], 0, 0, 1] = 1.0; y[0] = t[p[1], 0, 0, 1]"
    hone.refuses(*write_loops(huge, n=65536, p=(5, 5)), saying="is too large")
    hone(*write_loops("for p[0] <= i < p[1] { y[0] += f32(c) }", p=(2**63 - 1, 10 - 2**63)))
    assert np.load("out/output_0.npy").tolist() == [0, 0]


def test_the_graphs_passes_keep_a_size_that_only_loops_use(hone):
    main = """w: f32[2] = constant([1, 2])
        return if sum(exp(w)) > 0.0 { size m = sum(i64(x > 0.0)); k(x, p, c=m) } else { w }"""
    hone(*write_loops("y[1] = f32(c)", main))
    assert np.load("out/output_0.npy").tolist() == [0, 3]


def test_a_mark_that_tuning_finds_false_is_dropped_at_every_size(hone):
    Path("m.hone").write_text("""
        kernel count(x: u8[n]) -> (y: i32[4]) loops { vector for i < n { y[x[i] % 4] += 1 } }
        fn main(x: u8[n]) { return count(x) }""")
    assert "COMPILER BUG" not in hone("tune", "m.hone", "--dim", "n=64", "--trials", 2).stderr
    (kernel,) = hone.json("compile", "m.hone", "-o", "m.hmod")["kernels"]
    assert "run in order" in kernel["reason"]
    np.save("x.npy", np.arange(41, dtype=np.uint8))
    hone("run", "m.hmod", "x.npy", "--output-dir", "out")
    assert np.load("out/output_0.npy").tolist() == [11, 10, 10, 10]


def test_a_row_that_a_loop_adds_to_stays_in_registers(hone):
    show = ["show", EXAMPLES / "sparse_product.hone", "--target", "x86_64-linux-gnu:haswell"]
    text = hone(*show, "--stage", "loops").stdout
    entries = re.search(r"( +)for entry.*?\n\1}", text, re.DOTALL)[0]
    assert "fma(" in entries
    assert "flat(map0" not in entries
