"""Writes ONNX files with NumPy alone, for a machine that lacks the `onnx` package.

The numbers of the fields are those of onnx.proto.
"""

from collections.abc import Sequence

import numpy as np

from bench.harness.tensors import Array

ELEMENT_TYPES = {"float32": 1, "int64": 7, "float16": 10}
Attribute = int | Sequence[int]


def varint(number: int) -> bytes:
    number %= 1 << 64
    septets = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([septet | 0x80 for septet in septets[:-1]] + septets[-1:])


def field(number: int, *values: int | str | bytes) -> bytes:
    """Protobuf's encoding of a field, which may be repeated."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(parts)


def attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, int):
        return field(1, name) + field(3, value) + field(20, 2)
    return field(1, name) + field(8, *value) + field(20, 7)


def value_info(name: str, dtype: str, shape: Sequence[int] | None = None) -> bytes:
    extents = b"" if shape is None else field(2, field(1, *(field(1, each) for each in shape)))
    return field(1, name) + field(2, field(1, field(1, ELEMENT_TYPES[dtype]) + extents))


class OnnxWriter:
    """A graph of opset 20. Values are known by their names."""

    def __init__(self) -> None:
        self.fields: list[bytes] = []

    def input(self, name: str, example: Array) -> str:
        self.fields.append(field(11, value_info(name, example.dtype.name, example.shape)))
        return name

    def constant(self, array: Array) -> str:
        name = f"c{len(self.fields)}"
        header = field(1, *array.shape) + field(2, ELEMENT_TYPES[array.dtype.name]) + field(8, name)
        self.fields.append(field(5, header + field(9, array.tobytes())))
        return name

    def node(self, kind: str, *operands: str, **attributes: Attribute) -> str:
        name = f"v{len(self.fields)}"
        given = field(5, *(attribute(*each) for each in attributes.items()))
        self.fields.append(field(1, field(1, *operands) + field(2, name) + field(4, kind) + given))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        return self.node("Reshape", value, self.constant(np.array(shape, np.int64)))

    def model(self, output: str, dtype: str) -> bytes:
        graph = b"".join([*self.fields, field(2, "graph"), field(12, value_info(output, dtype))])
        return field(1, 9) + field(8, field(2, 20)) + field(7, graph)
