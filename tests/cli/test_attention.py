"""Models with attention on the fake driver's GPU, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

LENGTH, HEADS, SHARED_HEADS, SIZE = 80, 4, 2, 32


def operator():
    """Causal, with heads that share their keys."""
    counts = {"q_num_heads": HEADS, "kv_num_heads": SHARED_HEADS}
    node = helper.make_node("Attention", ["q", "k", "v"], ["mixed"], is_causal=1, **counts)
    return [node], {}, SHARED_HEADS


def spelled_out():
    """As PyTorch exports it. The mask hides every key from the first query."""
    mask = np.where(np.tri(LENGTH, k=-1), 0, -np.inf)
    constants = {"split": [1, LENGTH, HEADS, SIZE], "joined": [1, LENGTH, HEADS * SIZE]}
    constants |= {"mask": mask, "scale": SIZE**-0.25, "zero": 0.0}
    make = helper.make_node
    nodes = []
    for name, order in {"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}.items():
        nodes.append(make("Reshape", [name, "split"], [f"{name}1"]))
        nodes.append(make("Transpose", [f"{name}1"], [f"{name}2"], perm=order))
    nodes += [
        make("Mul", ["q2", "scale"], ["q3"]),
        make("Mul", ["k2", "scale"], ["k3"]),
        make("MatMul", ["q3", "k3"], ["scores"]),
        make("Add", ["scores", "mask"], ["masked"]),
        make("Softmax", ["masked"], ["weights"]),
        make("IsNaN", ["weights"], ["is_nan"]),
        make("Where", ["is_nan", "zero", "weights"], ["safe"]),
        make("MatMul", ["safe", "v2"], ["heads"]),
        make("Transpose", ["heads"], ["tokens"], perm=[0, 2, 1, 3]),
        make("Reshape", ["tokens", "joined"], ["mixed"]),
    ]
    return nodes, constants, HEADS


def layer(attention, dtype):
    """Attention between its projections. Its numbers are those of `f16`, whatever the type."""
    nodes, constants, key_heads = attention()
    random = np.random.default_rng(0)
    width = HEADS * SIZE
    for name, heads in {"q": HEADS, "k": key_heads, "v": key_heads, "y": HEADS}.items():
        constants[f"to_{name}"] = random.standard_normal((width, heads * SIZE)) / width**0.5
        product = helper.make_node(
            "MatMul", ["mixed" if name == "y" else "x", f"to_{name}"], [name]
        )
        nodes.insert(len(nodes) if name == "y" else 0, product)
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    weights = [
        numpy_helper.from_array(a.astype(np.float16).astype(dtype) if a.dtype == float else a, name)
        for name, a in arrays.items()
    ]
    kind = TensorProto.FLOAT16 if dtype == np.float16 else TensorProto.FLOAT
    x, y = (helper.make_tensor_value_info(name, kind, [1, LENGTH, width]) for name in "xy")
    graph = helper.make_graph(nodes, "layer", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)


@pytest.mark.parametrize("attention", [operator, spelled_out])
def test_attention_in_f16_is_one_launch_on_tensor_cores(hone, attention):
    hone.env["LD_LIBRARY_PATH"] = str(hone.program.parent.parent / "tests/fake_cuda")
    onnx.save(layer(attention, np.float16), "m.onnx")
    x = np.random.default_rng(1).standard_normal((1, LENGTH, HEADS * SIZE)).astype(np.float16)
    np.save("x.npy", x)
    shown = hone("show", "m.onnx", "--target", "cuda", "--stage", "schedule").stdout
    (schedule,) = (part for part in shown.split("\n\n") if "running_softmax" in part)
    assert "using mma_f16" in schedule
    hone("run", "m.onnx", "x.npy", "--target", "cuda", "--output-dir", "out")
    session = onnxruntime.InferenceSession(layer(attention, np.float32).SerializeToString())
    (expected,) = session.run(None, {"x": x.astype(np.float32)})
    np.testing.assert_allclose(np.load("out/output_0.npy"), expected, atol=4e-3, rtol=4e-3)
