"""Checks random graphs with `check_graph`, and keeps those that fail."""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from moves import random_graph


def fault(checker, folder, seed, target="host"):
    """What is wrong with the graph of this seed, whose files then stay in `folder`; or nothing."""
    case = folder / str(seed)
    case.mkdir(parents=True, exist_ok=True)
    random_graph(seed).save(case)
    command = [str(checker), str(case), str(seed), target]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return f"{' '.join(command)}: status {result.returncode}\n{result.stderr}"
    shutil.rmtree(case)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the failing cases are kept")
    parser.add_argument("--checker", default="build/tests/check_graph")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--target", default="host", choices=["host", "opencl", "cuda", "vulkan"])
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    check = partial(fault, options.checker, options.folder, target=options.target)
    wrong = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for message in filter(
            None, pool.map(check, range(options.first, options.first + options.count))
        ):
            print(message, flush=True)
            wrong += 1
    print(f"{wrong} of {options.count} graphs were wrong")
    return wrong != 0


if __name__ == "__main__":
    sys.exit(main())
