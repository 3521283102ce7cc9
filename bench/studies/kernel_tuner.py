"""Counts the trials that Hone and each of Kernel Tuner's strategies need to come within 3% of the
best, by replaying Kernel Tuner's cache files of problems whose every setting was timed."""

import argparse
import contextlib
import gzip
import json
import random
import statistics
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness.command import REPLAY
from bench.harness.markdown import table

STRATEGIES = [
    *("bayes_opt", "genetic_algorithm", "diff_evo", "dual_annealing", "simulated_annealing"),
    *("pso", "firefly_algorithm", "greedy_ils", "greedy_mls", "mls", "basinhopping"),
    *("hybrid_vndx", "adaptive_tabu_greywolf", "random_sample"),
]
NEAR_THE_BEST = 1.03


def times_of(cache: Any) -> dict[tuple[Any, ...], float | None]:
    """By each allowed setting, and None if it fails."""
    return {
        tuple(result[name] for name in cache["tune_params_keys"]): (
            result["time"] if isinstance(result.get("time"), float) else None
        )
        for result in cache["cache"].values()
    }


def hone_trials(cache: Any, options: argparse.Namespace, folder: Path) -> list[int]:
    """It starts at the first setting that works, as a user's first values would."""
    names, values = cache["tune_params_keys"], cache["tune_params"]

    def text(setting: tuple[Any, ...]) -> str:
        return "".join(f"{name}={value}\n" for name, value in zip(names, setting, strict=True))

    times = times_of(cache)
    problem = {
        "parameters": [{"name": name, "values": list(map(str, values[name]))} for name in names],
        "times": {text(setting): time for setting, time in times.items()},
        "first": text(min(setting for setting, time in times.items() if time)),
    }
    (folder / "table.json").write_text(json.dumps(problem))
    command = [REPLAY, "table", folder / "table.json", options.seeds, options.most]
    return list(json.loads(subprocess.check_output(list(map(str, command)))))


class Finished(BaseException):
    """Strategies catch Kernel Tuner's own signal to stop."""


class AllStrategies:
    """To Kernel Tuner it is one strategy, so the space is built once."""

    def __init__(self, enough: float, options: argparse.Namespace) -> None:
        self.enough, self.options = enough, options
        self.needed: dict[str, list[int]] = {}

    def count_trials(self, name: str, most: int, space: Any, runner: Any, settings: Any) -> int:
        from kernel_tuner import interface, util

        def run(points: Any, given: Any) -> list[Any]:
            results = []
            for point in points:
                results += type(runner).run(runner, [point], given)
                time = (results[-1] or {}).get("time")
                is_near = isinstance(time, float) and time <= self.enough
                if is_near or len(runner.visited_results) >= most:
                    raise Finished
            return results

        runner.run, runner.visited_results = run, set()
        settings.strategy_options = interface.Options(max_fevals=self.options.most)
        settings["budget"] = util.TuningBudget(None, self.options.most)
        with contextlib.suppress(util.StopCriterionReached):
            try:
                interface.strategy_map[name].tune(space, runner, settings)
            except Finished:
                return len(runner.visited_results)
        return most

    def tune(self, space: Any, runner: Any, settings: Any) -> list[Any]:
        """A run is cut off at twice the best median so far, where it cannot matter."""
        most = self.options.most
        for name in reversed(self.options.strategies):
            for seed in range(self.options.seeds):
                random.seed(seed)
                np.random.seed(seed)
                trials = self.count_trials(name, most, space, runner, settings)
                self.needed.setdefault(name, []).append(trials)
            most = min(most, 2 * int(statistics.median(self.needed[name])) + 2)
        return []


def peer_trials(cache: Any, options: argparse.Namespace, folder: Path) -> dict[str, list[int]]:
    import kernel_tuner
    from constraint import FunctionConstraint

    times = times_of(cache)
    strategies = AllStrategies(NEAR_THE_BEST * min(filter(None, times.values())), options)
    (folder / "cache.json").write_text(json.dumps(cache))
    kernel_tuner.tune_kernel(
        *(cache["kernel_name"], "", cache["problem_size"], []),
        {name: cache["tune_params"][name] for name in cache["tune_params_keys"]},
        restrictions=[FunctionConstraint(lambda *setting: setting in times)],
        cache=folder / "cache.json",
        lang="CUDA",
        simulation_mode=True,
        quiet=True,
        strategy=strategies,
        strategy_options={"max_fevals": options.most},
    )
    return strategies.needed


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.kernel_tuner", description=__doc__)
    parser.add_argument("caches", type=Path, nargs="+", help=".json.gz files")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--most", type=int, default=1000, help="trials in a run (1000)")
    parser.add_argument("--strategies", nargs="*", default=STRATEGIES, help="none for Hone alone")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for file in options.caches:
        cache = json.loads(gzip.decompress(file.read_bytes()))
        with tempfile.TemporaryDirectory() as folder:
            ours = statistics.median(hone_trials(cache, options, Path(folder)))
            theirs = peer_trials(cache, options, Path(folder)) if options.strategies else {}
        row = [f"`{file.name.removesuffix('.json.gz')}`", f"{len(times_of(cache)):,}", f"{ours:g}"]
        if theirs:
            least, name = min((statistics.median(runs), name) for name, runs in theirs.items())
            row += [f"{least:g}", f"`{name}`", f"{ours / least:.2f}"]
        rows.append(row)
    headings = ["problem", "settings", "Hone", "Kernel Tuner", "its best strategy", "ratio"]
    print(table(headings[: len(rows[0])], rows))


if __name__ == "__main__":
    main()
