"""Fourier transforms, random numbers, and the other operators that take several kernels."""

import math

import numpy as np
import pytest
from oracle import check, expected_of

parametrize = pytest.mark.parametrize


def pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1).astype(np.float32)


def as_complex(x):
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


class TestFourier:
    # One pass, several, a large prime's own pass, and a convolution.
    @parametrize("length", [1, 20, 360, 2 * 127, 263])
    def test_of_any_length(self, compiler, floats, length):
        x, z = floats(3, length, 1), floats(2, length, 2)
        model = compiler.onnx(f"""(float[3,{length},1] x, float[2,{length},2] z)
            => (float a, float b) {{
            a = DFT <onesided=1> (x)
            b = DFT <inverse=1> (z) }}""")
        expected = [pairs(np.fft.rfft(x[..., 0])), pairs(np.fft.ifft(as_complex(z)))]
        compiler.assert_same(compiler.run(model, x, z), expected)

    def test_of_a_length_that_only_the_call_knows(self, compiler, floats):
        module = compiler.compile(compiler.onnx("(float[2,n,2] x) => (float y) { y = DFT(x) }"))
        # Quadratic work would take minutes for the last.
        for length in (1, 2, 7, 64, 400_009):
            x = floats(2, length, 2)
            compiler.assert_same(compiler.run(module, x), [pairs(np.fft.fft(as_complex(x)))], 2e-5)

    @parametrize("length", [5, 48])
    def test_pads_cuts_and_mirrors(self, compiler, floats, length):
        graph = """(float[9,4,1] x, float[25,3,2] z) => (float a, float b) {
            a = DFT(x, length, zero)
            b = DFT <inverse=1, onesided=1> (z, length, zero) }"""
        x, z = floats(9, 4, 1), floats(25, 3, 2)
        real = np.fft.irfft(as_complex(z), length, 0).astype(np.float32)[..., None]
        outputs = compiler.run(compiler.onnx(graph, 20, length=length, zero=0), x, z)
        compiler.assert_same(outputs, [pairs(np.fft.fft(x[..., 0], length, 0)), real])

    def test_of_frames(self, compiler, floats):
        window = np.hanning(400).astype(np.float32)
        graph = "(float[b,n,1] x) => (float y) { y = STFT(x, step, window) }"
        module = compiler.compile(compiler.onnx(graph, step=160, window=window))
        for x in (floats(1, 400, 1), floats(2, 2000, 1)):
            frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, 1)[:, ::160]
            compiler.assert_same(compiler.run(module, x), [pairs(np.fft.rfft(frames * window))])
        assert "at least one frame" in compiler.refusal(module, floats(1, 399, 1))

    def test_mel_filters(self, compiler):
        graph = (
            "(int64 n, float low) => (float y) { y = MelWeightMatrix(n, length, rate, low, high) }"
        )
        model = compiler.onnx(graph, length=400, rate=16000, high=np.float32(7600))
        check(compiler, model, [np.array(40), np.array(20, np.float32)])


class TestRandom:
    COUNT = 100_000

    def farthest_from(self, distribution, drawn):
        """Kolmogorov's statistic, which exceeds 2 in one of 1,500 samples."""
        ranks = np.arange(drawn.size) / drawn.size
        return abs(np.vectorize(distribution)(np.sort(drawn, None)) - ranks).max() * drawn.size**0.5

    def test_have_their_distributions_and_are_independent(self, compiler, floats):
        model = compiler.onnx(f"""(float[n] x) => (float a, float b, double c) {{
            a = RandomNormalLike <mean=1.0, scale=2.0> (x)
            b = RandomNormalLike <mean=1.0, scale=2.0> (x)
            c = RandomUniform <shape=[{self.COUNT}], low=-1.0, high=3.0, dtype=11> () }}""")
        a, b, c = compiler.run(model, floats(self.COUNT))
        assert self.farthest_from(lambda x: (1 + math.erf((x - 1) / 8**0.5)) / 2, a) < 2
        assert self.farthest_from(lambda x: (x + 1) / 4, c) < 2
        correlations = np.corrcoef([a, b, c, np.roll(a, 1)]) - np.eye(4)
        assert abs(correlations).max() < 4 / self.COUNT**0.5

    def test_choices(self, compiler):
        model = compiler.onnx(f"""(float[n,3] p, float[1,3] logits) => (bool a, int64 b) {{
            a = Bernoulli <dtype=9> (p)
            b = Multinomial <sample_size={self.COUNT}, dtype=7> (logits) }}""")
        p = np.float32([0, 0.3, 1])
        a, b = compiler.run(model, np.tile(p, (self.COUNT, 1)), np.float32([[-np.inf, 1, 2]]))
        assert not a[:, 0].any() and a[:, 2].all() and abs(a[:, 1].mean() - 0.3) < 0.006
        assert b.min() == 1 and abs((b == 1).mean() - 1 / (1 + math.e)) < 0.006

    def test_follow_the_seed_and_the_turn(self, compiler):
        model = compiler.onnx("""(int64 n) => (float own, float rows) {
            own = RandomUniform <shape=[8], seed=3.0> ()
            rows = Loop <body = b (int64 i, bool c) => (bool d, float[8] r) {
                d = Identity(c)
                r = RandomUniform <shape=[8]> () }> (n, "") }""")
        module = compiler.compile(model)
        first, again, other = (compiler.run(module, np.array(3), np.array(s)) for s in (1, 1, 2))
        compiler.assert_same(again, first, 0)
        compiler.assert_same(other[:1], first[:1], 0)
        assert np.unique([first[1], other[1]]).size == 48


@parametrize("attributes", ["sorted=1", "sorted=0", "axis=1", "axis=0, sorted=0"])
def test_unique(compiler, attributes):
    graph = f"""(int64[n,m] x) => (int64 y, int64 a, int64 b, int64 c) {{
        y, a, b, c = Unique <{attributes}> (x) }}"""
    random = np.random.default_rng(0)
    calls = ([random.integers(-1, 2, shape)] for shape in [(1, 1), (40, 2), (3, 50)])
    check(compiler, compiler.onnx(graph), *calls)


def test_determinants(compiler, floats):
    module = compiler.compile(compiler.onnx("(float[b,n,n] x) => (float y) { y = Det(x) }"))
    swaps_and_singular = np.float32([[[0, 1], [1, 0]], [[0, 2], [0, 3]], [[1, 2], [2, 4]]])
    for x in (floats(2, 1, 1), floats(5, 9, 9), swaps_and_singular):
        compiler.assert_same(compiler.run(module, x), [np.linalg.det(x)], 1e-4)


def test_a_deformable_convolution(compiler, floats):
    graph = """(float[2,4,7,6] x, float[2,24,4,4] o, float[2,12,4,4] m) => (float y) {
        y = DeformConv <group=2, offset_group=2, strides=[2,1], dilations=[1,2], pads=[1,0,1,0]>
            (x, w, o, b, m) }"""
    model = compiler.onnx(graph, 22, w=floats(6, 2, 3, 2), b=floats(6))
    check(compiler, model, [floats(2, 4, 7, 6), 2 * floats(2, 24, 4, 4), floats(2, 12, 4, 4)])


@parametrize(
    "node",
    [
        "QLinearSigmoid(x, s, z, fine, z0)",
        "QLinearLeakyRelu <alpha=0.2> (x, s, z, s, z)",
        "QLinearSoftmax <axis=1, opset=13> (x, s, z, fine, z0)",
        "QLinearAveragePool <kernel_shape=[3,3], pads=[1,1,1,1]> (x, s, z, s, z)",
        "QLinearConcat <axis=1> (s, z, x, s, z, x, fine, z0)",
        "QLinearWhere(c, x, s, z, x, fine, z0, s, z)",
    ],
)
def test_quantised_operators_are_within_a_step(compiler, floats, node):
    graph = f"(uint8[2,5,6,7] x) => (uint8 y) {{ y = com.microsoft.{node} }}"
    scales = {"s": np.float32(0.05), "fine": np.float32(1 / 256)}
    model = compiler.onnx(graph, z=np.uint8(120), z0=np.uint8(0), c=floats(6, 7) > 0, **scales)
    x = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 7), np.uint8)
    (y,), ((expected,),) = compiler.run(model, x), expected_of(model, [[x]])
    assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
    assert abs(y.astype(int) - expected).max() <= 1
    assert (y == expected).mean() > 0.9


def test_uniform_halves_stay_below_their_bound(compiler):
    model = compiler.onnx("() => (float16 y) { y = RandomUniform <dtype=10, shape=[100000]> () }")
    (y,) = compiler.run(model)
    assert y.min() >= 0 and 0.99 < y.max() < 1
