"""Writes a whole module or exported program as an ONNX file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from hone._torch.translate import can_translate, checked, is_tensor, translate_graph, without_ours
from hone._torch.writer import Unsupported, Writer
from hone.errors import InputError


def decomposed(model: Any, example_inputs: Sequence[Any] | None) -> Any:
    if not isinstance(model, ExportedProgram):
        if example_inputs is None:
            raise InputError("a PyTorch module needs `example_inputs`")
        is_one = isinstance(example_inputs, torch.Tensor)
        with torch.no_grad():
            model = torch.export.export(
                model, (example_inputs,) if is_one else tuple(example_inputs)
            )
    return model.run_decompositions(without_ours(torch.export.default_decompositions()))


def require_supported(program: Any, is_training: bool) -> None:
    advice = "\nIt is in training mode; call its eval() first" if is_training else ""
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in program.graph_signature.output_specs):
        raise InputError(f"the module changes its inputs or buffers{advice}")
    missing = Counter(
        str(node.target)
        for node in program.graph.nodes
        if isinstance(node.meta.get("val"), torch.Tensor | tuple | list)
        and isinstance(node.target, torch._ops.OperatorBase)
        and not can_translate(node)
    )
    if missing:
        listed = "".join(f"\n  {name}: {count}" for name, count in missing.items())
        raise InputError(
            f"these operators are not supported, in so many nodes:{listed}\n"
            f'torch.compile(model, backend="hone") leaves them to PyTorch{advice}'
        )


def write_model(model: Any, example_inputs: Sequence[Any] | None, path: Path) -> dict[str, int]:
    """Gives the example's size for each symbolic dimension."""
    program = decomposed(model, example_inputs)
    require_supported(program, getattr(model, "training", False))
    writer = Writer()
    stored = {**program.state_dict, **program.constants}
    placeholders = program.graph.find_nodes(op="placeholder")
    names = {}
    sizes: dict[str, int] = {}
    try:
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            if not is_tensor(node):
                continue
            like = checked(node.meta["val"])
            if spec.kind != InputKind.USER_INPUT:
                names[node] = writer.constant(stored[spec.target], like.dtype)
                continue
            names[node] = node.name
            writer.add_input(node.name, like.dtype, like.shape)
            symbolic = (extent.node for extent in like.shape if isinstance(extent, torch.SymInt))
            sizes |= {str(each.expr): each.hint for each in symbolic if each.expr.is_Symbol}
        writer.save(translate_graph(writer, program.graph_module, names), path)
    except Unsupported as error:
        raise InputError(f"the program has {error}, which is not supported") from None
    return sizes
