"""The waits, fences and barriers that a kernel is right without, each with the reason."""

import re
from collections.abc import Container
from dataclasses import dataclass

from bench.checks.interpreter.mutants import Mutant


@dataclass(frozen=True)
class Redundancy:
    cases: str  # A regular expression.
    instruction: str
    places: Container[int]  # As in `Mutant.places`.
    reason: str
    change: str | None = None  # By default, any.


REDUNDANCIES = [
    Redundancy(
        "Triton sm_(80|90_.?[bf])",
        "cp.async.commit_group",
        [0],
        "the first tiles of A and B become one group, and are awaited together anyway",
    ),
    Redundancy(
        "Triton sm_80",
        "cp.async.wait_group",
        [1],
        "the loop starts by repeating the wait that came before it, with no copy between",
    ),
    Redundancy(
        "Triton sm_80_(fp|i8)",
        "bar.sync",
        [1],
        "the loop starts by repeating the barrier that came before it, with only reads between",
    ),
    Redundancy(
        "Triton sm_80", "cp.async.wait_group", [2, 3], "Triton writes this wait twice in a row"
    ),
    Redundancy(
        "Triton sm_80_(fp|i8)",
        "cp.async.wait_group",
        [-1],
        "the last group fills a buffer of B, which lies past what the epilogue reuses",
        "weakened",
    ),
    Redundancy(
        "Triton sm_90_i8",
        "bar.sync",
        [0, 2],
        "with one of the two left, the loop still has a barrier on each side of its wgmma",
    ),
    Redundancy(
        "nvcc product_(mma|3xtf32|wgmma)",
        "cp.async.wait_group",
        [-1],
        "it drains copies past the last step, which nothing reads or overwrites",
    ),
    Redundancy(
        "nvcc product_tma",
        "wgmma.fence",
        range(1, 8),
        "since the first fence, only wgmma of one shape has touched the sums",
    ),
]


def reason_to_survive(case: str, mutant: Mutant) -> str | None:
    for known in REDUNDANCIES:
        if (
            re.match(known.cases, case)
            and known.instruction == mutant.instruction
            and any(place in known.places for place in mutant.places)
            and known.change in (None, mutant.change)
        ):
            return known.reason
    return None
