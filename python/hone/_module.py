import os
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hone import _core
from hone.errors import InputError
from hone.results import Kernel, TensorInfo


def _is_torch(tensor: object) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


def _dense(tensor: Any, name: str) -> Any:
    """The tensor itself if kernels can read it where it is, and otherwise a copy."""
    if _is_torch(tensor):
        return tensor.detach().resolve_neg().contiguous()
    array = np.asarray(tensor)
    if array.dtype.kind not in "biuf":
        raise InputError(f'the input "{name}" is not an array of numbers')
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _result(array: NDArray[Any], info: TensorInfo, as_torch: bool) -> Any:
    if as_torch:
        torch = sys.modules["torch"]
        if info.dtype == "bf16":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)
    return (array.astype(np.uint32) << 16).view(np.float32) if info.dtype == "bf16" else array


class Module:
    """A compiled model, from `hone.load` or `hone.compile`. Any threads may call it at once.

    It takes NumPy arrays or PyTorch tensors, in the model's order or by name, and returns PyTorch
    tensors if it was given any. Types are not converted.
    """

    def __init__(self, path: Path, threads: int = 0, kernels: Sequence[Kernel] = ()) -> None:
        self.path = path.absolute()
        self.kernels = list(kernels)
        """Where each schedule came from, if it was just compiled."""
        self._threads = threads
        self._per_thread = threading.local()

    def __repr__(self) -> str:
        return f"hone.Module({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def _loaded(self) -> _core.Module:
        return _core.Module.load(self.path)

    @cached_property
    def inputs(self) -> list[TensorInfo]:
        return [TensorInfo(*tensor) for tensor in self._loaded.describe("main")[0]]

    @cached_property
    def outputs(self) -> list[TensorInfo]:
        return [TensorInfo(*tensor) for tensor in self._loaded.describe("main")[1]]

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Returns the output, or a tuple if there are several."""
        outputs = self.run(self._in_order(inputs, named))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self, inputs: Sequence[Any] | Mapping[str, Any], out: Sequence[Any] | None = None
    ) -> list[Any]:
        """Returns all the outputs. With `out`, it writes them into those contiguous tensors."""
        if isinstance(inputs, Mapping):
            inputs = self._in_order((), inputs)
        else:
            inputs = self._in_order(inputs, {})
        dense = [
            None if each is None and info.optional else _dense(each, info.name)
            for each, info in zip(inputs, self.inputs, strict=True)
        ]
        if getattr(self._per_thread, "process", None) != os.getpid():  # Workers are not forked.
            self._per_thread.process = os.getpid()
            self._per_thread.executor = _core.Executor(self._threads or self._loaded.threads)
        executor: _core.Executor = self._per_thread.executor
        if out is not None:
            executor.run_into(self._loaded, "main", dense, out)
            return list(out)
        as_torch = any(map(_is_torch, inputs))
        arrays = executor.run(self._loaded, "main", dense)
        return [_result(*each, as_torch) for each in zip(arrays, self.outputs, strict=True)]

    def _in_order(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """Those with no name fill the inputs that none names. One that is left out is None."""
        names = [info.name for info in self.inputs]
        if unknown := named.keys() - names:
            raise InputError(f'there is no input "{min(unknown)}"; the model takes {names}')
        needed = sum(not info.optional and info.name not in named for info in self.inputs)
        if not needed <= len(inputs) <= len(names) - len(named):
            count = len(inputs) + len(named)
            raise InputError(f"{count} inputs are given, but the model takes {names}")
        unnamed = iter(inputs)
        return [named[name] if name in named else next(unnamed, None) for name in names]
