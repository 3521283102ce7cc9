"""Looks back at a tuning run: which schedule led when, and the module that it would have given."""

import json
import statistics
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness.command import hone, hone_text

Line = dict[str, Any]


@dataclass(frozen=True)
class Leader:
    record: str
    trial: int  # Its position among the run's trials, from 1.


def export_of(database: Path) -> list[Line]:
    return [json.loads(line) for line in hone_text("db", "export", "--db", database).splitlines()]


class History:
    """The export of a database that holds one run, and perhaps `earlier` records of other tasks."""

    def __init__(self, database: Path, earlier: Container[str] = ()) -> None:
        lines = export_of(database)
        self._tasks = [line for line in lines if line["type"] in ("hone-export", "task")]
        trials = (line for line in lines if line["type"] == "trial")
        self.trials = sorted(
            (line for line in trials if line["record"] not in earlier),
            key=lambda line: line["time"],
        )

    def leaders(self) -> list[Leader]:
        """Of a run on one task, each schedule that was the best at some time."""
        positions: dict[str, int] = {}
        ratios: dict[str, list[float]] = defaultdict(list)
        found: list[Leader] = []
        for trial in self.trials:
            positions.setdefault(trial["record"], len(positions) + 1)
            if trial["confirmed"] and trial["failure"] == "none":
                ratios[trial["record"]].append(trial["ratio"])
                best = min(ratios, key=lambda record: statistics.median(ratios[record]))
                found.append(Leader(best, positions[best]))
        return list(dict.fromkeys(found))

    def compile(self, model: Path, trials: list[Line], module: Path, threads: int) -> Path:
        """Compiles as if the run had made only these trials."""
        lines, database = module.with_suffix(".jsonl"), module.with_suffix(".db")
        heading, *entries = self._tasks + trials
        export = [heading, *entries, {"type": "end", "entries": len(entries)}]
        lines.write_text("".join(json.dumps(line) + "\n" for line in export))
        database.unlink(missing_ok=True)
        hone("db", "import", lines, "--db", database)
        hone("compile", model, "-o", module, "--db", database, "--threads", threads)
        return module
