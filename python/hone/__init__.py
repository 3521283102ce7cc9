"""Tunes, compiles, runs and times models. Each function does what the `hone` command does.

A model is the path of an `.onnx` or `.hone` file, an `onnx.ModelProto`, an exported PyTorch
program, or a PyTorch module with its `example_inputs`. A `Problem`, or the path of a `.toml`
problem file, serves in its place.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hone import _core
from hone._gpu import GpuTensor
from hone._models import Model, as_file
from hone._module import Module
from hone._problem import InOut, Output, Problem
from hone._request import (
    File,
    Options,
    Sample,
    Time,
    as_files,
    call,
    seconds_of,
)
from hone._session import Session
from hone.errors import Error, InputError
from hone.results import Best, Kernel, Parameters, Task, TaskResult, TensorInfo, Timing, TuneResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

__version__ = _core.version
__all__ = [
    "Best",
    "Error",
    "GpuTensor",
    "InOut",
    "InputError",
    "Kernel",
    "Module",
    "Options",
    "Output",
    "Parameters",
    "Problem",
    "Session",
    "Task",
    "TaskResult",
    "TensorInfo",
    "Timing",
    "TuneResult",
    "bench",
    "best_parameters",
    "compile",
    "load",
    "load_plugin",
    "pull",
    "push",
    "report",
    "tasks",
    "tune",
]


def tune(
    model: Model,
    *,
    time: Time | None = None,
    trials: int | None = None,
    seed: int = 0,
    strategy: Literal["model", "analytic", "random"] = "model",
    retune: bool = False,
    on_progress: Callable[[TuneResult], object] | None = None,
    inputs: Sample | Sequence[Sample] | None = None,
    generate: tuple[int, int] | None = None,
    example_inputs: Sequence[Any] | None = None,
    **options: Unpack[Options],
) -> TuneResult:
    """Finds the fastest schedules for a model's kernels, and stores them in the database.

    It ends at `time` (seconds, or text such as "5m") or after `trials`; with neither, at 90 s.
    Ctrl-C keeps the finished work. `on_progress` is called from another thread. `inputs` is a
    sample, by name, for a model whose sizes depend on its data. With `max_error` it may be a list
    of samples. `generate` gives a decoder's sizes, as the tokens of a prompt and the new ones.
    """
    seconds = None if time is None else seconds_of(time)
    progress = on_progress or (lambda _: None)
    with as_file(model, example_inputs) as source, as_files(inputs or {}) as samples:
        options["dims"] = options.get("dims") or source.sizes
        return call(
            options,
            lambda request: request.tune(
                source.path, seconds, trials, seed, strategy, retune, progress, samples, generate
            ),
        )


def compile(
    model: Model,
    output: File | None = None,
    *,
    require_tuned: bool = False,
    example_inputs: Sequence[Any] | None = None,
    device: object = None,
    **options: Unpack[Options],
) -> Module:
    """Compiles a model with its best known schedules, into `output` or else a temporary file.

    With `require_tuned`, it writes nothing and raises `Error` if a kernel is not tuned. `device`
    is as for `load`.
    """
    with ExitStack() as temporary, as_file(model, example_inputs) as source:
        path = source.path
        if output is None:
            folder = tempfile.mkdtemp(prefix="hone-")
            temporary.callback(shutil.rmtree, folder, ignore_errors=True)
            output = Path(folder, path.stem + ".hmod")
        file = Path(output)
        kernels = call(options, lambda request: request.compile(path, file, require_tuned))
        module = Module(file, options.get("threads") or 0, kernels, device)
        weakref.finalize(module, temporary.pop_all().close)
    # Loading now holds on to this file. One for another machine is refused when it is called.
    with suppress(InputError):
        _ = module.inputs
    return module


def load(module: Model, *, device: object = None, **options: Unpack[Options]) -> Module:
    """Loads an `.hmod` file, or compiles a model on the spot.

    `device`, such as "cuda:1" or a `torch.device`, picks the GPU. The default is the first.
    """
    with as_file(module) as source:
        path = source.path
        if path.suffix.lower() in (".onnx", ".hone", ".toml"):
            loaded = compile(path, device=device, **options)
        else:
            if unused := sorted(name for name in options if name != "threads"):
                raise InputError(f"{path} is already compiled, so `{unused[0]}` has no effect")
            loaded = Module(path, options.get("threads") or 0, device=device)
    _ = loaded.inputs
    return loaded


def load_plugin(path: File) -> None:
    """Loads a plug-in for the whole process. Its name is then a `target`, and its modules run."""
    _core.load_plugin(os.fsencode(path))


def bench(
    *modules: Model,
    time: Time = 2,
    generate: tuple[int, int] | None = None,
    save: str = "",
    against: str = "",
    max_ratio: float | None = None,
    counters: bool = False,
    **options: Unpack[Options],
) -> list[Timing]:
    """Times modules or models in alternation, each for `time`, at each combination of `dims`.

    With `generate`, it times a decoder on a prompt of so many tokens, and so many new ones.
    `save` keeps the build under a label, and `against` times a kept one beside it.
    """
    with ExitStack() as files:
        paths = [files.enter_context(as_file(module)).path for module in modules]
        return call(
            options,
            lambda request: request.bench(
                paths, seconds_of(time), generate, save, against, max_ratio, counters
            ),
        )


def best_parameters(problem: Problem | File, **options: Unpack[Options]) -> Parameters:
    """Looks up a problem's best setting for the target, at one size of each of `dims`."""
    with as_file(problem) as source:
        return call(options, lambda request: request.best_parameters(source.path))


def tasks(**options: Unpack[Options]) -> list[Task]:
    """Lists the database's tasks, each with its best schedule."""
    return call(options, lambda request: request.tasks())


def push(**options: Unpack[Options]) -> int:
    """Sends the whole database to the tracker. Returns how many measurements were new to it."""
    return call(options, lambda request: request.push())


def pull(**options: Unpack[Options]) -> int:
    """Fetches the tracker's whole database. Returns how many measurements were new."""
    return call(options, lambda request: request.pull())


def report(output: File, *models: File, **options: Unpack[Options]) -> None:
    """Writes the database's results as one HTML page: for those model files, or else for all."""
    call(options, lambda request: request.report(Path(output), [Path(m).name for m in models]))
