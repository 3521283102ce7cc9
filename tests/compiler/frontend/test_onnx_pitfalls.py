"""Mistakes that other compilers have shipped. The specification decides each answer."""

import numpy as np


def single(values):
    return np.asarray(values, np.float32)


def test_softmax_means_what_its_opset_says(compiler, floats):
    x = floats(2, 3, 4)
    for opset, axes in [(11, (1, 2)), (13, 2)]:
        model = compiler.onnx("(float[2,3,4] x) => (float y) { y = Softmax(x) }", opset)
        expected = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
        compiler.assert_same(compiler.run(model, x), [expected])


def test_average_pool_counts_padding_but_not_overhang(compiler):
    model = compiler.onnx("""(float[1,1,4,4] x) => (float y) {
        y = AveragePool <kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1,
                         count_include_pad=1> (x) }""")
    [y] = compiler.run(model, np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4))
    expected = single([[14, 30, 12], [57, 99, 36], [27, 45, 16]]) / np.outer(
        *[single([3, 3, 2])] * 2
    )
    compiler.assert_same([y[0, 0]], [expected])
    assert y[0, 0, -1, -1] == 4


def test_conv_transpose_honours_output_padding(compiler, floats):
    x, w = floats(1, 3, 28, 28), floats(3, 6, 3, 3)
    graph = """(float[1,3,28,28] x) => (float y) {
        y = ConvTranspose <strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]> (x, w) }"""
    full = np.zeros((1, 6, 57, 57), np.float32)
    for i, j in np.ndindex(3, 3):
        full[..., i : i + 55 : 2, j : j + 55 : 2] += np.einsum("nchw,co->nohw", x, w[..., i, j])
    compiler.assert_same(compiler.run(compiler.onnx(graph, w=w), x), [full[..., 1:, 1:]])


def test_gemm_adds_a_matrix(compiler, floats):
    a, b, c = floats(4, 8), floats(8, 5), floats(4, 5)
    model = compiler.onnx("(float[4,8] a) => (float y) { y = Gemm(a, b, c) }", b=b, c=c)
    compiler.assert_same(compiler.run(model, a), [a @ b + c])


def test_batch_normalization_uses_the_stored_statistics(compiler, floats):
    x, scale, bias, mean, var = floats(2, 5, 3), floats(3), floats(3), floats(3), floats(3) ** 2
    graph = """(float[2,3,5] x) => (float y) {
        y = BatchNormalization <training_mode=0, epsilon=0.25> (x, scale, bias, mean, var) }"""
    model = compiler.onnx(graph, scale=scale, bias=bias, mean=mean, var=var)
    expected = (x - mean) / np.sqrt(var + 0.25) * scale + bias
    compiler.assert_same(compiler.run(model, x.swapaxes(1, 2)), [expected.swapaxes(1, 2)])


def test_gather_counts_from_the_end_and_checks_its_indices(compiler, floats):
    x = floats(3, 4)
    module = compiler.compile(
        compiler.onnx("(float[3,4] x, int64[2] i) => (float y) { y = Gather(x, i) }")
    )
    compiler.assert_same(compiler.run(module, x, np.array([0, -1])), [x[[0, 2]]])
    for stray in (3, -4, 2**62, -(2**63)):
        assert "out of range" in compiler.refusal(module, x, np.array([0, stray]))


def test_resize_does_not_read_an_empty_image(compiler, floats):
    graph = "(float[n] x) => (float y) <int64[1] s = {5}> { y = Resize(x, , , s) }"
    assert "from an empty tensor" in compiler.refusal(compiler.onnx(graph), floats(0))


def test_split_does_not_read_past_an_axis_that_is_too_short(compiler, floats):
    graph = "(float[n] x) => (float a, float b, float c) { a, b, c = Split <num_outputs=3> (x) }"
    assert "too short for 3 parts" in compiler.refusal(compiler.onnx(graph, opset=18), floats(1))


def test_folding_a_reshape_agrees_with_running_it(compiler, floats):
    c = floats(2, 3)
    graph = "(float[2,3] x) => (float y, float z) { y = Reshape(c, shape) z = Reshape(x, shape) }"
    compiler.assert_same(compiler.run(compiler.onnx(graph, c=c, shape=[0, 3]), c), [c, c])


def test_zero_padding_survives_fusion_with_max_pool(compiler):
    graph = """(float[1,1,4,4] x) => (float y) {
        padded = Pad(x, pads)
        y = MaxPool <kernel_shape=[2,2], strides=[2,2]> (padded) }"""
    model = compiler.onnx(graph, pads=[0, 0, 1, 1, 0, 0, 1, 1])
    expected = single([[[[0, 0, 0], [0, -1, 0], [0, 0, 0]]]])
    compiler.assert_same(compiler.run(model, -np.ones((1, 1, 4, 4), np.float32)), [expected])


def test_layer_normalization_of_large_values(compiler):
    graph = "(float[1,4] x) => (float y) { y = LayerNormalization(x, scale) }"
    actual = compiler.run(
        compiler.onnx(graph, scale=single([1] * 4)), single([range(80000, 80004)])
    )
    compiler.assert_same(actual, [single([[-1.342, -0.447, 0.447, 1.342]])], 1e-3)


def test_relu_keeps_nan(compiler):
    model = compiler.onnx("(float[40] x) => (float y) { y = Relu(x) }")
    actual = compiler.run(model, single([np.nan, -1, 2, -np.inf] * 10))
    compiler.assert_same(actual, [single([np.nan, 0, 2, 0] * 10)])


def test_float16_sums_accumulate_in_float32(compiler):
    x = np.random.default_rng(0).random((1, 3, 255, 255)).astype(np.float16)
    model = compiler.onnx("(float16[1,3,255,255] x) => (float16 y) { y = GlobalAveragePool(x) }")
    expected = x.mean((2, 3), np.float64, keepdims=True).astype(np.float16)
    compiler.assert_same(compiler.run(model, x), [expected], 1e-3)


def test_a_reduction_inside_its_consumer_handles_the_tail(compiler, floats):
    x = floats(101, 101)
    graph = "(float[101,101] x) => (float y) { total = ReduceSum(x, axes) y = Add(x, total) }"
    actual = compiler.run(compiler.onnx(graph, axes=[1]), x)
    compiler.assert_same(actual, [x + x.sum(1, keepdims=True)])


def test_idle_lanes_hold_the_identity(compiler, floats):
    x = -1 - abs(floats(1024, 11))
    model = compiler.onnx("""(float[1024,11] x) => (float y, float z) {
        y = ReduceMax <axes=[1], keepdims=0> (x)
        z = ReduceMax <keepdims=0> (x) }""")
    compiler.assert_same(compiler.run(model, x), [x.max(1), x.max()])


def test_one_tensor_as_both_operands(compiler, floats):
    x = floats(33, 33)
    model = compiler.onnx("(float[33,33] x) => (float y) { y = MatMul(x, x) }")
    assert compiler.command.json("tune", model, "--trials", "4")["trials"] > 0
    compiler.assert_same(compiler.run(model, x), [x @ x])


def test_a_large_image(compiler, floats):
    x, w = floats(1, 3, 800, 750), floats(2, 3, 1, 2)
    model = compiler.onnx("(float[1,3,800,750] x) => (float y) { y = Conv(x, w) }", w=w)
    taps = [np.einsum("nchw,oc->nohw", x[..., n : n + 749], w[..., 0, n]) for n in range(2)]
    compiler.assert_same(compiler.run(model, x), [sum(taps)])


def test_a_matmul_beyond_32_bits_compiles(compiler):
    graph = "(float[8192,8192] a, float[8192,14336] b) => (float y) { y = MatMul(a, b) }"
    assert "14336" in compiler.command("show", compiler.compile(compiler.onnx(graph))).stdout
