"""Replays searches on recorded timings, and counts the trials until each is near the best."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path
from typing import Any

from bench.harness.command import REPLAY
from bench.harness.figures import PAGE, add_write_flag, region_to_write
from bench.harness.markdown import rewrite_region, table

HEADINGS = ["search", "median trials", "geometric mean", "mean", "runs that never get there"]


def replay(recording: Path, unseen: str, seeds: int) -> Any:
    return json.loads(subprocess.check_output([REPLAY, "judge", recording, unseen, str(seeds)]))


def summarize(runs: list[int], most: int) -> list[object]:
    averages = [statistics.median(runs), statistics.geometric_mean(runs), statistics.mean(runs)]
    return [*(f"{each:.1f}" for each in averages), runs.count(most)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.replay", description=__doc__)
    parser.add_argument("recording", type=Path, help="from tests/replay/searched")
    parser.add_argument("--seeds", type=int, default=5, help="runs of each search on a task (5)")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "replay") if options.write else None
    by_task, by_kind = (replay(options.recording, each, options.seeds) for each in ("task", "kind"))
    searches = {
        "`analytic`": by_task["analytic"],
        "`model`, with no prior": by_task["without_prior"],
        "`model`, with a prior that has not seen the task": by_task["guided"],
        "`model`, with a prior that has seen none of its kind": by_kind["guided"],
    }
    rows = [[name, *summarize(runs, by_task["most"])] for name, runs in searches.items()]
    runs = len(by_task["guided"])
    blocks = [table(HEADINGS, rows), f"Each search makes {runs} runs, on {by_task['tasks']} tasks."]
    print(*blocks, sep="\n\n")
    if region:  # It times nothing, so this machine is not named.
        rewrite_region(PAGE, region.name, [f"    {region.command}", *blocks])


if __name__ == "__main__":
    main()
