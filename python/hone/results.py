"""What Hone's functions return. Later releases may add fields."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Value = int | float | str


def _values_of(spelled: dict[str, str]) -> dict[str, Value]:
    """A parameter's value that is spelled as a number becomes one."""
    values: dict[str, Value] = dict(spelled)
    for name, text in spelled.items():
        with suppress(ValueError):
            if type(number := json.loads(text)) in (int, float):
                values[name] = number
    return values


@dataclass(frozen=True)
class TaskResult:
    """The times are None for a task that was not reached, or that has a problem."""

    name: str
    trials: int
    calls: float
    default_ms: float | None
    best_ms: float | None
    problem: str
    parameters: dict[str, Value] = field(default_factory=dict)  # A problem's best.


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
    p90_ms: float = 0
    p99_ms: float = 0
    max_ms: float = 0
    counters: dict[str, float] = field(default_factory=dict)
    key: str = ""
    label: str = ""  # If it is a kept build. The next timing is today's.
    ratio: float | None = None  # Its time over the kept build's, or else the first module's.
    is_regression: bool = False


@dataclass(frozen=True)
class Parameters:
    """A problem's setting. If it is not tuned, `ms` is None and these are the first values."""

    values: dict[str, Value]
    ms: float | None
    reason: str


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
