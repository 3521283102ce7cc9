"""A throw-away tracker, for the runs that check the fleet."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness.command import HONE


@dataclass
class Tracker:
    address: str
    page: str
    pid: int
    folder: Path


@contextmanager
def serving(command: Sequence[str | Path], log: Path, ready: str) -> Iterator[tuple[str, int]]:
    """Runs a server until the block ends. Gives what `ready` matched in its log, and its id."""
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
        try:
            deadline = time.monotonic() + 60
            while not (found := re.search(ready, log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield found[0], process.pid
        finally:
            process.kill()


@contextmanager
def tracker() -> Iterator[Tracker]:
    """Also points the environment at its token, and at an empty database for tuners."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.pop("HONE_TRACKER", None)
        os.environ.update(HONE_TOKEN_FILE=f"{folder}/token", HONE_DB=f"{folder}/tuner.db")
        flags = ["--listen", "127.0.0.1:0", "--web", "0", "--db", f"{folder}/tracker.db"]
        ready = r"(?<=listening on )\S+(?=\n)"
        with serving([HONE, "tracker", *flags], folder / "tracker.log", ready) as (address, pid):
            page = re.findall(r"http://\S+", (folder / "tracker.log").read_text())[0]
            yield Tracker(address, page, pid, folder)
