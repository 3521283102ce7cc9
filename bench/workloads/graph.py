"""Builds ONNX graphs, one call for each node."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Extent = int | str


class Graph:
    """Builds an ONNX graph of floats. Values are their names."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def input(self, *shape: Extent) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, value: object) -> str:
        self.constants.append(numpy_helper.from_array(np.array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weight(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / 4)

    def several(self, count: int, operator: str, *inputs: str, **attributes: object) -> list[str]:
        outputs = [f"t{len(self.nodes)}_{n}" for n in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs))
        self.nodes[-1].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
        return outputs

    def __call__(self, operator: str, *inputs: str, **attributes: object) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def slice(self, x: str, begin: int, end: int, axis: int = 0) -> str:
        return self("Slice", x, *(self.constant([number]) for number in (begin, end, axis)))

    def choice(self, condition: str, x: str) -> str:
        def branch(operator: str) -> onnx.GraphProto:
            node = helper.make_node(operator, [x], [f"{operator}{len(self.nodes)}"])
            return helper.make_graph([node], operator, [], untyped(node.output))

        return self("If", condition, then_branch=branch("Sigmoid"), else_branch=branch("Tanh"))

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "g", self.inputs, untyped(outputs), self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
