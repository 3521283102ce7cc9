"""An output's error depends only on the inputs that define it."""

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

SHAPE = (1, 64, 28, 28)
RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.standard_normal(SHAPE, np.float32)
WEIGHTS = RANDOM.standard_normal((64, 64, 3, 3), np.float32) / 24


def save_convolution(weights, compared=False):
    nodes = [helper.make_node("Conv", ["x", "w"], ["s" if compared else "y"], pads=[1] * 4)]
    constants = [numpy_helper.from_array(weights, "w")]
    if compared:
        nodes.append(helper.make_node("Greater", ["s", "zero"], ["y"]))
        constants.append(numpy_helper.from_array(np.zeros((), np.float32), "zero"))
    result = onnx.TensorProto.BOOL if compared else onnx.TensorProto.FLOAT
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE)
    y = helper.make_tensor_value_info("y", result, SHAPE)
    graph = helper.make_graph(nodes, "conv", [x], [y], constants)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "conv.onnx")


def convolve(x, weights):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.einsum("nchwrs,kcrs->nkhw", sliding_window_view(padded, (3, 3), (2, 3)), weights)


def run(hone, x):
    np.save("x.npy", x)
    hone("run", "conv.onnx", "x.npy", "--output-dir", "out")
    return np.load("out/output_0.npy")


@pytest.mark.parametrize("pixel", [np.nan, 1e8])
def test_one_pixel_reaches_only_its_own_windows(hone, pixel):
    save_convolution(WEIGHTS)
    assert "winograd" in hone("show", "conv.onnx", "--stage", "schedule").stdout
    x = IMAGE.copy()
    x[0, 3, 20, 20] = pixel
    np.testing.assert_allclose(run(hone, x), convolve(x, WEIGHTS), rtol=1e-4, atol=1e-4)


def test_a_mask_keeps_its_zeros(hone):
    ones, mask = np.ones_like(WEIGHTS), np.ones(SHAPE, np.float32)
    mask[..., 5:18, 7:21] = 0
    save_convolution(ones, compared=True)
    np.testing.assert_array_equal(run(hone, mask), convolve(mask, ones) > 0)


@pytest.mark.parametrize(
    ("after", "is_allowed"),
    [
        ("y = Sign(s)", False),
        ("m = MaxPool <kernel_shape=[3,3], pads=[1,1,1,1]> (s) y = Equal(s, m)", False),
        ("y = ArgMax <axis=3> (s)", False),
        ("m = MaxPool <kernel_shape=[2,2]> (s) y = Floor(m)", False),
        ("y = LeakyRelu(s)", True),
        ("r = Relu(s) m = Flatten <axis=3> (r) p = Gemm <transB=1> (m, m) y = ArgMax(p)", True),
    ],
)
def test_no_winograd_comes_before_a_comparison_or_a_rounding(hone, after, is_allowed):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1,64,28,28] x) => (float y)'
        f"{{ s = Conv <pads=[1,1,1,1]> (x, w) {after} }}"
    )
    model.graph.output[0].ClearField("type")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, "conv.onnx")
    assert ("winograd" in hone("show", "conv.onnx", "--stage", "schedule").stdout) == is_allowed


def test_verify_passes_odd_inputs_and_a_no_data_value(hone):
    save_convolution(WEIGHTS)
    assert hone.json("verify", "conv.onnx")["ok"]
    x = IMAGE.copy()
    x[..., 5:18, 7:21] = -9999
    np.save("x.npy", x)
    assert hone.json("verify", "conv.onnx", "x.npy")["ok"]
