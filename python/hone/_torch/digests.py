"""Tells whether a weight has changed, mostly without reading it.

PyTorch's count of versions misses writes through `.data`, and those of fused optimisers. But any
access that may write takes the mark of copy-on-write off a storage. So a hash of the elements holds
for as long as that mark does.
"""

import contextlib
import weakref
from pathlib import Path
from typing import Any

import torch

from hone import _core

# For each marked storage, the digests of its parts by their offsets and lengths.
_known: weakref.WeakKeyDictionary[Any, dict[tuple[int, int], int]] = weakref.WeakKeyDictionary()


def span_of(tensor: Any) -> tuple[int, int]:
    """The offset and length of the bytes from its first element to its last."""
    if tensor.is_contiguous():
        return tensor.storage_offset() * tensor.itemsize, tensor.nbytes
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.storage_offset() * tensor.itemsize, (last + 1) * tensor.itemsize


def is_in_private_file(address: int) -> bool:
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions, _, _, inode, *_ = line.split()
        start, end = (int(each, 16) for each in span.split("-"))
        if start <= address < end:
            return permissions.endswith("p") and inode != "0"
    return False


def leave_mapped_file(tensor: Any) -> None:
    """Loaders map their files, and such memory takes no mark. A copy serves as well, if nothing
    else sees the memory."""
    storage = tensor.untyped_storage()
    is_alone = torch._C._storage_Use_Count(storage._cdata) == 2  # The tensor, and `storage`.
    if not storage.resizable() and is_alone and is_in_private_file(tensor.data_ptr()):
        tensor.data = tensor.detach().clone()


def digest_of(tensor: Any) -> int:
    if tensor.untyped_storage() not in _known:
        leave_mapped_file(tensor)
    storage, span = tensor.untyped_storage(), span_of(tensor)
    if storage not in _known or not torch._C._is_cow_tensor(tensor):
        _known[storage] = {}
    digests = _known[storage]
    if span not in digests:
        digests[span] = _core.hash_memory(tensor.data_ptr(), span[1])
        # Memory that NumPy shares is not resizable, and memory that PyTorch does not own refuses
        # the mark. The clone dies at once, so a later write copies nothing.
        if storage.resizable():
            with contextlib.suppress(RuntimeError):
                torch._lazy_clone(tensor.detach())
    return digests[span]
