"""Times engines in turns, so that a machine that changes speed treats them alike."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from bench.harness.command import hone

Key = TypeVar("Key")
Time = TypeVar("Time")
Timer = Callable[[], float]  # Takes one turn, and gives the milliseconds of a call.


def bench_module(
    module: Path, saved: Sequence[str], *flags: object, timeout: float | None = None
) -> Any:
    """What `hone bench` says of one module, on inputs from `save_inputs`, or else random ones."""
    given = (f"--input={each}" for each in saved)
    return hone("bench", module, *given, *flags, timeout=timeout)["results"][0]


def module_timer(module: Path, saved: Sequence[str], seconds: float, *flags: object) -> Timer:
    return lambda: float(bench_module(module, saved, "--time", seconds, *flags)["median_ms"])


def take_turns(timers: Mapping[Key, Callable[[], Time]], rounds: int) -> dict[Key, list[Time]]:
    times: dict[Key, list[Time]] = {key: [] for key in timers}
    for _ in range(rounds):
        for key, timer in timers.items():
            times[key].append(timer())
    return times


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The median over the rounds of their time divided by ours."""
    return statistics.median(their / our for our, their in zip(ours, theirs, strict=True))


def time_ratios(modules: list[Path], seconds_each: float) -> list[float]:
    """Each module's time over the first's, in alternation."""
    results = hone("bench", *modules, "--time", f"{seconds_each}s")["results"]
    return [1.0] + [result["ratio"]["median"] for result in results[1:]]
