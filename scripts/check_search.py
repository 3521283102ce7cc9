#!/usr/bin/env python3
"""Measures the search on models of one kernel each. Winners are timed afresh before they count."""

import argparse
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from pathlib import Path

from hone_command import hone, time_ratios
from tuning_history import History, export_of

NEAR_THE_BEST = 1.03
STRATEGIES = ["model", "analytic", "random"]


class Study:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder

    def tune(self, model: Path, name: str, *flags: object, start: Path | None = None) -> Path:
        """Returns the run's database. A run that the folder already holds is not repeated."""
        database = self.folder / f"{model.stem}-{name}.db"
        if not database.exists():
            if start:
                hone("db", "backup", database, "--db", start)
            hone("tune", model, "--db", database, "--threads", self.options.threads, *flags)
        return database

    def compile(self, model: Path, database: Path) -> Path:
        module = self.folder / f"{model.stem}-with-{database.stem}.hmod"
        hone("compile", model, "-o", module, "--db", database, "--threads", self.options.threads)
        return module

    def tuned(self, model: Path, seed: int = 0, name: str = "long") -> Path:
        return self.tune(model, f"{name}{seed}", "--time", self.options.time, "--seed", seed)

    def over_the_best(self, model: Path, runs: list[History]) -> dict[str, float]:
        """The time of each record that ever led, over the best one's."""
        modules: dict[str, Path] = {}
        for run in runs:
            for record in {leader.record for leader in run.leaders()} - modules.keys():
                trials = [trial for trial in run.trials if trial["record"] == record]
                module = self.folder / f"{record}.hmod"
                modules[record] = run.compile(model, trials, module, self.options.threads)
        rough = dict(zip(modules, time_ratios(list(modules.values()), 0.05), strict=True))
        fast = sorted(rough.values())[len(rough) // 8]
        close = [each for each in rough if rough[each] < 1.12 * fast]

        def median_times(count: int) -> dict[str, float]:
            timings = [time_ratios([modules[each] for each in close], 0.12) for _ in range(count)]
            centred = [[ratio / statistics.median(row) for ratio in row] for row in timings]
            return dict(zip(close, map(statistics.median, zip(*centred, strict=True)), strict=True))

        # The least of many timings is a lucky one, so some choose the best and others judge.
        choosing, judging = median_times(3), median_times(3)
        best = judging[min(close, key=choosing.__getitem__)]
        return {
            each: judging[each] / best if each in close else rough[each] / fast for each in rough
        }

    def strategies(self) -> None:
        """The trials that each strategy needs to come within 3% of the best known time."""
        needs: dict[str, list[float]] = {strategy: [] for strategy in STRATEGIES}
        ends: dict[str, list[float]] = {strategy: [] for strategy in STRATEGIES}
        neighbours = self.options.neighbours
        lines = export_of(neighbours) if neighbours else []
        earlier = {line["record"] for line in lines if line["type"] == "trial"}
        for model in self.options.models:
            runs = {}
            for seed in range(1, self.options.seeds + 1):
                for strategy in STRATEGIES:
                    trials = self.options.trials * (3 if strategy == "random" else 1)
                    flags = ["--strategy", strategy, "--seed", seed, "--trials", trials]
                    start = None if strategy == "random" else neighbours  # It would ignore them.
                    name = f"{strategy}{seed}" + (f"-after-{start.stem}" if start else "")
                    database = self.tune(model, name, *flags, start=start)
                    runs[strategy, seed] = History(database, earlier)
            times = self.over_the_best(model, [History(self.tuned(model)), *runs.values()])
            for (strategy, _), run in runs.items():
                near = (each.trial for each in run.leaders() if times[each.record] <= NEAR_THE_BEST)
                needs[strategy].append(min(near, default=math.inf))
                early = [each for each in run.leaders() if each.trial <= self.options.trials]
                ends[strategy].append(min(times[each.record] for each in early))
            cells = (f"{name} {needs[name][-self.options.seeds :]}" for name in STRATEGIES)
            print(f"{model.stem:18}", *cells, flush=True)
        for strategy in STRATEGIES:
            print(
                f"{strategy}: a median of {statistics.median(needs[strategy])} trials;"
                f" {sum(need <= self.options.trials for need in needs[strategy])} of"
                f" {len(needs[strategy])} runs get there in {self.options.trials}, by when they"
                f" take {statistics.geometric_mean(ends[strategy]):.3f} times the best"
            )

    def untuned(self) -> None:
        """The speed of default schedules, over that of tuned ones."""
        shares = []
        for model in self.options.models:
            databases = [self.tuned(model), self.folder / "none.db"]
            shares.append(
                1 / time_ratios([self.compile(model, each) for each in databases], 0.5)[1]
            )
            print(f"{model.stem:28} {shares[-1]:4.0%}", flush=True)
        print(f"{statistics.geometric_mean(shares):.1%} over {len(shares)} models")

    def seeds(self) -> None:
        """How far apart runs with different seeds end, alone and beside a busy process."""
        for model in self.options.models:
            seeds = range(self.options.seeds)
            databases = [self.tuned(model, seed) for seed in seeds]
            neighbour = multiprocessing.Process(target=take_a_core_on_and_off, daemon=True)
            neighbour.start()
            databases += [self.tuned(model, seed, "disturbed") for seed in seeds]
            neighbour.kill()
            modules = [self.compile(model, database) for database in databases]
            # Each timing has up to 20 rounds, and at least 6.
            timings = [time_ratios(modules, 0.25) for _ in range(10)]
            times = [statistics.median(column) for column in zip(*timings, strict=True)]
            quiet, disturbed = times[: len(seeds)], times[len(seeds) :]
            print(
                f"{model.stem:18} slowest over fastest: {max(quiet) / min(quiet):.3f} alone,"
                f" {max(disturbed) / min(disturbed):.3f} disturbed",
                flush=True,
            )

    def itself(self) -> None:
        """How often `hone bench` calls a module different from itself, in 100 runs."""
        for model in self.options.models:
            module, _ = self.compile(model, self.folder / "none.db")
            bench = ["bench", module, module, "--time", "0.1s"]
            ratios = [hone(*bench)["results"][1]["ratio"] for _ in range(100)]
            different = sum(ratio["verdict"] != "same" for ratio in ratios)
            missed = sum(not ratio["low"] <= 1 <= ratio["high"] for ratio in ratios)
            print(f"{model.stem:18} {different} called different; {missed} intervals leave out 1")


def take_a_core_on_and_off() -> None:
    while True:
        end = time.monotonic() + random.uniform(0.1, 1)
        while time.monotonic() < end:
            pass
        time.sleep(random.uniform(0.1, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("study", choices=["strategies", "untuned", "seeds", "itself"])
    add("models", nargs="+", type=Path)
    add("--threads", type=int, default=1)
    add("--time", default="20s", help="of a run that gives a tuned speed (20s)")
    add("--trials", type=int, default=64, help="of a guided run; a random one gets thrice (64)")
    add("--seeds", type=int, default=5)
    add("--neighbours", type=Path, metavar="DB", help="other shapes' results, to start from")
    add("--keep", type=Path, metavar="FOLDER", help="keep the runs there, and reuse those it has")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
        getattr(Study(options, options.keep or Path(folder)), options.study)()


if __name__ == "__main__":
    main()
