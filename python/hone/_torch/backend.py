"""`torch.compile(model, backend="hone")`."""

import logging
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch.fx import GraphModule, Node, Proxy
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support
from torch.fx.passes.utils.fuser_utils import fuse_by_partitions
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from hone._request import Options
from hone._torch.part import Part, check_options
from hone._torch.translate import can_translate, is_tensor, without_ours
from hone._torch.writer import formula_of


def is_view(node: Node) -> bool:
    source = node.all_input_nodes[0] if node.target is operator.getitem else node
    return bool(getattr(source.target, "is_view", False))


def views_that_leave(graph: GraphModule) -> set[Node]:
    """Those that callers or `as_strided` get, and what they view in turn. They must share their
    source's memory."""
    found = set()
    readers = [n for n in graph.graph.nodes if n.op == "output" or "as_strided" in str(n.target)]
    waiting = [node for reader in readers for node in reader.all_input_nodes]
    while waiting:
        node = waiting.pop()
        if node not in found and is_view(node):
            found.add(node)
            waiting.append(node.all_input_nodes[0])
    return found


def take_sizes_from_inputs(graph: GraphModule) -> None:
    """A size that PyTorch read from a tensor within a part would cut the part in two."""
    inputs = {
        formula_of(node.meta["val"]): Proxy(node)
        for node in graph.graph.find_nodes(op="placeholder")
        if isinstance(node.meta.get("val"), torch.SymInt)
    }
    for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        formula = formula_of(node.meta["val"])
        if formula.free_symbols and formula.free_symbols <= inputs.keys():
            with graph.graph.inserting_before(node):
                computed = sympy_interp(PythonReferenceAnalysis, inputs, formula).node
            computed.meta["val"] = node.meta["val"]
            node.replace_all_uses_with(computed)
            graph.graph.erase_node(node)


def is_worth_crossing(nodes: list[Node]) -> bool:
    """PyTorch makes views for nothing, and needs no help with one pass over memory."""
    working = [node for node in nodes if not is_view(node) and node.target is not operator.getitem]
    return len(working) > 1 or any(
        "mm" in str(n.target) or "conv" in str(n.target) for n in working
    )


def for_inference(graph: GraphModule, _: Any, options: Options) -> Any:
    placeholders = graph.graph.find_nodes(op="placeholder")
    weights = {placeholders[i].name for i in TracingContext.get().fw_metadata.static_input_indices}
    take_sizes_from_inputs(graph)
    kept = views_that_leave(graph)
    support = create_op_support(lambda _, node: node not in kept and can_translate(node))
    partitioner = CapabilityBasedPartitioner(graph, support, allows_single_node_partition=True)
    parts = [dict.fromkeys(part.nodes) for part in partitioner.propose_partitions()]
    worthy = [nodes for nodes in parts if is_worth_crossing(list(nodes))]
    graph = fuse_by_partitions(graph, worthy, prefix="hone_", always_return_tuple=True)
    for call in graph.graph.find_nodes(op="call_module"):
        places = [i for i, arg in enumerate(call.args) if arg.name in weights and is_tensor(arg)]
        own: Options = {"threads": torch.get_num_threads(), **options}
        setattr(graph, call.target, Part(getattr(graph, call.target), places, own))
    graph.recompile()
    return make_boxed_func(graph.forward)


def for_training(graph: GraphModule, _: Any) -> Any:
    logging.getLogger("hone").warning(
        "PyTorch runs a graph that needs gradients; for Hone, call the model under torch.no_grad()"
    )
    return make_boxed_func(graph.forward)


def backend(
    graph: GraphModule, inputs: Any, options: Options | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """`options`, from `torch.compile`, are those of `hone.compile`."""
    if mode is not None:
        raise TypeError(f"the mode {mode!r} is Inductor's; for Hone, tune with hone.tune")
    if options:
        check_options(options)
    compiler = aot_autograd(
        fw_compiler=for_training,
        bw_compiler=lambda backward, _: make_boxed_func(backward.forward),
        inference_compiler=partial(for_inference, options=options or {}),
        decompositions=without_ours(core_aten_decompositions()),
    )
    compiled: Callable[..., Any] = compiler(graph, inputs)
    return compiled
