"""A small network, quantised by ONNX Runtime's tool, against ONNX Runtime."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

QUANTIZE = Path(__file__).resolve().parents[2] / "scripts/quantize.py"

NETWORK = """
<ir_version: 8, opset_import: ["" : 17]>
network (float[2, 3, 18, 18] x) => (float[2, 40] y) {
  stem = Conv<pads = [1, 1, 1, 1]>(x, stem_w, stem_b)
  positive = Relu(stem)
  pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(positive)
  grouped = Conv<group = 2, pads = [1, 1, 1, 1]>(pooled, grouped_w)
  mixed = Conv(grouped, mixed_w, mixed_b)
  total = Add(mixed, pooled)
  mean = GlobalAveragePool(total)
  rows = Flatten(mean)
  y = Gemm<transB = 1>(rows, last_w, last_b)
}
"""
WEIGHTS = {
    "stem_w": (16, 3, 3, 3),
    "stem_b": (16,),
    "grouped_w": (16, 8, 3, 3),
    "mixed_w": (16, 16, 1, 1),
    "mixed_b": (16,),
    "last_w": (40, 16),
    "last_b": (40,),
}


def reference(path, x):
    options = onnxruntime.SessionOptions()
    # Without this, its sums of pairs saturate on an x86 that has no VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    "flags", [[], ["--format=qoperator", "--activations=u8", "--per-channel"]], ids=["qdq", "qop"]
)
def test_runs_on_integers_and_agrees_within_a_step(hone, flags):
    random = np.random.default_rng(0)
    model = parser.parse_model(NETWORK)
    for name, shape in WEIGHTS.items():
        weight = random.standard_normal(shape, np.float32) / 5
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    onnx.save(model, "float.onnx")
    subprocess.run([sys.executable, "-B", QUANTIZE, "float.onnx", "int8.onnx", *flags], check=True)

    kernels = hone("show", "int8.onnx", "--stage", "kernels").stdout
    assert kernels.count(") * i32(") == 4

    x = random.standard_normal((2, 3, 18, 18), np.float32)
    np.save("x.npy", x)
    hone("compile", "int8.onnx", "-o", "int8.hmod")
    hone("run", "int8.hmod", "x.npy", "--output-dir", "out")
    (step,) = (w for w in onnx.load("int8.onnx").graph.initializer if w.name == "y_scale")
    steps = (np.load("out/output_0.npy") - reference("int8.onnx", x)) / numpy_helper.to_array(step)
    assert np.abs(steps).max() < 1.01
    assert np.abs(steps).mean() < 0.1
