"""Counts how often `hone bench --against` flags a planted slowdown, and an unchanged build, beside
a process that takes a core on and off."""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from bench.harness.command import HONE, hone
from bench.harness.markdown import table

CODE = """void work(float* y, const float* x) {
  for (int i = 0; i < 2048; ++i) y[i] = x[i];
  for (int turn = 0; turn < TURNS; ++turn) {
    for (int i = 0; i < 2048; ++i) y[i] = 0.5f * y[i] + x[i];
    __asm__ volatile("" ::: "memory");
  }
}"""
PROBLEM = """source = "work.c"
function = "work"
arguments = [
  {{ name = "y", type = "f32[2048]", role = "output" }}, {{ name = "x", type = "f32[2048]" }}]
parameters = {{ TURNS = [{}] }}
"""


def come_and_go() -> None:
    """Busy and idle in turn, each for 5 ms to a second."""
    draw = random.Random(0)
    while True:
        end = time.monotonic() + 0.005 * 200 ** draw.random()
        while time.monotonic() < end:
            pass
        time.sleep(0.005 * 200 ** draw.random())


def build(turns: int, folder: Path) -> Path:
    (folder / "work.c").write_text(CODE)
    (folder / "work.toml").write_text(PROBLEM.format(turns))
    module = folder / f"{turns}.hmod"
    hone("compile", folder / "work.toml", "--untuned", "--threads", 1, "-o", module)
    return module


def is_flagged(module: Path, flags: list[str]) -> bool:
    command = [str(HONE), "bench", str(module), "--against", "kept", "--json", *flags]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return bool(result["results"][1]["ratio"]["regression"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.regressions", description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=100)
    add("--time", default="500ms", help="for each build in a run (500ms)")
    add("--call-ms", type=float, default=0.5, help="about how long a call takes (0.5)")
    add("--same-core", action="store_true", help="give both processes one core")
    options = parser.parse_args()
    if options.same_core:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = ["--time", options.time, "--db", str(folder / "kept.db")]
        probe = hone("bench", build(10_000, folder), *flags)["results"][0]["median_ms"]
        hundredth = max(round(100 * options.call_ms / probe), 1)
        same, slower = (build(percent * hundredth, folder) for percent in (100, 103))
        hone("bench", same, "--save", "kept", *flags)
        neighbour = multiprocessing.Process(target=come_and_go, daemon=True)
        neighbour.start()
        runs = [[is_flagged(each, flags) for each in (slower, same)] for _ in range(options.runs)]
        neighbour.terminate()
    counts = [sum(column) for column in zip(*runs, strict=True)]
    print(table(["runs", "3% slower, flagged", "unchanged, flagged"], [[options.runs, *counts]]))


if __name__ == "__main__":
    main()
