"""Compares a model's module with ONNX Runtime, or with ONNX's reference evaluator."""

import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

onnxruntime.disable_telemetry_events()


def expected_of(model, calls, by_reference=False):
    """The outputs of each call."""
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
    names = [value.name for value in proto.graph.input]
    return [oracle.run(None, dict(zip(names, inputs, strict=True))) for inputs in calls]


def check(compiler, model, *calls, tolerance=1e-5, by_reference=False):
    """One module serves every call."""
    module = compiler.compile(model)
    for inputs, expected in zip(calls, expected_of(model, calls, by_reference), strict=True):
        compiler.assert_same(compiler.run(module, *inputs), expected, tolerance)
