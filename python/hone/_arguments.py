"""Between what users pass to a call, and what the runtime takes and gives."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hone._gpu import is_on_gpu, is_torch
from hone.errors import InputError
from hone.results import TensorInfo


def dense(tensor: Any, name: str) -> Any:
    """The tensor itself if kernels can read it where it is, and otherwise a copy."""
    if is_torch(tensor):
        return tensor.detach().resolve_neg().contiguous()
    if is_on_gpu(tensor):
        return tensor
    array = np.asarray(tensor)
    if array.dtype.kind not in "biuf":
        raise InputError(f'the input "{name}" is not an array of numbers')
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def result(array: NDArray[Any], info: TensorInfo, as_torch: bool) -> Any:
    if as_torch:
        torch = sys.modules["torch"]
        if info.dtype == "bf16":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)
    return (array.astype(np.uint32) << 16).view(np.float32) if info.dtype == "bf16" else array


def in_order(
    infos: Sequence[TensorInfo], inputs: Sequence[Any], named: Mapping[str, Any]
) -> list[Any]:
    """Those with no name fill the inputs that none names. One that is left out is None."""
    names = [info.name for info in infos]
    if unknown := named.keys() - names:
        raise InputError(f'there is no input "{min(unknown)}"; the model takes {names}')
    needed = sum(not info.optional and info.name not in named for info in infos)
    if not needed <= len(inputs) <= len(names) - len(named):
        count = len(inputs) + len(named)
        raise InputError(f"{count} inputs are given, but the model takes {names}")
    unnamed = iter(inputs)
    return [named[name] if name in named else next(unnamed, None) for name in names]


def dense_inputs(
    infos: Sequence[TensorInfo], inputs: Sequence[Any] | Mapping[str, Any]
) -> list[Any]:
    if isinstance(inputs, Mapping):
        inputs = in_order(infos, (), inputs)
    return [
        None if each is None and info.optional else dense(each, info.name)
        for each, info in zip(in_order(infos, inputs, {}), infos, strict=True)
    ]
