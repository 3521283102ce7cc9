"""Tabulates how the CPU's analytic model ranks the recorded timings, as its test reports."""

import argparse
import re
import subprocess
import sys

from bench.harness.command import BUILD
from bench.harness.figures import PAGE, add_write_flag, region_to_write
from bench.harness.markdown import rewrite_region, table

TESTS = BUILD / "tests/test_session"
HEADINGS = ["recorded on", "task", "Kendall's tau", "time of the model's favourite, over the best"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.ranking", description=__doc__)
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "ranking") if options.write else None
    if not TESTS.is_file():
        parser.error(f"{TESTS} is not built")
    # A ranking that fails the test is a figure like any other.
    command = [str(TESTS), "--gtest_filter=AnalyticModel.RanksRecordedTimings"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    rows = re.findall(r"^(\S+) (\S+) +tau (\S+), pick (\S+) times the best$", output, re.M)
    if not rows:
        sys.exit(f"the test reported no ranking:\n{output}")
    figures = table(HEADINGS, [(f"`{cpu}`", f"`{task}`", *rest) for cpu, task, *rest in rows])
    print(figures)
    if region:  # It times nothing, so this machine is not named.
        rewrite_region(PAGE, region.name, [f"    {region.command}", figures])


if __name__ == "__main__":
    main()
