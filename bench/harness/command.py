"""Runs the `hone` command: the one that $HONE names, or else the build's."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("HONE_BUILD_DIR", "build")).resolve()
REPLAY = BUILD / "tests/replay"
HONE = Path(os.environ.get("HONE", BUILD / "bin/hone"))


def hone_text(*arguments: object, program: Path = HONE, timeout: float | None = None) -> str:
    """What the command printed. Raises `RuntimeError` if it fails or runs out of time."""
    command = [str(program), *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"hone {arguments[0]} ran out of time") from None
    if done.returncode != 0:
        raise RuntimeError(f"hone {arguments[0]} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def hone(*arguments: object, program: Path = HONE, timeout: float | None = None) -> Any:
    """The command's JSON result."""
    return json.loads(hone_text(*arguments, "--json", program=program, timeout=timeout))
