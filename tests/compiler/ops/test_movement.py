"""Operators that move data, called from the text language and compared with NumPy."""

import numpy as np
import pytest

parametrize = pytest.mark.parametrize


@parametrize(
    ("expression", "shapes", "reference"),
    [
        (
            "broadcast_to(a, shape=[4, 2, 5, 3])",
            [(2, 1, 3)],
            lambda a: np.broadcast_to(a, (4, 2, 5, 3)),
        ),
        ("concat(a, b, c, axis=1)", [(1, n, 3) for n in (2, 3, 4)], lambda *x: np.hstack(x)),
        (
            "concat(a, b, c, d, e, axis=-1)",
            [(2, 3, n) for n in (1, 0, 7, 2, 17)],
            lambda *x: np.concatenate(x, -1),
        ),
        ("concat(a, b, c)", [(2,), (3,), (2, 2)], lambda *x: np.concatenate(x, None)),
        (
            "add(concat(a, b, axis=1), c)",
            [(2, 3, 4), (2, 1, 4), (4, 1)],
            lambda a, b, c: np.hstack([a, b]) + c,
        ),
        (
            "expand_dims(a, axis=[-1, 1, -6, 3, 5])",
            [(2, 3, 4)],
            lambda a: a.reshape(2, 1, 1, 1, 3, 1, 4, 1),
        ),
        ("flatten(a)", [(3, 4, 5)], np.ravel),
        ("reshape(a, shape=[8, -1, 3])", [(1, 2, 3, 4)], lambda a: a.reshape(8, 1, 3)),
        ("permute_dims(a, axes=[1, -1, 2, -4])", [(1, 2, 3, 4)], lambda a: a.transpose(1, 3, 2, 0)),
        ("permute_dims(a)", [(1, 2, 3, 4)], np.transpose),
        ("squeeze(a)", [(2, 1, 3, 1, 1, 4)], np.squeeze),
        ("squeeze(a, axis=[3, -5])", [(2, 1, 3, 1, 1, 4)], lambda a: a.reshape(2, 3, 1, 4)),
        ("squeeze(a)", [(1, 1, 1, 1)], np.squeeze),
        ("collapse_sum_like(a, b)", [(3, 4, 5), (4, 5)], lambda a, _: a.sum(0)),
        ("collapse_sum_to(a, shape=[4, 5])", [(3, 4, 5)], lambda a: a.sum(0)),
        ("collapse_sum_to(a, shape=[1, 5])", [(3, 4, 5)], lambda a: a.sum((0, 1))[None]),
        ("repeat(a, repeats=3, axis=1)", [(2, 3, 4)], lambda a: a.repeat(3, 1)),
        ("repeat(a, repeats=3)", [(2, 3, 4)], lambda a: a.repeat(3)),
        ("tile(a, repeats=[2, 3])", [(2, 3, 4)], lambda a: np.tile(a, (2, 3))),
        ("tile(a, repeats=[2, 1, 3])", [(5,)], lambda a: np.tile(a, (2, 1, 3))),
        ("flip(a, axis=1)", [(2, 3, 4)], lambda a: a[:, ::-1]),
        (
            'layout_transform(a, index_map="n,c,h,w -> n,h,w,c")',
            [(10, 20, 2, 2)],
            lambda a: a.transpose(0, 2, 3, 1),
        ),
        (
            'layout_transform(a, index_map="n,c,h,w -> n,c//3,h,w,c%3", pad_value=2)',
            [(10, 20, 2, 2)],
            lambda a: (
                np.pad(a, [(0, 0), (0, 1), (0, 0), (0, 0)], constant_values=2)
                .reshape(10, 7, 3, 2, 2)
                .transpose(0, 1, 3, 4, 2)
            ),
        ),
        (
            'pad(a, before=[0, 5], after=[2, 1], mode="reflect")',
            [(3, 4)],
            lambda a: np.pad(a, [(0, 2), (5, 1)], "reflect"),
        ),
        ('to_device(hint_on_device(neg(a), device="cpu"), device="cpu")', [(3,)], np.negative),
    ],
)
def test_matches_numpy(compiler, floats, expression, shapes, reference):
    inputs = [floats(*shape) for shape in shapes]
    compiler.check(expression, inputs, reference(*inputs))


def test_split(compiler, floats):
    a = floats(2, 10, 4)
    compiler.check("split(a, sections=5, axis=1)", [a], *np.split(a, 5, 1))
    parts = np.split(a, [0, 2, 6, 4, 8, 10, 9], 1)
    assert [part.shape[1] for part in parts] == [0, 2, 4, 0, 4, 2, 0, 1]
    compiler.check("split(a, indices=[-2, 2, 6, 4, 8, 12, 9], axis=1)", [a], *parts)


def test_split_of_concat(compiler, floats):
    a, b = floats(2, 3), floats(2, 5)
    expected = np.split(np.hstack([a, b]), 2, 1)
    compiler.check("split(concat(a, b, axis=1), sections=2, axis=1)", [a, b], *expected)


def test_take(compiler, floats):
    a, places = floats(3, 3, 3), np.array([[11, 25]], np.int32)
    compiler.check("take(a, b)", [a, places], a.take(places))
    a, places = floats(4, 3, 5, 6), np.array([[2, 1, 0, 0]])
    compiler.check("take(a, b, axis=-2)", [a, places], a.take(places, -2))


def test_where(compiler, floats):
    a, b = floats(10, 3, 7, 13), floats(10, 3, 7, 13)
    compiler.check("where(a, b, c)", [a < b, a, b], np.minimum(a, b))
    rows = floats(10) < 0
    compiler.check("where(a, b, c)", [rows, a, b], np.where(rows[:, None, None, None], a, b))


@parametrize("declared", ["f32[8, 9, 10, 10]", "f32[m, n, 10, 10]"])
def test_strided_slice_with_bounds_given_at_run_time(compiler, floats, declared):
    inputs = [declared, "i64[4]", "i64[4]", "i64[4]"]
    program = compiler.program("return strided_slice(a, b, c, d)", inputs, ["f32[p, q, r, s]"])
    module, a = compiler.compile(program), floats(8, 9, 10, 10)
    for bounds in [
        ([0, 2, 4, 4], [5, 5, 7, 8], [1, 1, 2, 3]),
        ([0, 2, 4, 4], [5, 5, 11, 10], [1, 1, 1, 1]),
        ([0, 2, 10, 14], [0, 5, 1, 1], [1, 1, -1, -2]),
        ([-1, -20, 10, 14], [-100, 2**63 - 1, -(2**63), 1], [-3, 2**63 - 1, -1, -(2**63)]),
    ]:
        expected = a[tuple(map(slice, *bounds))]
        compiler.assert_same(compiler.run(module, a, *map(np.array, bounds)), [expected])
    assert "step" in compiler.refusal(module, a, *[np.zeros(4, np.int64)] * 3)


@parametrize("rank", range(1, 7))
def test_dilate(compiler, floats, rank):
    a, strides = floats(*[3, 2, 4, 1, 2, 5][:rank]), [2, 1, 2, 2, 1, 2][:rank]
    expected = np.zeros((np.array(a.shape) - 1) * strides + 1, np.float32)
    expected[tuple(slice(None, None, stride) for stride in strides)] = a
    compiler.check(
        f"dilate(a, strides={strides}), dilate(a, strides={[1] * rank})", [a], expected, a
    )


@parametrize(("name", "dtype"), [("f32", np.float32), ("i32", np.int32)])
def test_full_and_sums(compiler, floats, name, dtype):
    inputs = [(10 * floats(3, 5)).astype(dtype) for _ in range(5)]
    compiler.check(
        f"full(shape=[2, 3], value=7, dtype={name}), full_like(a, value=-3),"
        f" zeros(shape=[4], dtype={name}), elemwise_sum(a), elemwise_sum(a, b, c, d),"
        " elemwise_sum(a, b, c, d, e)",
        inputs,
        np.full((2, 3), 7, dtype),
        np.full_like(inputs[0], -3),
        np.zeros(4, dtype),
        *[sum(inputs[:count]) for count in (1, 4, 5)],
    )


def test_reorg_moves_elements_as_darknet_does(compiler, floats):
    a, stride = floats(1, 64, 38, 38), 2
    k, j, i = np.indices(a.shape[1:])
    offset, channel = np.divmod(k, 64 // stride**2)
    row, column = j * stride + offset // stride, i * stride + offset % stride
    expected = a.ravel()[(channel * 38 * stride + row) * 38 * stride + column]
    compiler.check("reorg(a, stride=2)", [a], expected.reshape(1, 256, 19, 19))


@parametrize(
    ("expression", "message"),
    [
        ("reshape(a, shape=[4, -1])", "cannot reshape [2, 3] to [4, -1]"),
        ("broadcast_to(a, shape=[3, 3])", "[2, 3] does not broadcast to [3, 3]"),
        ("squeeze(a, axis=0)", "cannot squeeze axis 0"),
        ("flip(a, axis=2)", "rank 2 has no axis 2"),
        ("flip(a, axis=0, twice=true)", "no attribute 'twice'"),
        ("flip(a, a, axis=0)", "2 operands are given, but it takes 1"),
        ("permute_dims(a, axes=[0, -2])", "axis 0 is given twice"),
        ("split(a, sections=2, axis=1)", "do not add up"),
        ('layout_transform(a, index_map="i,j -> i,j//2")', "no index map"),
        ("matmul(a, a)", "inner extents differ: 3 and 2"),
        ('to_device(a, device="tpu")', 'no device "tpu"'),
    ],
)
def test_refusals_name_the_cause(compiler, floats, expression, message):
    a = floats(2, 3)
    assert message in compiler.refusal(compiler.program(f"return {expression}", [a], [a]), a)
