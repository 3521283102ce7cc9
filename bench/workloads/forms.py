"""Turns an f32 ONNX model into the same model in narrower types."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.workloads.inputs import load_graph, random_inputs
from bench.workloads.quantize import quantize

HALVES = {"f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
FORMS = ["f32", *HALVES, "int8"]


def retype(graph: onnx.GraphProto, element_type: int) -> None:
    """Replaces every f32, in the graph itself and not in those of its nodes."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT:
            dtype = helper.tensor_dtype_to_np_dtype(element_type)
            wide = numpy_helper.to_array(tensor)
            # A mask's large number must stay finite, since it may be multiplied by 0.
            most = (
                np.finfo(np.float16 if element_type == TensorProto.FLOAT16 else np.float32).max
                * 0.99
            )
            narrow = np.where(np.isinf(wide), wide, wide.clip(-most, most)).astype(dtype)
            tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = element_type
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = element_type


def write_form(model: Path, form: str, output: Path) -> None:
    """`form` is one of `FORMS` other than f32. Raises `RuntimeError` for int8 of symbolic sizes."""
    if form == "int8":
        quantize(model, output, random_inputs(load_graph(model), {}))
        return
    loaded = onnx.load(model)
    retype(loaded.graph, HALVES[form])
    onnx.save(loaded, output)
