"""An ONNX graph that is being written, whose sizes are PyTorch's symbolic ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import onnx
import sympy
import torch
from onnx import TensorProto, helper

OPSET = 23
ELEMENT_TYPES = {
    torch.bool: TensorProto.BOOL,
    torch.uint8: TensorProto.UINT8,
    torch.int8: TensorProto.INT8,
    torch.int16: TensorProto.INT16,
    torch.int32: TensorProto.INT32,
    torch.int64: TensorProto.INT64,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float32: TensorProto.FLOAT,
    torch.float64: TensorProto.DOUBLE,
}
# By the names of SymPy's and PyTorch's classes.
SIZE_OPERATORS = {
    **{name: name for name in ("Add", "Mul", "Max", "Min", "Mod")},
    **{"FloorDiv": "Div", "CleanDiv": "Div", "PythonMod": "Mod"},
}


class Unsupported(Exception):
    """Hone cannot do this node's work."""


@dataclass(frozen=True)
class Value:
    name: str
    like: Any  # A fake tensor, for its type and shape.

    @property
    def rank(self) -> int:
        return len(self.like.shape)


def formula_of(size: Any) -> Any:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


class Writer:
    def __init__(self) -> None:
        self.inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Any] = {}
        self._extents: dict[Any, tuple[str, int]] = {}  # Where the inputs show each formula.
        self.source = ""  # What the next nodes are named after.

    def add_input(self, name: str, dtype: Any, shape: Sequence[Any]) -> None:
        formulas = [formula_of(extent) for extent in shape]
        dims = [int(each) if each.is_Integer else str(each) for each in formulas]
        self.inputs.append(helper.make_tensor_value_info(name, ELEMENT_TYPES[dtype], dims))
        for axis, formula in enumerate(formulas):
            self._extents.setdefault(formula, (name, axis))

    def knows(self, formula: Any) -> bool:
        """Whether the inputs' shapes give its value."""
        if formula.is_Integer or formula in self._extents:
            return True
        return not formula.is_Symbol and all(map(self.knows, formula.args))

    def op(self, kind: str, *inputs: str | Value, **attributes: Any) -> str:
        output = f"{self.source}.{len(self._nodes)}"
        names = [each if isinstance(each, str) else each.name for each in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], self.source, **attributes))
        return output

    def constant(self, value: Any, dtype: Any = torch.int64) -> str:
        name = f"constant.{len(self._constants)}"
        self._constants[name] = (value, dtype)
        return name

    def cast(self, operand: Any, dtype: Any) -> str:
        """A tensor, a number or a symbolic size, as that type."""
        if isinstance(operand, torch.SymInt):
            return self.op(
                "Cast", self.op("Squeeze", self.sizes([operand])), to=ELEMENT_TYPES[dtype]
            )
        if isinstance(operand, bool | int | float):
            is_integral = not dtype.is_floating_point and dtype != torch.bool
            if is_integral and not torch.iinfo(dtype).min <= operand <= torch.iinfo(dtype).max:
                raise Unsupported(f"{operand} as a {dtype}")
            return self.constant(operand, dtype)
        if not isinstance(operand, Value):
            raise Unsupported(f"an operand of the type {type(operand).__name__}")
        is_same = operand.like.dtype == dtype
        return operand.name if is_same else self.op("Cast", operand, to=ELEMENT_TYPES[dtype])

    def sizes(self, sizes: Sequence[Any]) -> str:
        """A list of numbers and symbolic sizes."""
        if not all(isinstance(size, int | torch.SymInt) for size in sizes):
            raise Unsupported("a size that is no integer")
        formulas = [formula_of(size) for size in sizes]
        if all(each.is_Integer for each in formulas):
            return self.constant([int(each) for each in formulas])
        return self.op("Concat", *map(self._size, formulas), axis=0)

    def _size(self, formula: Any) -> str:
        if formula.is_Integer:
            return self.constant([int(formula)])
        is_compound = not formula.is_Symbol and all(map(self.knows, formula.args))
        if formula in self._extents and not is_compound:
            name, axis = self._extents[formula]
            return self.op("Shape", name, start=axis, end=axis + 1)
        kind, operands = SIZE_OPERATORS.get(type(formula).__name__), formula.args
        if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
            kind, operands = "Mul", [formula.base] * int(formula.exp)
        if kind is None or not is_compound:
            raise Unsupported(f"the size {formula}")
        names = [self._size(each) for each in operands]
        if kind == "Div" and not all(each.is_nonnegative for each in operands):
            names[0] = self.op("Sub", names[0], self.op("Mod", *names))  # Div rounds towards 0.
        return reduce(lambda a, b: self.op(kind, a, b), names)

    def save(self, outputs: Sequence[str], path: Path) -> None:
        """The constants go in a file beside it, so there is no limit to their size."""
        results = [f"output_{number}" for number in range(len(outputs))]
        nodes = [
            helper.make_node("Identity", [a], [b]) for a, b in zip(outputs, results, strict=True)
        ]
        tensors = []
        with path.with_suffix(".data").open("wb") as data:
            for name, (value, dtype) in self._constants.items():
                tensor = torch.as_tensor(value, dtype=dtype).detach().contiguous()
                stored = TensorProto(name=name, data_type=ELEMENT_TYPES[dtype], dims=tensor.shape)
                stored.data_location = TensorProto.EXTERNAL
                stored.external_data.add(key="location", value=path.with_suffix(".data").name)
                stored.external_data.add(key="offset", value=str(data.tell()))
                # A copy, since a weight that NumPy has seen can no longer be watched.
                data.write(tensor.reshape(-1).view(torch.uint8).clone().numpy())
                tensors.append(stored)
        declared = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(self._nodes + nodes, path.stem, self.inputs, declared, tensors)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        path.write_bytes(model.SerializeToString())
