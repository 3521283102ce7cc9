"""Fails if 200,000 unrelated records slow a tracker, or their import starves a tuner."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.harness.command import HONE, ROOT, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.loopback_tracker import Tracker, tracker
from tests.stress.database_load import lines

MODEL = ROOT / "examples/edges.hone"


def first_bench(lab: Tracker, database: Path) -> float:
    flags = ["--tracker", lab.address, "--token-file", lab.folder / "token", "--db", database]
    start = time.perf_counter()
    hone("bench", MODEL, "--time", "10ms", *flags)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser("python -m tests.stress.sharing_load", description=__doc__)
    add_write_flag(parser)
    region = region_to_write(parser, "sharing-load") if parser.parse_args().write else None
    with tracker() as empty, tracker() as full:
        export, database = full.folder / "all.jsonl", full.folder / "tracker.db"
        with export.open("w") as stream:
            stream.writelines(json.dumps(line) + "\n" for line in lines(hone("target"), 1000, 200))
        with subprocess.Popen([HONE, "db", "import", export, "--db", database]) as importer:
            while not hone("db", "list", "--db", database)["tasks"] and importer.poll() is None:
                time.sleep(0.1)
            tuned = hone("tune", ROOT / "examples/matmul.hone", "--time", "2s", "--db", database)
            overlapped = importer.poll() is None

        pairs = [
            [first_bench(lab, lab.folder / f"{turn}.db") for lab in (empty, full)]
            for turn in range(3)
        ]
        without, among = map(statistics.median, zip(*pairs, strict=True))
    findings = (
        f"While 200,000 records are imported into its database, `hone tune --time 2s` makes"
        f" {tuned['trials']} trials in {tuned['seconds']:.1f} s.\n"
        f"A first `hone bench --tracker` takes {among:.2f} s if the tracker holds those records,"
        f" and {without:.2f} s if it is empty."
    )
    print(findings)
    if region and overlapped:
        region.write(findings)
    return 0 if overlapped and tuned["seconds"] < 4 and among < without + 1 else 1


if __name__ == "__main__":
    sys.exit(main())
