"""Kernels that are written as loops."""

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
