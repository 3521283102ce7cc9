"""A problem that is described in Python, and given to the library as a problem file."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hone._request import File
from hone.errors import InputError


@dataclass(frozen=True)
class Output:
    """An argument that the function writes. `like` gives its type: an array, or "f32[n, 3]"."""

    like: ArrayLike | str
    expected: ArrayLike | None = None


@dataclass(frozen=True)
class InOut:
    """An argument that the function changes. It is `start` again in each call."""

    start: ArrayLike | str
    expected: ArrayLike | None = None


@dataclass(frozen=True)
class Problem:
    """A function in C, C++, OpenCL C or CUDA, with parameters to tune.

    The fields are the keys of a problem file. `source` is a file, or with `code` only a name for
    that text. `arguments` are in the function's order. Each is an array, a NumPy scalar, an
    `Output`, an `InOut`, or a type such as "f32[n]" for random elements or "i32" for a size.
    """

    source: File
    function: str
    arguments: Mapping[str, Any]
    parameters: Mapping[str, Iterable[Any]] = field(default_factory=dict)
    _: KW_ONLY
    code: str | None = None
    constraints: Sequence[str] = ()
    grid: Sequence[int | str] | None = None
    block: Sequence[int | str] | None = None
    shared_bytes: int | str | None = None
    flags: Sequence[str] = ()
    compiler: File | Mapping[str, str] | None = None
    reference: str | Mapping[str, Any] | None = None
    tolerance: float | None = None
    operations: int | str | None = None
    timeout: float | None = None


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        entries = (
            f"{_toml(key)} = {_toml(each)}" for key, each in value.items() if each is not None
        )
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value.item() if isinstance(value, np.generic) else value, ensure_ascii=False)


def _type_of(name: str, array: Any) -> str:
    if array.dtype.kind not in "biuf":
        raise InputError(f"the argument {name} holds {array.dtype}, which Hone lacks")
    return "bool" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.dtype.itemsize}"


def _argument(name: str, given: Any, stem: Path) -> dict[str, Any]:
    def saved(array: ArrayLike, suffix: str) -> Path:
        np.save(stem.with_suffix(suffix), array)
        return stem.with_suffix(suffix)

    if isinstance(given, np.generic):
        return {"name": name, "type": _type_of(name, given), "value": given}
    if isinstance(given, int | float):
        raise InputError(f"give the argument {name} a type, as np.int32({given}) does")
    entry: dict[str, Any] = {"name": name}
    if isinstance(given, Output | InOut):
        entry["role"] = "output" if isinstance(given, Output) else "inout"
        entry["expected"] = None if given.expected is None else saved(given.expected, ".out.npy")
        given = given.like if isinstance(given, Output) else given.start
    if isinstance(given, str):
        return {**entry, "type": given}
    array = np.asarray(given)
    if entry.get("role") != "output":
        entry["file"] = saved(array, ".npy")
    return {**entry, "type": f"{_type_of(name, array)}{list(array.shape)}"}


def write_problem(problem: Problem, folder: Path) -> Path:
    """Relative paths start at the current folder, as all of Python's do."""
    source = Path(problem.source).absolute()
    if problem.code is not None:
        source = folder / source.name
        source.write_text(problem.code, encoding="utf-8")
    reference = problem.reference
    if isinstance(reference, Mapping) and "source" in reference:
        reference = {**reference, "source": Path(reference["source"]).absolute()}
    launch = {"grid": problem.grid, "block": problem.block, "shared_bytes": problem.shared_bytes}
    keys = {
        "folder": Path.cwd(),
        "source": source,
        "function": problem.function,
        "arguments": [
            _argument(name, given, folder / str(number))
            for number, (name, given) in enumerate(problem.arguments.items())
        ],
        "launch": launch if problem.grid or problem.block else None,
        "reference": reference,
    }
    for name in (
        "parameters",
        "constraints",
        "flags",
        "compiler",
        "tolerance",
        "operations",
        "timeout",
    ):
        keys[name] = getattr(problem, name)
    path = folder / f"{source.stem}.toml"
    lines = (f"{key} = {_toml(value)}\n" for key, value in keys.items() if value is not None)
    path.write_text("".join(lines), encoding="utf-8")
    return path
