"""Loads a real tracker on loopback with simulated runners, and fails if it falls short.

First: scripts/build hone fleet_load
"""

import argparse
import resource
import subprocess
from pathlib import Path

from bench.harness.command import BUILD, hone
from bench.harness.figures import add_write_flag, region_to_write
from tests.stress.loopback_tracker import tracker

LOAD = BUILD / "bin/fleet_load"


def flood(seconds: int, least_rate: int, most_mib: int) -> str:
    with tracker() as lab:
        rate = int(subprocess.check_output([LOAD, "flood", lab.address, "500", str(seconds)]))
        status = Path(f"/proc/{lab.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    finding = (
        f"With 500 runners, the tracker serves {rate:,} jobs a second and peaks at {peak:.0f} MiB."
    )
    print(finding)
    if rate < least_rate or peak >= most_mib:
        raise SystemExit(f"It should reach {least_rate} jobs a second in under {most_mib} MiB")
    return finding


def trials_on(runners: int, model: str, seconds: int) -> int:
    with (
        tracker() as lab,
        subprocess.Popen([LOAD, "sleep", lab.address, str(runners), str(seconds + 10)]) as pool,
    ):
        try:
            flags = ["--tracker", lab.address, "--key", "load", "--time", seconds]
            return int(hone("tune", model, *flags)["trials"])
        except RuntimeError as error:
            raise SystemExit(error) from None
        finally:
            pool.kill()


def scale(model: str, seconds: int, least_gain: float) -> str:
    one, sixteen = (trials_on(count, model, seconds) for count in (1, 16))
    if one == 0:
        raise SystemExit("One runner finished no trial; give more --seconds")
    finding = f"A tuner makes {one:,} trials on one runner, and {sixteen:,} on 16."
    print(finding)
    if sixteen < least_gain * one:
        raise SystemExit(f"It should be at least {least_gain} times as many")
    return finding


def main() -> None:
    parser = argparse.ArgumentParser("scripts/fleet_load.py", description=__doc__)
    parser.add_argument(
        "model", nargs="?", help="tune this on 1 and on 16 sleeping runners instead"
    )
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--least-rate", type=int, default=2000, help="jobs a second")
    parser.add_argument("--most-mib", type=int, default=200, help="of the tracker's memory")
    parser.add_argument("--least-gain", type=float, default=12, help="of 16 runners over 1")
    add_write_flag(parser)
    arguments = parser.parse_args()
    name = "fleet-load" if arguments.model is None else "fleet-scaling"
    region = region_to_write(parser, name) if arguments.write else None
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if arguments.model is None:
        finding = flood(arguments.seconds, arguments.least_rate, arguments.most_mib)
    else:
        finding = scale(arguments.model, arguments.seconds, arguments.least_gain)
    if region:
        region.write(finding)
