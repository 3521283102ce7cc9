"""Measures the search on models of one kernel each. Winners are timed afresh before they count."""

import argparse
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table
from bench.harness.timing import time_ratios
from bench.studies.history import History, export_of

NEAR_THE_BEST = 1.03
STRATEGIES = ["model", "analytic", "random"]


class Study:
    """Each of `STUDIES` prints as it goes, and returns its figures for the manual."""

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

    def strategies(self) -> str:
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
                    trials = self.most_trials(strategy)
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
        return self.trials_table(needs)

    def most_trials(self, strategy: str) -> int:
        return int(self.options.trials) * (3 if strategy == "random" else 1)

    def trials_table(self, needs: dict[str, list[float]]) -> str:
        """`needs` has each strategy's runs, by model and then by seed."""
        shown = [each for each in STRATEGIES if each != "random" or not self.options.neighbours]
        seeds, trials = self.options.seeds, self.options.trials

        def medians(runs: slice) -> list[str]:
            found = {each: statistics.median(needs[each][runs]) for each in shown}
            return [
                f"over {self.most_trials(each)}" if math.isinf(need) else f"{need:g}"
                for each, need in found.items()
            ]

        rows = [
            [f"`{model.stem}`", *medians(slice(n * seeds, (n + 1) * seeds))]
            for n, model in enumerate(self.options.models)
        ]
        rows.append([f"all {seeds * len(self.options.models)} runs", *medians(slice(None))])
        arrived = (str(sum(need <= trials for need in needs[each])) for each in shown)
        rows.append([f"runs that are there by trial {trials}", *arrived])
        return table(["trials", *(f"`{each}`" for each in shown)], rows)

    def untuned(self) -> str:
        """The speed of default schedules, over that of tuned ones."""
        shares = []
        for model in self.options.models:
            databases = [self.tuned(model), self.folder / "none.db"]
            shares.append(
                1 / time_ratios([self.compile(model, each) for each in databases], 0.5)[1]
            )
            print(f"{model.stem:28} {shares[-1]:4.0%}", flush=True)
        print(f"{statistics.geometric_mean(shares):.1%} over {len(shares)} models")
        least, model = min(zip(shares, self.options.models, strict=True))
        return (
            f"On {len(shares)} models, default schedules reach"
            f" {statistics.geometric_mean(shares):.0%} of the speed after {self.options.time} of"
            f" tuning, in the geometric mean.\nThe least is {least:.0%}, on `{model.stem}`."
        )

    def seeds(self) -> str:
        """How far apart runs with different seeds end, alone and beside a busy process."""
        rows = []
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
            alone, beside = (f"{max(each) / min(each) - 1:.1%}" for each in (quiet, disturbed))
            print(f"{model.stem:18} {alone} apart alone, and {beside} disturbed", flush=True)
            rows.append((f"`{model.stem}`", alone, beside))
        return table(
            ["from the fastest run to the slowest", "alone", "beside a busy process"], rows
        )

    def itself(self) -> str:
        """How often `hone bench` calls a module different from itself, in 100 runs."""
        rows = []
        for model in self.options.models:
            module = self.compile(model, self.folder / "none.db")
            bench = ["bench", module, module, "--time", "0.1s"]
            ratios = [hone(*bench)["results"][1]["ratio"] for _ in range(100)]
            different = sum(ratio["verdict"] != "same" for ratio in ratios)
            missed = sum(not ratio["low"] <= 1 <= ratio["high"] for ratio in ratios)
            print(f"{model.stem:18} {different} called different; {missed} intervals leave out 1")
            rows.append((f"`{model.stem}`", different))
        return table(["module", "called different from itself, in 100 runs"], rows)


STUDIES = {
    "strategies": Study.strategies,
    "untuned": Study.untuned,
    "seeds": Study.seeds,
    "itself": Study.itself,
}


def take_a_core_on_and_off() -> None:
    while True:
        end = time.monotonic() + random.uniform(0.1, 1)
        while time.monotonic() < end:
            pass
        time.sleep(random.uniform(0.1, 1))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check_search.py", description=__doc__)
    add = parser.add_argument
    add("study", choices=STUDIES)
    add("models", nargs="+", type=Path)
    add("--threads", type=int, default=1)
    add("--time", default="20s", help="of a run that gives a tuned speed (20s)")
    add("--trials", type=int, default=64, help="of a guided run; a random one gets thrice (64)")
    add("--seeds", type=int, default=5)
    add("--neighbours", type=Path, metavar="DB", help="other shapes' results, to start from")
    add("--keep", type=Path, metavar="FOLDER", help="keep the runs there, and reuse those it has")
    add_write_flag(parser)
    options = parser.parse_args()
    warm = options.study == "strategies" and options.neighbours
    name = "search-neighbours" if warm else f"search-{options.study}"
    region = region_to_write(parser, name) if options.write else None
    with tempfile.TemporaryDirectory() as folder:
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
        figures = STUDIES[options.study](Study(options, options.keep or Path(folder)))
    if region:
        region.write(figures)
