"""Trains the cost model's prior for CPUs on the recorded searches, and writes it into the source.

Run it after a change to the CPU's estimate or features, and then build again.
"""

import argparse
import subprocess
from pathlib import Path

from bench.harness.command import REPLAY, ROOT

RECORDINGS = ROOT / "tests/replay/searched"
PRIOR = ROOT / "session/problems/kernel/cpu_prior.inc"


def main() -> None:
    argparse.ArgumentParser("python -m bench.train_prior", description=__doc__).parse_args()
    command: list[str | Path] = [REPLAY, "train", *sorted(RECORDINGS.glob("*.json.gz"))]
    trees = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    PRIOR.write_text(f'R"(\n{trees})"\n')
    print(f"{PRIOR}: {len(trees.splitlines())} trees")


if __name__ == "__main__":
    main()
