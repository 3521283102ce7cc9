"""Measures a command's time and memory with GNU time."""

import argparse
import shutil
import subprocess
import tempfile
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    peak_mib: float  # Of the command's largest process.


def require_gnu_time(parser: argparse.ArgumentParser) -> None:
    if not shutil.which("time"):
        parser.error("measuring memory needs the Debian package `time`")


def usage_of(*command: object) -> Usage:
    started = time.monotonic()
    with tempfile.NamedTemporaryFile("r") as peak:
        # A process that was forked from this one would report this one's peak.
        timed = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        done = subprocess.run(timed, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} ended with {done.returncode}: {done.stderr}")
        return Usage(time.monotonic() - started, int(peak.read()) / 1024)
