"""Kernels name the nodes of the model that they compute, and their shapes."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

LAYERS = [0, 1, 2, 3, 7, 10, 11]


def save_layers(name, path="net.onnx"):
    """Like layers of a MatMul and a Relu. `name` makes a node's name from its layer and op."""
    nodes, weights, x = [], [], "x"
    for layer in LAYERS:
        weights.append(numpy_helper.from_array(np.eye(8, dtype=np.float32) * layer, f"w{layer}"))
        for op, inputs in ("MatMul", [f"w{layer}"]), ("Relu", []):
            nodes.append(helper.make_node(op, [x, *inputs], [f"{op}{layer}"], name(layer, op)))
            x = f"{op}{layer}"
    ends = [helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, [4, 8]) for end in ("x", x)]
    graph = helper.make_graph(nodes, "net", ends[:1], ends[1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def test_a_kernel_that_layers_share_names_them_briefly_and_in_full(hone):
    save_layers(lambda layer, op: f"/block.{layer}/{op}")
    hone("compile", "net.onnx", "-o", "net.hmod")
    sources = [
        [{"op": op, "name": f"/block.{layer}/{op}"} for op in ("MatMul", "Relu")]
        for layer in LAYERS
    ]
    shapes = {"inputs": ["f32[4, 8]", "f32[8, 8]"], "outputs": ["f32[4, 8]"]}
    profile = ["--profile", "--time", "1ms", "--threads", 1]
    results = hone.json("bench", "net.onnx", "net.hmod", *profile)["results"]
    for file, result in zip(["net.onnx", "net.hmod"], results, strict=True):
        (kernel,) = result["kernels"]
        assert (kernel["sources"], kernel["shapes"]) == (sources, [shapes])
        (part,) = hone.json("show", file, "--stage", "schedule")["parts"]
        assert (part["sources"], part["shapes"]) == (sources, shapes)
        assert hone("show", file, "--stage", "schedule").stdout.splitlines()[1:4] == [
            "#   f32[4, 8], f32[8, 8] -> f32[4, 8]",
            "#   MatMul: /block.{0..3,7,10..11}/MatMul",
            "#   Relu: /block.{0..3,7,10..11}/Relu",
        ]


def test_names_steer_no_terminal_and_change_no_kernel(hone):
    save_layers(lambda layer, op: "", "plain.onnx")
    save_layers(lambda layer, op: f"é漢\x1b[2J\x9b\u202e\n\x7f~~{'abcdefghijkl'[layer]}")
    Path("net.onnx").write_bytes(Path("net.onnx").read_bytes().replace(b"~~", b"\xff\xc3"))
    profile = hone("bench", "net.onnx", "--profile", "--time", "1ms", "--threads", 1).stdout
    names = ", ".join(f"é漢?[2J?????????{letter}" for letter in "abc")
    assert [line.strip() for line in profile.splitlines()[5:7]] == [
        f"MatMul, Relu at {names} and 4 more",
        "f32[4, 8], f32[8, 8] -> f32[4, 8]",
    ]
    assert f"#   Relu: {names}, " in hone("show", "net.onnx", "--stage", "kernels").stdout
    named, plain = (
        hone.json("show", file, "--stage", "kernels")["parts"][0]
        for file in ("net.onnx", "plain.onnx")
    )
    assert named["text"] == plain["text"]
    assert plain["sources"][0][1] == {"op": "Relu", "name": "Relu0"}


def test_a_node_in_a_function_is_named_after_the_call(hone):
    opsets = 'opset_import: ["" : 21, "local" : 1]'
    model = onnx.parser.parse_model(f"""<ir_version: 10, {opsets}>
        g (float[2] x) => (float[2] z) {{ y = local.twice(x) z = Exp(y) }}
        <domain: "local", {opsets}> twice(a) => (b) {{ b = Add(a, a) }}""")
    onnx.save(model, "m.onnx")
    (part,) = hone.json("show", "m.onnx", "--stage", "kernels")["parts"]
    assert part["sources"] == [[{"op": "Add", "name": "y/b"}, {"op": "Exp", "name": "z"}]]


def test_another_models_names_do_not_travel_though_all_else_is_the_same(hone, lab):
    def stored(database):
        lines = map(json.loads, hone("db", "export", "--db", database).stdout.splitlines())
        return [json.dumps(line) for line in lines if line["type"] in ("fact", "task", "trial")]

    save_layers(lambda layer, op: f"hidden{layer}")
    hone("tune", "net.onnx", "--trials", 1, "--db", "mine.db")
    assert ['"kind": "model"' in line for line in stored("mine.db") if "hidden" in line] == [True]
    save_layers(lambda layer, op: f"public{layer}")
    hone("compile", "net.onnx", "-o", "m.hmod", "--require-tuned", "--db", "mine.db", *lab.shared)
    sent = "".join(stored("../tracker.db"))
    assert '"trial"' in sent and "hidden" not in sent
