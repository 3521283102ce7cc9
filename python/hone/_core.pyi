from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from hone.results import Kernel, Task, Timing, TuneResult

version: str

_Described = list[tuple[str, str, tuple[int | str | None, ...], bool]]

class Module:
    @staticmethod
    def load(path: Path, device: str, /) -> Module: ...
    @property
    def threads(self) -> int: ...
    def describe(self, function: str, /) -> tuple[_Described, _Described]: ...

class GpuOutput:
    @property
    def shape(self) -> list[int]: ...
    @property
    def gpu(self) -> int: ...
    def use_on(self, stream: int, /) -> None: ...
    def capsule(self) -> object: ...

class Executor:
    def __init__(self, threads: int, /) -> None: ...
    def run(
        self, module: Module, function: str, inputs: Sequence[Any], /
    ) -> list[NDArray[Any]]: ...
    def run_into(
        self, module: Module, function: str, inputs: Sequence[Any], outputs: Sequence[Any], /
    ) -> None: ...
    def run_on_stream(
        self,
        module: Module,
        function: str,
        inputs: Sequence[Any],
        outputs: Sequence[Any] | None,
        stream: int,
        held: Sequence[int],
        /,
    ) -> list[GpuOutput]: ...
    def wait(self) -> None: ...

class Request:
    def stop(self) -> None: ...
    def tune(
        self,
        model: Path,
        seconds: float | None,
        trials: int | None,
        seed: int,
        strategy: str,
        retune: bool,
        on_progress: Callable[[TuneResult], object],
        inputs: dict[str, Path],
    ) -> TuneResult: ...
    def compile(self, model: Path, file: Path, require_tuned: bool, /) -> list[Kernel]: ...
    def bench(self, modules: Sequence[Path], seconds: float, /) -> list[Timing]: ...
    def tasks(self) -> list[Task]: ...
    def push(self) -> int: ...
    def pull(self) -> int: ...
    def report(self, page: Path, models: list[str], /) -> None: ...
    dims: dict[str, list[int]]
    linked_dims: list[dict[str, int]]
    on_warning: Callable[[str], object]
