"""Assembles the PTX of models' default schedules with NVIDIA's ptxas, which needs no GPU.

Exits with 1 if any kernel fails to assemble or spills registers, or if ptxas serialises its wgmma
instructions or adds waits between them.
"""

import argparse
import os
import re
import shutil
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.checks.models import check_each, parse_options, report
from bench.harness.command import hone
from bench.harness.ptxas import complaints, run_ptxas

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_120"]


@dataclass(frozen=True)
class Assembled:
    registers: list[int]  # Of each launch.
    problems: list[str]


def assemble(ptx: str, architecture: str) -> Assembled:
    try:
        with tempfile.TemporaryDirectory() as folder:
            log = run_ptxas(ptx, architecture, Path(folder))
    except RuntimeError as error:
        return Assembled([], [str(error)])
    return Assembled(list(map(int, re.findall(r"Used (\d+) registers", log))), complaints(log))


def without_names(ptx: str) -> str:
    """Kernels of different models may differ only in what they are called."""
    names = sorted(re.findall(r"\.entry (\w+)", ptx), key=len, reverse=True)
    return re.sub("|".join(names), lambda name: f"entry{names.index(name[0])}", ptx)


class Checker:
    """Compiles and assembles on all cores, and assembles equal PTX only once."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self.pool = pool
        self.assembled: dict[tuple[str, str], Future[Assembled]] = {}

    def check(self, title: str, model: Path, architectures: list[str]) -> bool:
        show = ["show", model, "--stage", "asm", "--untuned", "--target"]
        shown = {
            each: self.pool.submit(hone, *show, f"x86_64-linux-gnu:{each}")
            for each in architectures
        }
        kernels = {
            each: [
                (part["kernel"], self.start(part["text"], each)) for part in job.result()["parts"]
            ]
            for each, job in shown.items()
        }
        passed = [summarise(f"{title} {each:6}", kernels[each]) for each in architectures]
        return all(passed)

    def start(self, ptx: str, architecture: str) -> Future[Assembled]:
        key = without_names(ptx), architecture
        if key not in self.assembled:
            self.assembled[key] = self.pool.submit(assemble, ptx, architecture)
        return self.assembled[key]


def summarise(title: str, kernels: list[tuple[str, Future[Assembled]]]) -> bool:
    registers = [count for _, job in kernels for count in job.result().registers]
    problems = [f"{name}: {line}" for name, job in kernels for line in job.result().problems]
    return report(title, registers, problems)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check_ptx.py", description=__doc__)
    options = parse_options(parser, ARCHITECTURES)
    if not shutil.which("ptxas"):
        parser.error("ptxas is not on PATH")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return check_each(options, Checker(pool).check)
