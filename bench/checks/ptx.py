"""Assembles the PTX of models' default schedules with NVIDIA's ptxas, which needs no GPU.

Exits with 1 if any kernel fails to assemble or spills registers, or if ptxas serialises its wgmma
instructions or adds waits between them.
"""

import argparse
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.harness.command import hone
from bench.harness.ptxas import complaints, run_ptxas
from bench.workloads.forms import FORMS, write_form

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
        passed = [report(f"{title} {each:6}", kernels[each]) for each in architectures]
        return all(passed)

    def start(self, ptx: str, architecture: str) -> Future[Assembled]:
        key = without_names(ptx), architecture
        if key not in self.assembled:
            self.assembled[key] = self.pool.submit(assemble, ptx, architecture)
        return self.assembled[key]


def report(title: str, kernels: list[tuple[str, Future[Assembled]]]) -> bool:
    registers = [count for _, job in kernels for count in job.result().registers]
    problems = [f"  {name}: {line}" for name, job in kernels for line in job.result().problems]
    summary = f"{len(registers)} launches, with up to {max(registers, default=0)} registers"
    print(f"{title}  {summary}", *problems, sep="\n", flush=True)
    return bool(registers) and not problems


def some_of(choices: list[str] | None) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        words = text.split(",")
        if choices and not set(words) <= set(choices):
            raise argparse.ArgumentTypeError(f"it takes some of {','.join(choices)}")
        return words

    return parse


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check_ptx.py", description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="ONNX or .hone files")
    everywhere = ",".join(ARCHITECTURES)
    add("--architectures", type=some_of(None), default=everywhere, help=f"({everywhere})")
    meaning = (
        f"the types to convert f32 ONNX files to, among {','.join(FORMS)}; f32 changes nothing"
    )
    add("--forms", type=some_of(FORMS), default="f32", help=f"{meaning} (f32)")
    options = parser.parse_args()
    if not shutil.which("ptxas"):
        parser.error("ptxas is not on PATH")
    if options.forms != ["f32"] and any(model.suffix != ".onnx" for model in options.models):
        parser.error("--forms converts only ONNX files")
    logging.disable(logging.WARNING)  # ONNX Runtime's quantiser gives advice on every model.
    results = []
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        checker = Checker(pool)
        for model in options.models:
            for form in options.forms:
                file = model if form == "f32" else Path(folder, model.name)
                title = f"{model.stem:20} {form:4}"
                try:
                    if file != model:
                        write_form(model, form, file)
                    results.append(checker.check(title, file, options.architectures))
                except RuntimeError as error:
                    print(f"{title} FAILED: {error}", flush=True)
                    results.append(False)
    return 0 if all(results) else 1
