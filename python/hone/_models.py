"""Gives each kind of model to the library as a file."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from hone._problem import Problem, write_problem
from hone._request import File


class OnnxModel(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class TorchModel(Protocol):
    """A `torch.nn.Module` or a `torch.export.ExportedProgram`."""

    def named_parameters(self) -> Iterator[tuple[str, Any]]: ...


Model = File | OnnxModel | TorchModel | Problem


@dataclass(frozen=True)
class ModelFile:
    path: Path
    sizes: dict[str, int] = field(default_factory=dict)  # Of an example's symbolic dimensions.


def is_torch_model(model: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module | torch.export.ExportedProgram)


@contextmanager
def as_file(model: Any, example_inputs: Sequence[Any] | None = None) -> Iterator[ModelFile]:
    if example_inputs is not None and not is_torch_model(model):
        raise TypeError("`example_inputs` goes with a PyTorch module")
    if isinstance(model, str | os.PathLike):
        yield ModelFile(Path(model))
        return
    with TemporaryDirectory(prefix="hone-") as folder:
        if isinstance(model, Problem):
            yield ModelFile(write_problem(model, Path(folder)))
            return
        if is_torch_model(model):
            from hone._torch.export import write_model

            path = Path(folder, f"{type(model).__name__}.onnx")
            yield ModelFile(path, write_model(model, example_inputs, path))
            return
        if not hasattr(model, "SerializeToString") or not hasattr(model, "graph"):
            raise TypeError(
                f"a model is a path, a Problem, ONNX's or PyTorch's, not {type(model).__name__}"
            )
        # The report calls a model by the name of its file, and exporters give all graphs one name.
        name = re.sub(r"[^\w-]", "_", model.graph.name)[:60] or "model"
        nodes = hashlib.sha256(b"".join(node.SerializeToString() for node in model.graph.node))
        path = Path(folder, f"{name}-{nodes.hexdigest()[:6]}.onnx")
        path.write_bytes(model.SerializeToString())
        yield ModelFile(path)
