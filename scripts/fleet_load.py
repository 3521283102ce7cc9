#!/usr/bin/env python3
"""Loads a real tracker on loopback with simulated runners. First: scripts/build hone fleet_load"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(os.environ.get("HONE_BUILD_DIR", Path(__file__).resolve().parent.parent / "build"))
HONE = str(BUILD / "bin/hone")
LOAD = str(BUILD / "bin/fleet_load")


@contextmanager
def tracker() -> Iterator[tuple[str, int]]:
    """A new tracker's address and process id. The environment names its token, and a database."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HONE_TOKEN_FILE=f"{folder}/token", HONE_DB=f"{folder}/tuner.db")
        command = [HONE, "tracker", "--listen", "127.0.0.1:0", "--db", f"{folder}/tracker.db"]
        log = Path(folder, "log")
        with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
            try:
                while not (found := re.search(r"listening on (\S+)\n", log.read_text())):
                    if process.poll() is not None:
                        raise SystemExit(log.read_text())
                yield found[1], process.pid
            finally:
                process.kill()


def flood(seconds: int) -> None:
    with tracker() as (address, pid):
        rate = int(subprocess.check_output([LOAD, "flood", address, "500", str(seconds)]))
        peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    print(f"500 runners: {rate} jobs a second; the tracker peaked at {int(peak) >> 10} MiB")


def trials_on(runners: int, model: str, seconds: int) -> int:
    with (
        tracker() as (address, _),
        subprocess.Popen([LOAD, "sleep", address, str(runners), str(seconds + 10)]) as pool,
    ):
        tune = [HONE, "tune", model, "--tracker", address, "--key", "load", "--json"]
        output = subprocess.check_output([*tune, "--time", str(seconds)], stderr=subprocess.DEVNULL)
        pool.kill()
    return int(json.loads(output)["trials"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", help="tune this on 1 and on 16 sleeping runners instead"
    )
    parser.add_argument("--seconds", type=int, default=10)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if arguments.model is None:
        flood(arguments.seconds)
        return
    one, sixteen = (trials_on(count, arguments.model, arguments.seconds) for count in (1, 16))
    print(f"{one} trials on 1 runner and {sixteen} on 16: {sixteen / one:.1f} times as many")


if __name__ == "__main__":
    main()
