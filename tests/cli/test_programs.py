"""Programs at the edges of the language, compiled and compared with NumPy."""

from pathlib import Path

import numpy as np
import pytest

X = np.arange(1, 7, dtype=np.float32)
MULTIPLIER = 6364136223846793005


def command_for(program, inputs):
    Path("program.hone").write_text(program)
    for number, value in enumerate(inputs):
        np.save(f"{number}.npy", value)
    files = [f"{number}.npy" for number in range(len(inputs))]
    return ["run", "program.hone", *files, "--output-dir", "out"]


def kernel(types, stages, extent="6"):
    main = f"fn main(x: {types[0]}[{extent}]) {{ return k(x) }}"
    return f"kernel k(x: {types[0]}[{extent}]) -> (y: {types[1]}) {{ {stages} }}\n{main}"


NEAR_TIES = np.array([65519.999, 1 + 2**-11 + 2**-30, -(1 + 3 * 2**-11 - 2**-30), 1e300, 0, np.nan])
CHOICES = "".join(f"select(n == {100 + number}, 1, " for number in range(14)) + "2" + 14 * ")"

CASES = {
    "a scatter reuses an axis's name": (
        kernel(
            ("f32", "f32[8]"),
            "y[i] = select(i < 6, x[i], 0.0) then sum(x[i] at [i + 1] for i < 2)",
        ),
        [X],
        [1, 3, 5, 4, 5, 6, 0, 0],
    ),
    "a hash of an axis wraps": (
        kernel(("f32", "i64[n]"), f"y[i] = (i * {MULTIPLIER} + 7) % 1000", "n"),
        [X],
        (np.arange(6) * MULTIPLIER + 7) % 1000,
    ),
    "its sign is not known": (
        kernel(("f32", "bool[6]"), f"y[i] = i * {MULTIPLIER} < 0"),
        [X],
        np.arange(6) * MULTIPLIER < 0,
    ),
    "the greatest integer wraps too": (
        kernel(("f32", "i64[n]"), f"y[i] = max(i * {2**63 - 1}, 0)", "n"),
        [X],
        np.maximum(np.arange(6) * (2**63 - 1), 0),
    ),
    "a hash of bytes wraps": (
        kernel(("u8", "i64[6]"), f"y[i] = abs(i64(x[i]) * {MULTIPLIER})"),
        [X.astype(np.uint8)],
        abs(X.astype(np.int64) * MULTIPLIER),
    ),
    "means of bytes do not wrap": (
        """fn main(x: u8[1, 1, 2, 2]) {
             return pool(x, kind="avg", window=2) - mean(x) / 2
           }""",
        [np.full((1, 1, 2, 2), 200, np.uint8)],
        100,
    ),
    "an extent has many choices": (
        kernel(("f32", f"f32[{CHOICES}]"), "y[i] = 3", "n"),
        [X],
        [3, 3],
    ),
    "a reshape that does not fit is never reached": (
        """fn f(x: f32[n]) {
             return if n % 2 == 0 { sum(max(reshape(x, shape=[2, n / 2]), axis=0)) } else { sum(x) }
           }
           fn main(x: f32[6]) { return x + f([1, 2, 3]) }""",
        [X],
        X + 6,
    ),
    "a value gets a second type": (
        """fn main(x: f32[6], c: bool) {
             y = if c { x } else { concat(x, x) }
             z: f32[m] = y
             return y + z
           }""",
        [X, True],
        2 * X,
    ),
    "functions of numbers take a type": (
        "fn main(x: f64[6], c: bool) { return x / sqrt(64) * select(c, 1, 0.5) }",
        [X.astype(np.float64), False],
        X / 16,
    ),
    "f64 rounds once to f16": (
        "fn main(x: f64[6]) { return f16(x) }",
        [NEAR_TIES],
        [65504, 1 + 2**-10, -(1 + 2**-10), np.inf, 0, np.nan],
    ),
    "a rewrite merges the axes of a concatenation's part": (
        """kernel k(e: f32[2, 3, 8], s: f32[2, 3], v: f32[8, 4]) -> (y: f32[2, 3, 4]) {
             p[b < 3, a < 2, j < 8] = e[a, b, j] * s[a, b]
             y[a, b, d] = sum(p[b, a, r] * v[r, d] for r < 8)
           }
           fn main(e: f32[2, 3, 8], g: f32[2, 3, 8], s: f32[2, 3], v: f32[8, 4]) {
             return concat(k(e, s, v), k(g, s, v), axis=1)
           }""",
        [*(np.full((2, 3, 8), n, "f") for n in (1, 2)), X.reshape(2, 3), np.ones((8, 4), "f")],
        np.hstack([8 * X.reshape(2, 3), 16 * X.reshape(2, 3)])[..., None].repeat(4, 2),
    ),
    "a long chain of closures is freed": (
        """fn same(x: f32) -> f32 { return x }
           fn wrap(g: fn(f32) -> f32, x: f32) -> f32 { return g(x) + 1 }
           fn chain(n: i64) -> fn(f32) -> f32 {
             return if n == 0 { same } else { bind(wrap, chain(n - 1)) }
           }
           fn main(n: i64, x: f32) -> f32 {
             g = chain(n)
             return g(x)
           }""",
        [190_000, np.float32(1)],
        190_001,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_result(hone, name):
    program, inputs, expected = CASES[name]
    hone(*command_for(program, inputs))
    np.testing.assert_array_equal(np.load("out/output_0.npy"), expected)


def test_an_inner_extent_must_not_be_negative(hone):
    program = kernel(("f32", "f32[]"), "y[] = sum(x[r + 100] for r < n - 100)", "n")
    hone.refuses(*command_for(program, [X]), saying=["n - 100", "negative"])
    hone.refuses("tune", "program.hone", "--dim", "n=6", "--trials", 1, saying="k[n=6] cannot")


def test_a_kernel_is_tuned_only_at_the_sizes_that_reach_it(hone):
    Path("program.hone").write_text("""
        kernel steps(x: f32[n]) -> (y: f32[]) { y[] = sum(x[r + 8] - x[r] for r < n - 8) }
        fn main(x: f32[n]) { return if n > 8 { steps(x) } else { sum(x) } }""")
    flags = ["program.hone", "--dim", "n=2,64"]
    names = [task["name"] for task in hone.json("tune", *flags, "--trials", 12)["tasks"]]
    assert [name for name in names if "steps" in name] == ["steps[n=64]"]
    hone("compile", *flags, "--require-tuned", "-o", "program.hmod")
