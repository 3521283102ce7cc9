"""What Hone's functions return. Later releases may add fields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class TaskResult:
    """The times are None for a task that was not reached, or that has a problem."""

    name: str
    trials: int
    calls: float
    default_ms: float | None
    best_ms: float | None
    problem: str


@dataclass(frozen=True)
class TuneResult:
    seconds: float
    trials: int
    failed: dict[str, int]
    tasks: list[TaskResult]
    error: float | None = None  # With `max_error`, that of the chosen mix.


@dataclass(frozen=True)
class Kernel:
    """Where a kernel's schedule came from, and why if it is not tuned."""

    name: str
    schedule: Literal["tuned", "default"]
    reason: str


@dataclass(frozen=True)
class Timing:
    """`low_ms` and `high_ms` are the 95% interval of the median."""

    module: Path
    dims: dict[str, int]
    threads: int
    median_ms: float
    min_ms: float
    low_ms: float
    high_ms: float
    runs: int
    prompt_tokens_per_second: float | None = None
    new_tokens_per_second: float | None = None


@dataclass(frozen=True)
class Best:
    """A task's fastest confirmed schedule. `ratio` is its time over the default's."""

    record: str
    schedule: str
    ms: float
    ratio: float


@dataclass(frozen=True)
class Task:
    """A kernel with its sizes on a target, which is given as JSON."""

    id: str
    name: str
    kernel: str
    sizes: dict[str, int]
    target: str
    records: int
    best: Best | None


@dataclass(frozen=True)
class TensorInfo:
    """An extent is a number, the name of a symbolic dimension, or None if it is computed."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]
    optional: bool = field(default=False, repr=False)
    """An input that has a default in the model, so that a call may leave it out."""
