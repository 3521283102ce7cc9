"""Runs the `hone` command for the other scripts."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("HONE_BUILD_DIR", "build")).resolve()
HONE = Path(os.environ.get("HONE", BUILD / "bin/hone"))


def hone_text(*arguments: object) -> str:
    done = subprocess.run([HONE, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"hone {arguments[0]} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def hone(*arguments: object) -> Any:
    """The command's JSON result."""
    return json.loads(hone_text(*arguments, "--json"))


def time_ratios(modules: list[Path], seconds_each: float) -> list[float]:
    """Each module's time over the first's, in alternation."""
    results = hone("bench", *modules, "--time", f"{seconds_each}s")["results"]
    return [1.0] + [result["ratio"]["median"] for result in results[1:]]
