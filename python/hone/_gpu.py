"""Tensors on a CUDA GPU, and their streams, by DLPack's protocol."""

import sys
from typing import Any

import numpy as np

from hone import _core
from hone.errors import InputError

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's types of device.
_NO_STREAM, _LEGACY_STREAM = -1, 1  # The protocol's numbers; it does not allow 0.


class GpuTensor:
    """An output on a GPU. Any library's `from_dlpack` takes it, and so does a module."""

    def __init__(self, output: _core.GpuOutput, dtype: str) -> None:
        self._output = output
        self.dtype = dtype
        self.shape = tuple(output.shape)

    def __repr__(self) -> str:
        return f"hone.GpuTensor({self.dtype}{list(self.shape)} on cuda:{self._output.gpu})"

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._output.gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Makes `stream` wait for the elements. The capsule is of DLPack's unversioned kind."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a GpuTensor is only shared; take it where it is, then copy it")
        if stream != _NO_STREAM:
            self._output.use_on(_LEGACY_STREAM if stream is None else _handle_of(stream))
        return self._output.capsule()


def is_torch(tensor: object) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


def is_on_gpu(tensor: Any) -> bool:
    if isinstance(tensor, np.ndarray):  # Even one that views managed memory.
        return False
    if is_torch(tensor):
        return bool(tensor.is_cuda)
    locate = getattr(tensor, "__dlpack_device__", None)
    return locate is not None and locate()[0] in (_CUDA, _CUDA_MANAGED)


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:  # PyTorch's name for it, then CuPy's.
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or not 0 <= handle < 2**64:
        raise InputError(f"{stream!r} is not a CUDA stream, or the handle of one")
    return handle or _LEGACY_STREAM


def _current_stream_of(tensor: Any) -> int:
    return _handle_of(sys.modules["torch"].cuda.current_stream(tensor.device))


def choose_stream(given: object, on_gpu: list[Any]) -> int:
    if given is not None:
        return _handle_of(given)
    return next((_current_stream_of(each) for each in on_gpu if is_torch(each)), _LEGACY_STREAM)


def lend(tensor: Any, stream: int) -> tuple[object, bool]:
    """A capsule that is ready on `stream`, and whether it must be held while work is in flight.

    It need not be if its owner frees it in that stream's order.
    """
    if is_torch(tensor):
        is_current = _current_stream_of(tensor) == stream
        with sys.modules["torch"].cuda.device(tensor.device):  # It exports from no other.
            return tensor.__dlpack__(stream=_NO_STREAM if is_current else stream), not is_current
    try:
        capsule = tensor.__dlpack__(stream=stream)
    except BufferError:  # Only the versioned kind can say that a tensor is read-only.
        capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
    return capsule, not isinstance(tensor, GpuTensor)
