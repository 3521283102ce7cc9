"""Times schedules of many small kernels, for the prior, the replay and the analytic model's tests.

Record on a quiet machine, into tests/replay/searched/CORE.json.gz, or with --random into
tests/replay/random/CORE.json.gz. If that file exists, only the schedules that it lacks are timed.
"""

import argparse
import gzip
import json
import random
import subprocess
from pathlib import Path
from typing import Any

from bench.harness.command import REPLAY, hone
from bench.workloads.small_kernels import KINDS


def task(kind: str, number: int) -> dict[str, Any]:
    """Of every four of a kind, one has its weights in memory and one runs on two threads."""
    name = f"{kind}_{number}"
    kernel = KINDS[kind](random.Random(name))
    is_cold = number % 4 == 1 and "const w" in kernel
    return {
        "name": name,
        "kind": kind,
        "kernel": kernel,
        "threads": 2 if number % 4 == 2 else 1,
        "conditions": "cold_constants" if is_cold else "",
        "ratios": {},
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.record_timings", description=__doc__)
    add = parser.add_argument
    add("file", type=Path)
    add("kinds", nargs="*", help=f"of {', '.join(KINDS)} (all)")
    add("--shapes", type=int, default=4, help="of each kind (4)")
    add("--random", action="store_true", help="draw the schedules, in place of searching")
    add("--target", default="cpu", help="for a new file; this machine must be able to run it")
    options = parser.parse_intermixed_args()
    if unknown := set(options.kinds) - KINDS.keys():
        parser.error(f"unknown kinds: {', '.join(sorted(unknown))}")
    if options.file.exists():
        recording = json.loads(gzip.decompress(options.file.read_bytes()))
    else:
        recording = {"target": hone("target", "--target", options.target), "tasks": []}
    wanted = [task(kind, n) for kind in options.kinds or KINDS for n in range(options.shapes)]
    known = {each["name"] for each in recording["tasks"]}
    recording["tasks"] += [each for each in wanted if each["name"] not in known]
    options.file.write_bytes(gzip.compress(json.dumps(recording).encode()))
    verb = "random" if options.random else "search"
    subprocess.run([REPLAY, verb, options.file, *(each["name"] for each in wanted)], check=True)


if __name__ == "__main__":
    main()
