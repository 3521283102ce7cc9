"""Operators that are reductions with several accumulators, compared with NumPy."""

import numpy as np
import pytest


def awkward_rows(length):
    """Few distinct values, so that most rows have ties."""
    values = np.float32([-np.inf, -1, -0.0, 0, 1, np.inf, np.nan])
    generator = np.random.default_rng(0)
    return np.stack(
        [generator.choice(values[a:b], length) for a in range(7) for b in range(a + 1, 8)]
    )


@pytest.mark.parametrize("rows", ["28,83", "m,n"])
def test_the_best_place_among_ties_and_nans(compiler, rows):
    x = awkward_rows(83)
    m = rows.split(",")[0]
    model = compiler.onnx(
        f"""(float[{rows}] x) => (int64[{m}] a, int64[{m}] b, int64[{m}] c, int64[{m}] d) {{
          t = Transpose(x)
          a = ArgMax <axis=1, keepdims=0> (x)
          b = ArgMin <axis=0, keepdims=0> (t)
          c = ArgMax <axis=1, keepdims=0, select_last_index=1> (x)
          d = ArgMin <axis=1, keepdims=0, select_last_index=1> (x) }}"""
    )
    last = [82 - x[:, ::-1].argmax(1), 82 - x[:, ::-1].argmin(1)]
    compiler.assert_same(compiler.run(model, x), [x.argmax(1), x.argmin(1), *last])


def test_top_k_of_one_puts_nan_above_every_number(compiler):
    x = awkward_rows(37)
    model = compiler.onnx(
        """(float[28,37] x) => (float[28,1] a, int64[28,1] b, float[28,1] c, int64[28,1] d) {
          a, b = TopK(x, k)
          c, d = TopK <largest=0> (x, k) }""",
        k=np.int64([1]),
    )
    expected = []
    for place in (x.argmax(1, keepdims=True), x.argsort(1, kind="stable")[:, :1]):
        expected += [np.take_along_axis(x, place, 1), place]
    for got, wanted in zip(compiler.run(model, x), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_variance_keeps_its_digits_beside_a_large_mean_or_an_outlier(compiler, floats):
    a = floats(4, 5001) + np.float32([[0], [1e4], [-1e6], [0]])
    a[3, 0] = 1e5
    program = compiler.program(
        "return variance(a, axis=1), variance(b, axis=0)", [a, a.T], ["f32[4]", "f32[4]"]
    )
    for got in compiler.run(program, a, np.ascontiguousarray(a.T)):
        np.testing.assert_allclose(got, a.var(1, dtype=np.float64), rtol=3e-6)


def test_the_variance_of_millions_does_not_drift(compiler, floats):
    a = floats(1 << 22) + 100
    compiler.check("variance(a)", [a], np.float32(a.var(dtype=np.float64)), tolerance=3e-6)


def test_variance_is_nan_unless_all_values_are_finite(compiler):
    a = np.ones((10, 40), np.float32)
    for row in range(9):
        a[row, (0, 17, 39)[row % 3]] = (np.inf, -np.inf, np.nan)[row // 3]
    program = compiler.program("return variance(a, axis=1)", [a], ["f32[10]"])
    np.testing.assert_array_equal(compiler.run(program, a)[0], [np.nan] * 9 + [0])


def test_maps_fuse_on_both_sides(compiler, floats):
    a = floats(30, 50)
    expected = np.abs(a.T).argmax(1) * 2
    body = "return argmax(abs(permute_dims(a)), axis=1) * 2"
    compiler.assert_same(compiler.run(compiler.program(body, [a], [expected]), a), [expected])
    shown = compiler.command("show", compiler.folder / "model.hone", "--stage", "kernels").stdout
    assert shown.count("kernel ") == 1
