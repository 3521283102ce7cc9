#!/usr/bin/env python3
"""Fails if 200,000 unrelated records slow a tracker, or their import starves a tuner."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from database_load import lines
from hone_command import HONE, ROOT, hone
from loopback_tracker import Tracker, tracker

MODEL = ROOT / "examples/edges.hone"


def first_bench(lab: Tracker, database: Path) -> float:
    flags = ["--tracker", lab.address, "--token-file", lab.folder / "token", "--db", database]
    start = time.perf_counter()
    hone("bench", MODEL, "--time", "10ms", *flags)
    return time.perf_counter() - start


def main() -> int:
    with tracker() as empty, tracker() as full:
        export, database = full.folder / "all.jsonl", full.folder / "tracker.db"
        with export.open("w") as stream:
            stream.writelines(json.dumps(line) + "\n" for line in lines(hone("target"), 1000, 200))
        with subprocess.Popen([HONE, "db", "import", export, "--db", database]) as importer:
            while not hone("db", "list", "--db", database)["tasks"] and importer.poll() is None:
                time.sleep(0.1)
            tuned = hone("tune", ROOT / "examples/matmul.hone", "--time", "2s", "--db", database)
            overlapped = importer.poll() is None
        print(f"tune --time 2s meanwhile: {tuned['trials']} trials, {tuned['seconds']:.1f} s")

        pairs = [
            [first_bench(lab, lab.folder / f"{turn}.db") for lab in (empty, full)]
            for turn in range(3)
        ]
        without, among = map(statistics.median, zip(*pairs, strict=True))
        print(f"a first bench: {without:.2f} s on an empty tracker, {among:.2f} s on a full one")
    return 0 if overlapped and tuned["seconds"] < 4 and among < without + 1 else 1


if __name__ == "__main__":
    sys.exit(main())
