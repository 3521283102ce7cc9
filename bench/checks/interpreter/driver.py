"""The fake CUDA driver, through ctypes, with its sm_90 GPU."""

import ctypes as c
import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.harness.command import BUILD


class DriverError(Exception):
    """A call failed. For a launch, this is the interpreter's report."""


@dataclass(frozen=True)
class Boxes:
    """Stands for a tensor map of an f16 matrix, with swizzled boxes of `rows` by 64."""

    matrix: np.ndarray
    rows: int


@dataclass(frozen=True)
class Launch:
    entry: str
    blocks: tuple[int, int]
    threads: int
    shared_bytes: int
    arguments: list[np.ndarray | Boxes | int | None]  # An int has 32 bits, and None is null.


class Driver:
    def __init__(self) -> None:
        # Other compilers write the newest PTX that they know.
        os.environ.update(FAKE_CUDA_GPUS="sm_90", FAKE_CUDA_VERSION="13090")
        self.library = c.CDLL(str(BUILD / "tests/fake_cuda/libcuda.so.1"))
        context = c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, name)(*arguments):
            text = c.c_char_p()
            self.library.cuGetErrorString(status, c.byref(text))
            raise DriverError((text.value or b"").decode())

    def run(self, ptx: str, launch: Launch, result: np.ndarray) -> np.ndarray:
        """Returns what the launch leaves in `result`, which is one of its arrays."""
        with ExitStack() as cleanup:
            function = self.load(ptx, launch.entry, cleanup)
            pointers: dict[int, c.c_void_p] = {}
            values: list[Any] = []
            for argument in launch.arguments:
                if argument is None or isinstance(argument, int):
                    values.append(c.c_void_p() if argument is None else c.c_int(argument))
                    continue
                array = argument.matrix if isinstance(argument, Boxes) else argument
                pointer = pointers[id(array)] = self.upload(array, cleanup)
                values.append(
                    self.encode(argument, pointer) if isinstance(argument, Boxes) else pointer
                )
            addresses = (c.c_void_p * len(values))(*map(c.addressof, values))
            shape = (*launch.blocks, 1, launch.threads, 1, 1, launch.shared_bytes)
            most_dynamic_bytes = 8
            self.call("cuFuncSetAttribute", function, most_dynamic_bytes, launch.shared_bytes)
            self.call("cuLaunchKernel", function, *shape, None, addresses, None)
            got = np.empty_like(result)
            size = c.c_size_t(got.nbytes)
            self.call("cuMemcpyDtoHAsync_v2", got.ctypes, pointers[id(result)], size, None)
            return got

    def load(self, ptx: str, entry: str, cleanup: ExitStack) -> c.c_void_p:
        """Raises `ValueError` for PTX that the interpreter cannot read."""
        module, function, log = c.c_void_p(), c.c_void_p(), c.create_string_buffer(1024)
        error_log_and_size = (c.c_int * 2)(5, 6)
        values = (c.c_void_p * 2)(c.addressof(log), len(log))
        try:
            self.call(
                "cuModuleLoadDataEx", c.byref(module), ptx.encode(), 2, error_log_and_size, values
            )
        except DriverError:
            raise ValueError(log.value.decode()) from None
        cleanup.callback(self.call, "cuModuleUnload", module)
        self.call("cuModuleGetFunction", c.byref(function), module, entry.encode())
        return function

    def upload(self, array: np.ndarray, cleanup: ExitStack) -> c.c_void_p:
        pointer, size = c.c_void_p(), c.c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", c.byref(pointer), size)
        cleanup.callback(self.call, "cuMemFree_v2", pointer)
        self.call("cuMemcpyHtoDAsync_v2", pointer, array.ctypes, size, None)
        return pointer

    def encode(self, boxes: Boxes, pointer: c.c_void_p) -> Any:
        room = (c.c_char * (128 + 64))()
        encoded = (c.c_char * 128).from_buffer(room, -c.addressof(room) % 64)
        extents = (c.c_uint64 * 2)(*reversed(boxes.matrix.shape))
        strides = (c.c_uint64 * 1)(boxes.matrix.strides[0])
        box, steps = (c.c_uint32 * 2)(64, boxes.rows), (c.c_uint32 * 2)(1, 1)
        f16, swizzle_128 = 6, 3
        layout = (extents, strides, box, steps, 0, swizzle_128, 0, 0)
        self.call("cuTensorMapEncodeTiled", encoded, f16, 2, pointer, *layout)
        return encoded
