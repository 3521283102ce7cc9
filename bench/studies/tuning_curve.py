"""Plots speed against tuning time for Hone's search, random search and, if asked, TVM.

Each tuner makes one run. What it had at doubling times is then compiled and timed in alternation.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import Region, add_write_flag, region_to_write
from bench.harness.timing import Timer, module_timer, speedup, take_turns
from bench.peers.engines import (
    title_and_version,
)
from bench.peers.metaschedule import prepare_tvm, result_after
from bench.peers.process import Peer
from bench.studies.history import History
from bench.studies.peer_tables import tvm_table
from bench.workloads.inputs import load_graph, random_inputs

ROUNDS, TURN_SECONDS = 5, 0.1
COLOURS = {"Hone": "#0072b2", "random search": "#e69f00", "TVM": "#555555"}

Point = tuple[str, float]  # A tuner, and the seconds that it had.


def moments(last: float, first: float) -> list[float]:
    return [last / 2**i for i in reversed(range(12)) if last / 2**i >= first]


def hone_timers(model: Path, options: argparse.Namespace, folder: Path) -> dict[Point, Timer]:
    timers: dict[Point, Timer] = {}
    for tuner, strategy in (("Hone", "model"), ("random search", "random")):
        database, start = folder / f"{model.stem}-{strategy}.db", time.time()
        flags = ["--strategy", strategy, "--threads", options.threads, "--db", database]
        hone("tune", model, "--time", options.seconds, *flags)
        history = History(database)
        for seconds in moments(options.seconds, 0.5):
            module = folder / f"{strategy}-{seconds}.hmod"
            trials = [trial for trial in history.trials if trial["time"] <= start + seconds]
            history.compile(model, trials, module, options.threads)
            timers[tuner, seconds] = module_timer(module, [], TURN_SECONDS)
    return timers


def tvm_moments(model: Path, options: argparse.Namespace) -> dict[float, float]:
    """Times to ask TVM's result for, by when it really had that result: a batch takes minutes."""
    if not options.tvm_logs:
        return {}
    return {
        result_after(model, options.threads, seconds, options.tvm_logs)[0]: seconds
        for seconds in reversed(moments(60 * options.tvm_minutes, 30))
    }


def speeds(model: Path, options: argparse.Namespace, folder: Path) -> dict[Point, float]:
    """Over the speed that Hone ends with."""
    timers = hone_timers(model, options, folder)
    inputs = random_inputs(load_graph(model), {})
    with ExitStack() as stack:
        for when, seconds in tvm_moments(model, options).items():
            prepare = partial(prepare_tvm, options.tvm_logs, seconds)
            peer = stack.enter_context(Peer("tvm"))
            peer.load(prepare, model, inputs, options.threads)
            timers["TVM", when] = peer.timer(TURN_SECONDS)
        times = take_turns(timers, ROUNDS)
    return {point: speedup(times[point], times["Hone", options.seconds]) for point in sorted(times)}


def write_figures(
    region: Region, curves: dict[str, dict[Point, float]], options: argparse.Namespace
) -> None:
    """Compares where Hone and TVM end."""
    races = []
    for model in options.models:
        theirs = result_after(model, options.threads, 60 * options.tvm_minutes, options.tvm_logs)
        ratio = 1 / curves[model.stem]["TVM", theirs[0]]
        races.append((model.stem, options.threads, f"{options.seconds:g}s", theirs, ratio))
    region.write(tvm_table(races), engines=[title_and_version("tvm")])


def plot(curves: dict[str, dict[Point, float]], file: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    size = (1 + 2.1 * len(curves), 2.8)
    figure, (row,) = pyplot.subplots(
        1, len(curves), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, (model, points) in zip(row, curves.items(), strict=True):
        for tuner, colour in COLOURS.items():
            if line := [(when, speed) for (whose, when), speed in points.items() if whose == tuner]:
                axes.semilogx(*zip(*line, strict=True), ".-", color=colour, label=tuner)
        axes.set(title=model, xlabel="seconds of tuning")
        axes.grid(alpha=0.3)
    row[0].set(ylabel="speed, over Hone's at its end", ylim=(0, None))
    row[0].legend(loc="lower left")
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/tuning_curve.py", description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path)
    add("-o", "--output", type=Path, required=True, help="an .svg or .png file")
    add("--threads", type=int, default=1)
    add("--seconds", type=float, default=20, help="of Hone's tuning (20)")
    add("--tvm-logs", type=Path, metavar="FOLDER", help="include TVM, and keep its runs there")
    add("--tvm-minutes", type=float, default=10, help="of TVM's tuning (10)")
    add_write_flag(parser)
    options = parser.parse_args()
    if not find_spec("matplotlib"):
        parser.error("the plot needs matplotlib, which bench/peers/requirements.txt lists")
    if options.write and not (options.tvm_logs and moments(60 * options.tvm_minutes, 30)):
        parser.error("--write compares with TVM, so it needs --tvm-logs and at least half a minute")
    region = region_to_write(parser, "tuning-curve") if options.write else None
    curves = {}
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models:
            curves[model.stem] = speeds(model, options, Path(folder))
            for (tuner, seconds), speed in curves[model.stem].items():
                print(f"{model.stem:18} {tuner:14} {seconds:7.1f} s {speed:6.3f}", flush=True)
    plot(curves, options.output)
    if region:
        write_figures(region, curves, options)
