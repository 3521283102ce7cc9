"""Fills a database with a million records, and times `hone db list` on it.

Listing looks up the best schedule of every task, so its time over their number bounds one look-up.
"""

import argparse
import json
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.harness.command import HONE, hone, hone_text
from bench.harness.figures import add_write_flag, region_to_write


def lines(target: Any, tasks: int, records: int) -> Iterator[dict[str, Any]]:
    """Every record is confirmed, so that all of them compete to be best."""
    numbers = random.Random(0)
    yield {"type": "hone-export", "version": 1}
    for size in range(1, tasks + 1):
        kernel = f"kernel k(x: f32[{size}]) -> (y: f32[{size}]) {{ y[i] = x[i] * x[i] }}"
        task = {"type": "task", "key": "last", "name": f"square_{size}", "kernel": kernel}
        yield task | {"structure_key": "", "sizes": {}, "target": target}
        for tile in range(records):
            ratio = numbers.uniform(0.5, 2) if tile > 0 else 1
            yield {
                **{"type": "trial", "task": "last", "schedule": f"stage y loops i/{tile + 1}"},
                **{"is_default": tile == 0, "generator": 1, "device": "load", "time": 0},
                **{"failure": "none", "detail": "", "confirmed": True},
                **{"samples": [ratio / 1000] * 5, "ratio": ratio},
            }


def main() -> int:
    parser = argparse.ArgumentParser("scripts/database_load.py", description=__doc__)
    parser.add_argument("database", type=Path, help="filled only if it is missing")
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--records", type=int, default=1000, help="of each task")
    add_write_flag(parser)
    flags = parser.parse_args()
    region = region_to_write(parser, "database-load") if flags.write else None

    if not flags.database.exists():
        target = hone("target")
        command = [str(HONE), "db", "import", "-", "--db", flags.database]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
            assert importer.stdin is not None
            for line in lines(target, flags.tasks, flags.records):
                print(json.dumps(line), file=importer.stdin)
        if importer.returncode != 0:
            return 1

    times = []
    for _ in range(5):
        start = time.perf_counter()
        text = hone_text("db", "list", "--json", "--db", flags.database)
        times.append(time.perf_counter() - start)
    tasks = json.loads(text)["tasks"]
    seconds = statistics.median(times)
    records = sum(task["records"] for task in tasks)
    finding = (
        f"`hone db list` takes {seconds:.2f} s on {records:,} records in {len(tasks):,} tasks."
    )
    print(f"{finding} That is at most {1000 * seconds / len(tasks):.3f} ms a look-up.")
    if region:
        region.write(finding)
    is_full = records >= flags.tasks * flags.records
    return 0 if is_full and seconds < min(1, len(tasks) / 1000) else 1
