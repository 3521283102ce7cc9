"""Writes the nodes of a graph of ATen operators."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import GraphModule, Node

from hone._torch.operators import OPERATORS
from hone._torch.writer import ELEMENT_TYPES, Unsupported, Value, Writer, formula_of


def name_of(target: Any) -> str:
    """As `OPERATORS` has it."""
    return str(target).removeprefix("aten.")


def without_ours(decompositions: Mapping[Any, Any]) -> dict[Any, Any]:
    return {op: rule for op, rule in decompositions.items() if name_of(op) not in OPERATORS}


def is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def checked(like: Any) -> Any:
    if like.device.type != "cpu" or like.layout != torch.strided or like.dtype not in ELEMENT_TYPES:
        raise Unsupported(f"a tensor of {like.dtype} on {like.device}")
    return like


def translate_node(writer: Writer, node: Node, names: Mapping[Node, Any]) -> Any:
    """Gives the name of its result, or a list of names. `names` has those of its operands."""

    def operand(given: Node) -> Any:
        like = given.meta.get("val")
        return Value(names[given], checked(like)) if is_tensor(given) else like

    if node.target is operator.getitem:
        source: Any = node.args[0]
        return names[source][node.args[1]]
    if name_of(node.target) not in OPERATORS:
        raise Unsupported(str(node.target))
    writer.source = node.name
    args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), operand)
    like = checked(node.meta["val"]) if is_tensor(node) else None
    result = OPERATORS[name_of(node.target)](writer, like, *args, **kwargs)
    if like is None and any(result[user.args[1]] is None for user in node.users if user.users):
        raise Unsupported(f"a further result of {node.target}")
    return result


def translate_graph(writer: Writer, module: GraphModule, names: dict[Node, Any]) -> list[str]:
    """Gives the names of the outputs. `names` has those of the placeholders that are tensors."""
    for node in module.graph.nodes:
        like = node.meta.get("val")
        if node.op == "get_attr" and is_tensor(node):
            names[node] = writer.constant(operator.attrgetter(node.target)(module), like.dtype)
        elif node.op == "call_function" and isinstance(like, torch.Tensor | tuple | list):
            names[node] = translate_node(writer, node, names)
    outputs = module.graph.output_node().args[0]
    listed = outputs if isinstance(outputs, tuple | list) else [outputs]
    if not all(each in names for each in listed):
        raise Unsupported("an output that is no tensor")
    return [names[each] for each in listed]


def can_translate(node: Node) -> bool:
    """Tries it, with each of its operands as an input."""
    if node.target is operator.getitem:
        return can_translate(node.all_input_nodes[0])
    if node.op != "call_function":
        return False
    writer = Writer()
    try:
        for each in node.all_input_nodes:
            like = each.meta.get("val")
            if isinstance(like, torch.SymInt):
                writer.add_input(each.name, torch.bool, [like])
            elif is_tensor(each):
                writer.add_input(each.name, checked(like).dtype, like.shape)
        translate_node(writer, node, {each: each.name for each in node.all_input_nodes})
    except Unsupported:
        return False
    return True


def is_plain_size(size: Any) -> bool:
    return bool(formula_of(size).is_Atom)
