import os
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hone import _core
from hone._arguments import dense_inputs, in_order, result
from hone._gpu import GpuTensor, choose_stream, is_on_gpu, is_torch, lend
from hone._session import Session
from hone.results import Kernel, TensorInfo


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
        outputs = self.run(in_order(self.inputs, inputs, named))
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
        dense = dense_inputs(self.inputs, inputs)
        if stream is not None or any(map(is_on_gpu, [*dense, *(() if out is None else out)])):
            return self._run_on_stream(dense, out, stream)
        executor = self._executor()
        if out is not None:
            executor.run_into(self._loaded, "main", dense, out)
            return list(out)
        as_torch = any(map(is_torch, dense))
        arrays = executor.run(self._loaded, "main", dense)
        return [result(*each, as_torch) for each in zip(arrays, self.outputs, strict=True)]

    def wait(self) -> None:
        """Waits for this thread's calls on streams, and raises if an index was out of range."""
        if executor := self._on_streams.get(threading.get_ident()):
            executor.wait()

    def session(
        self, capacity: int = 2048, state: Mapping[str, str | None] | None = None
    ) -> Session:
        """Carries state from call to call, up to a length of `capacity`.

        `state` maps each such input to the output that is its next value, or to None if it keeps
        the value that it is set to. By default `past_key_values.X` goes with `present.X`.
        """
        pairs = [(name, output or "") for name, output in (state or {}).items()]
        return Session(_core.Session(self._loaded, capacity, pairs), self.inputs, self._executor)

    def _executor(self) -> _core.Executor:
        if getattr(self._per_thread, "process", None) != os.getpid():  # Workers are not forked.
            self._per_thread.process = os.getpid()
            self._per_thread.executor = self._new_executor()
        executor: _core.Executor = self._per_thread.executor
        return executor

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
