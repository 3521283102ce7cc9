import numpy as np
import onnx
import pytest
from lab import Lab
from onnx import helper, numpy_helper


class Dense:
    """relu(x @ w) + shift, saved as an ONNX file with inputs x.npy and shift.npy beside it."""

    def __init__(self, path="dense.onnx", rows=5, names=("x", "shift")):
        random = np.random.default_rng(0)
        self.weight = random.standard_normal((24, 19), np.float32)
        self.x = random.standard_normal((rows if isinstance(rows, int) else 5, 24), np.float32)
        self.shift = random.standard_normal(19, np.float32)
        nodes = [
            helper.make_node("MatMul", [names[0], "w"], ["product"]),
            helper.make_node("Relu", ["product"], ["positive"]),
            helper.make_node("Add", ["positive", names[1]], ["y"]),
        ]
        x, shift, y = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in zip([*names, "y"], [[rows, 24], [19], [rows, 19]], strict=True)
        )
        graph = helper.make_graph(
            nodes, "dense", [x, shift], [y], [numpy_helper.from_array(self.weight, "w")]
        )
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        np.save("x.npy", self.x)
        np.save("shift.npy", self.shift)

    def check(self, path="out/output_0.npy"):
        expected = np.maximum(self.x.astype(np.float64) @ self.weight, 0) + self.shift
        np.testing.assert_allclose(np.load(path), expected, atol=1e-4, strict=False)


@pytest.fixture
def make_dense(hone):
    return Dense


@pytest.fixture
def dense(make_dense):
    return make_dense()


@pytest.fixture
def lab(hone):
    lab = Lab(hone)
    yield lab
    for process in lab.processes:
        process.kill()
        process.wait()
