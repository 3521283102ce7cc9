"""Loads a real tracker on loopback with simulated runners, and fails if it falls short.

First: scripts/build hone fleet_load
"""

import argparse
import subprocess
import time
import urllib.request
from pathlib import Path

from bench.harness.command import BUILD, ROOT, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.loopback_tracker import tracker
from tests.fixtures.browser import browsing

LOAD = BUILD / "bin/fleet_load"
MOST_PAGE_MS = 200  # The bound of a "good" Interaction to Next Paint.

# Gives the milliseconds from each action to the next painted frame, and the longest that the page
# kept the browser from painting while it refreshed itself.
TIME_THE_PAGE = """(async () => {
  const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const timed = async action => {
    const start = performance.now();
    action();
    await frame();
    return performance.now() - start;
  };
  const type = text => () => { filter.value = text; filter.dispatchEvent(new Event("input")); };
  const sorts = [...devices.tHead.querySelectorAll("button")].map(button => () => button.click());
  const actions = [], frames = [];
  for (const action of [...sorts, () => next.click(), ...["s", "sim1", "sim12", ""].map(type)])
    actions.push(await timed(action));
  for (const end = performance.now() + 5000; performance.now() < end;)
    frames.push(await timed(() => {}));
  return [Math.max(...actions), Math.max(...frames)];
})()"""


def fetch(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return bytes(response.read())


def flood(runners: int, seconds: int, least_rate: int, most_mib: int) -> str:
    with tracker() as lab:
        command = [str(LOAD), "flood", lab.address, str(runners), str(seconds)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as load:
            while load.poll() is None:
                fetch(f"{lab.page}metrics")
                fetch(f"{lab.page}status.json")
                time.sleep(1)
            output = load.communicate()[0]
        if load.returncode != 0 or "fallen silent" in (lab.folder / "tracker.log").read_text():
            raise SystemExit("The tracker did not hold all of its runners")
        status = Path(f"/proc/{lab.pid}/status").read_text()
    rate, peak = int(output), int(status.split("VmHWM:")[1].split()[0]) / 1024
    finding = (
        f"With {runners:,} runners, the tracker serves {rate:,} jobs a second "
        f"and peaks at {peak:.0f} MiB."
    )
    print(finding)
    if rate < least_rate or peak >= most_mib:
        raise SystemExit(f"It should reach {least_rate} jobs a second in under {most_mib} MiB")
    return finding


def time_page(runners: int, screenshot: Path) -> str:
    with (
        tracker() as lab,
        subprocess.Popen([LOAD, "sleep", lab.address, str(runners), "600"]) as pool,
    ):
        try:
            with browsing(lab.page) as page:
                page.wait_until(f"window.connected?.textContent === '{runners:,}'")
                page.screenshot(screenshot)
                action, frame = page.value(TIME_THE_PAGE)
        finally:
            pool.kill()
    finding = (
        f"With {runners:,} runners, the page shows a sort, a filter or its next rows within "
        f"{action:.0f} ms. While it refreshes, its longest frame takes {frame:.0f} ms."
    )
    print(finding)
    if max(action, frame) > MOST_PAGE_MS:
        raise SystemExit(f"Neither should exceed {MOST_PAGE_MS} ms")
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
    parser.add_argument(
        "--page", type=Path, metavar="PNG", help="time the status page instead, and picture it"
    )
    parser.add_argument("--runners", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--least-rate", type=int, default=5000, help="jobs a second")
    parser.add_argument("--most-mib", type=int, default=400, help="of the tracker's memory")
    parser.add_argument("--least-gain", type=float, default=12, help="of 16 runners over 1")
    add_write_flag(parser)
    arguments = parser.parse_args()
    name = "fleet-scaling" if arguments.model else "fleet-page" if arguments.page else "fleet-load"
    region = region_to_write(parser, name, ROOT / "docs/fleet.md") if arguments.write else None
    if arguments.model:
        finding = scale(arguments.model, arguments.seconds, arguments.least_gain)
    elif arguments.page:
        finding = time_page(arguments.runners, arguments.page)
    else:
        finding = flood(
            arguments.runners, arguments.seconds, arguments.least_rate, arguments.most_mib
        )
    if region:
        region.write(finding)
