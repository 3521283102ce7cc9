"""Compares a model's module with ONNX Runtime, or with ONNX's reference evaluator."""

import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

onnxruntime.disable_telemetry_events()


def check(compiler, model, *calls, tolerance=1e-5, by_reference=False):
    """One module serves every call."""
    proto = onnx.load(model)
    for output in proto.graph.output:
        output.ClearField("type")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if by_reference:
        oracle = ReferenceEvaluator(proto)
    else:
        oracle = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    module = compiler.compile(model)
    for inputs in calls:
        feeds = {value.name: x for value, x in zip(proto.graph.input, inputs, strict=True)}
        compiler.assert_same(compiler.run(module, *inputs), oracle.run(None, feeds), tolerance)
