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
from hone._gpu import GpuTensor, choose_stream, is_on_gpu, is_torch, lend
from hone.errors import InputError
from hone.results import Kernel, TensorInfo


def _dense(tensor: Any, name: str) -> Any:
    """The tensor itself if kernels can read it where it is, and otherwise a copy."""
    if is_torch(tensor):
        return tensor.detach().resolve_neg().contiguous()
    if is_on_gpu(tensor):
        return tensor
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
    tensors if it was given any. Types are not converted. A module for CUDA also takes any
    library's tensors on its GPU, and then leaves its outputs there.
    """

    def __init__(
        self, path: Path, threads: int = 0, kernels: Sequence[Kernel] = (), device: object = None
    ) -> None:
        self.path = path.absolute()
        self.kernels = list(kernels)
        """Where each schedule came from, if it was just compiled."""
        self._threads = threads
        self._device = "" if device is None else str(device)
        self._per_thread = threading.local()
        # These outlive their threads, since a captured graph uses its executor's memory.
        self._on_streams: dict[int, _core.Executor] = {}

    def __repr__(self) -> str:
        return f"hone.Module({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def _loaded(self) -> _core.Module:
        return _core.Module.load(self.path, self._device)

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
        self,
        inputs: Sequence[Any] | Mapping[str, Any],
        out: Sequence[Any] | None = None,
        *,
        stream: object = None,
    ) -> list[Any]:
        """Returns all the outputs. With `out`, it writes them into those contiguous tensors.

        With a tensor on a GPU or a `stream`, it returns once the work is on the stream. That is by
        default PyTorch's current one for its tensors, and else CUDA's legacy default stream.
        """
        if isinstance(inputs, Mapping):
            inputs = self._in_order((), inputs)
        else:
            inputs = self._in_order(inputs, {})
        dense = [
            None if each is None and info.optional else _dense(each, info.name)
            for each, info in zip(inputs, self.inputs, strict=True)
        ]
        if stream is not None or any(map(is_on_gpu, [*dense, *(() if out is None else out)])):
            return self._run_on_stream(dense, out, stream)
        if getattr(self._per_thread, "process", None) != os.getpid():  # Workers are not forked.
            self._per_thread.process = os.getpid()
            self._per_thread.executor = self._new_executor()
        executor: _core.Executor = self._per_thread.executor
        if out is not None:
            executor.run_into(self._loaded, "main", dense, out)
            return list(out)
        as_torch = any(map(is_torch, inputs))
        arrays = executor.run(self._loaded, "main", dense)
        return [_result(*each, as_torch) for each in zip(arrays, self.outputs, strict=True)]

    def wait(self) -> None:
        """Waits for this thread's calls on streams, and raises if an index was out of range."""
        if executor := self._on_streams.get(threading.get_ident()):
            executor.wait()

    def _new_executor(self) -> _core.Executor:
        return _core.Executor(self._threads or self._loaded.threads)

    def _run_on_stream(
        self, inputs: list[Any], out: Sequence[Any] | None, stream: object
    ) -> list[Any]:
        tensors = [*inputs, *(() if out is None else out)]
        on_gpu = {i: tensor for i, tensor in enumerate(tensors) if is_on_gpu(tensor)}
        handle = choose_stream(stream, list(on_gpu.values()))
        held = []
        for i, tensor in on_gpu.items():
            tensors[i], must_hold = lend(tensor, handle)
            if must_hold:
                held.append(i)
        thread = threading.get_ident()
        if thread not in self._on_streams:
            self._on_streams[thread] = self._new_executor()
        places = None if out is None else tensors[len(inputs) :]
        made = self._on_streams[thread].run_on_stream(
            self._loaded, "main", tensors[: len(inputs)], places, handle, held
        )
        if out is not None:
            return list(out)
        outputs = [
            GpuTensor(each, info.dtype) for each, info in zip(made, self.outputs, strict=True)
        ]
        if any(map(is_torch, inputs)):
            return [sys.modules["torch"].from_dlpack(each) for each in outputs]
        return outputs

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
