"""Turns Python's arguments into what the library takes, and calls it so that Ctrl-C stops it."""

import itertools
import logging
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hone import _core
from hone.errors import InputError

T = TypeVar("T")
File = str | os.PathLike[str]
Sample = Mapping[str, File | ArrayLike]
Time = float | str | timedelta


class Options(TypedDict, total=False):
    """The command line's shared flags. One that is left out, or None, takes its default."""

    db: File | None
    target: File | None
    threads: int | None
    dims: Mapping[str, int | Iterable[int]] | Sequence[Mapping[str, int]] | None
    winograd: bool
    precision: str | None
    max_error: float | None
    untuned: bool
    tracker: str | None
    key: str | None
    token_file: File | None


def call(options: Options, work: Callable[[_core.Request], T]) -> T:
    """Does the work on another thread, since only Python code in this one can see Ctrl-C."""
    request = _core.Request()
    request.on_warning = logging.getLogger("hone").warning
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None and name != "dims":
            setattr(request, name, os.fspath(value) if isinstance(value, os.PathLike) else value)
    dims = options.get("dims") or {}
    if isinstance(dims, Mapping):
        request.dims = {
            name: list(map(operator.index, sizes if isinstance(sizes, Iterable) else [sizes]))
            for name, sizes in dims.items()
        }
    else:
        request.linked_dims = [
            {name: operator.index(size) for name, size in linked.items()} for linked in dims
        ]
    with ThreadPoolExecutor(1, "hone") as pool:
        try:
            future = pool.submit(work, request)
            while not future.done():  # A signal that lands on another thread ends no wait here.
                wait([future], timeout=0.1)
            return future.result()
        finally:
            request.stop()


def seconds_of(time: Time) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if not isinstance(time, str):
        return time
    units = {"ms": 1e-3, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
    parts = re.fullmatch(r"(\d*\.?\d+)([a-z]*)", time)
    if not parts or parts[2] not in units:
        raise InputError(f"{time} is not a time such as 500ms, 90s, 5m or 2h")
    return float(parts[1]) * units[parts[2]]


@contextmanager
def as_files(samples: Sample | Sequence[Sample]) -> Iterator[list[dict[str, Path]]]:
    with TemporaryDirectory(prefix="hone-") as folder:
        paths = (Path(folder, f"{number}.npy") for number in itertools.count())

        def file_of(array: File | ArrayLike) -> Path:
            if isinstance(array, str | os.PathLike):
                return Path(array)
            path = next(paths)
            np.save(path, array)
            return path

        yield [
            {name: file_of(array) for name, array in sample.items()}
            for sample in ([samples] if isinstance(samples, Mapping) else samples)
        ]
