import numpy as np
import onnxruntime

from bench.workloads.onnx_writer import OnnxWriter


def test_onnx_runtime_reads_what_it_writes():
    x = np.arange(600, dtype=np.float32).reshape(2, 300)
    graph = OnnxWriter()
    doubled = graph.node("Mul", graph.input("x", x), graph.constant(np.array(2, np.float32)))
    turned = graph.node("Transpose", graph.reshape(doubled, -1, 3), perm=[1, 0])
    model = graph.model(graph.node("Concat", turned, turned, axis=-1), "float32")
    (y,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    np.testing.assert_array_equal(y, np.tile(2 * x.reshape(-1, 3).T, 2))
