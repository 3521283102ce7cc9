#!/usr/bin/env python3
"""Loads a real tracker on loopback with simulated runners, and fails if it falls short.

First: scripts/build hone fleet_load
"""

import argparse
import json
import resource
import subprocess
from pathlib import Path

from hone_command import BUILD, HONE
from loopback_tracker import tracker

LOAD = BUILD / "bin/fleet_load"


def flood(seconds: int, least_rate: int, most_mib: int) -> None:
    with tracker() as lab:
        rate = int(subprocess.check_output([LOAD, "flood", lab.address, "500", str(seconds)]))
        status = Path(f"/proc/{lab.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    print(f"500 runners: {rate} jobs a second; the tracker peaked at {peak:.0f} MiB")
    if rate < least_rate or peak >= most_mib:
        raise SystemExit(f"It should reach {least_rate} jobs a second in under {most_mib} MiB")


def trials_on(runners: int, model: str, seconds: int) -> int:
    with (
        tracker() as lab,
        subprocess.Popen([LOAD, "sleep", lab.address, str(runners), str(seconds + 10)]) as pool,
    ):
        flags = ["--tracker", lab.address, "--key", "load", "--json", "--time", str(seconds)]
        tuned = subprocess.run([HONE, "tune", model, *flags], capture_output=True, text=True)
        pool.kill()
    if tuned.returncode != 0:
        raise SystemExit(tuned.stderr)
    return int(json.loads(tuned.stdout)["trials"])


def scale(model: str, seconds: int, least_gain: float) -> None:
    one, sixteen = (trials_on(count, model, seconds) for count in (1, 16))
    if one == 0:
        raise SystemExit("One runner finished no trial; give more --seconds")
    print(f"{one} trials on 1 runner and {sixteen} on 16: {sixteen / one:.1f} times as many")
    if sixteen < least_gain * one:
        raise SystemExit(f"It should be at least {least_gain} times as many")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", help="tune this on 1 and on 16 sleeping runners instead"
    )
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--least-rate", type=int, default=2000, help="jobs a second")
    parser.add_argument("--most-mib", type=int, default=200, help="of the tracker's memory")
    parser.add_argument("--least-gain", type=float, default=12, help="of 16 runners over 1")
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if arguments.model is None:
        flood(arguments.seconds, arguments.least_rate, arguments.most_mib)
    else:
        scale(arguments.model, arguments.seconds, arguments.least_gain)


if __name__ == "__main__":
    main()
