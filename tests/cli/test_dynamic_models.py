"""ONNX graphs whose shapes are hard to follow, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

END = 2**63 - 1


def normal(*shape):
    return 0.3 * np.random.default_rng(0).standard_normal(shape, np.float32)


class Graph:
    """A list among a node's inputs is a constant of `int64`."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, operator, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def extent(self, value, axis):
        return self("Gather", self("Shape", value), [axis])

    def save(self, inputs, opset=13):
        given = [helper.make_tensor_value_info(name, 1, shape) for name, shape in inputs.items()]
        result = helper.make_empty_tensor_value_info(self.nodes[-1].output[0])
        graph = helper.make_graph(self.nodes, "graph", given, [result], self.constants)
        opsets = [helper.make_opsetid("", opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "model.onnx")


def assert_agrees(hone, x):
    np.save("x.npy", x)
    hone("run", "model.onnx", "x.npy", "--output-dir", "out")
    (expected,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
    np.testing.assert_allclose(np.load("out/output_0.npy"), expected, 1e-4, 1e-5, strict=True)


def same_padding(g, x):
    same = {"strides": [2], "auto_pad": "SAME_UPPER"}
    return g(
        "Add", g("MaxPool", x, kernel_shape=[3], **same), g("Conv", x, normal(2, 2, 1), **same)
    )


def rounded_up(g, x):
    return g("MaxPool", x, kernel_shape=[3], strides=[2], ceil_mode=1)


def roll(g, x):
    y = x
    for cut in (2, -2):
        y = g("Concat", g("Slice", y, [cut], [END], [2]), g("Slice", y, [0], [cut], [2]), axis=2)
    return g("Add", x, y)


def windows(g, x):
    length = g.extent(x, 2)
    padding = g("Mod", g("Sub", [4], g("Mod", length, [4])), [4])
    padded = g("Pad", x, g("Concat", [0] * 5, padding, axis=0))
    mixed = g("MatMul", g("Reshape", padded, [-1, 4]), normal(4, 4))
    return g("Add", x, g("Slice", g("Reshape", mixed, g("Shape", padded)), [0], length, [2]))


def cropped_residual(g, x):
    y = g("Conv", x, normal(2, 2, 2))
    return g("Add", y, g("Slice", x, g("Neg", g.extent(y, 2)), [END], [2]))


@pytest.mark.parametrize("block", [same_padding, rounded_up, roll, windows, cropped_residual])
def test_extents_stay_short_over_many_blocks(hone, block):
    g, x = Graph(), "x"
    for _ in range(8):
        x = block(g, x)
    g.save({"x": [1, 2, "length"]})
    assert_agrees(hone, normal(1, 2, 901))
    if block is not cropped_residual:
        kernels = hone.json("compile", "model.onnx", "--untuned", "-o", "model.hmod")["kernels"]
        assert {kernel["reason"] for kernel in kernels} == {"--untuned was given"}


SHIFTED = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}


@pytest.mark.parametrize(
    ("opset", "operator", "inputs", "attributes"),
    [
        (10, "Resize", [np.float32([1, 1, 2, 0.6])], {}),
        (11, "Resize", [np.float32([]), np.float32([1, 1, 1.5, 0.6])], SHIFTED),
        (13, "Slice", [[-20], [-END], [3], [-1]], {}),
    ],
)
def test_rare_forms(hone, opset, operator, inputs, attributes):
    g = Graph()
    g(operator, "x", *inputs, **attributes)
    g.save({"x": [1, 1, 4, 10]}, opset)
    assert_agrees(hone, normal(1, 1, 4, 10))


def test_shapes_must_agree_in_more_than_their_counts(hone):
    g = Graph()
    g("Concat", "a", "b", axis=0)
    g.save({"a": [1, "h", "w"], "b": [1, "h2", "w2"]})
    np.save("wide.npy", normal(1, 2, 3))
    np.save("tall.npy", normal(1, 3, 2))
    command = ["run", "model.onnx", "--output-dir", "out", "wide.npy"]
    hone.refuses(*command, "tall.npy", saying="must have the shape")
    hone(*command, "wide.npy")
