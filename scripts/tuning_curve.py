#!/usr/bin/env python3
"""Plots speed against tuning time for Hone's search, random search and, if asked, TVM.

Each tuner makes one run. What it had at doubling times is then compiled and timed in alternation.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import onnx
import tvm_peer
from benchmark import random_inputs
from hone_command import hone
from matplotlib import pyplot
from peers import Peer, prepare_tvm
from tuning_history import History

ROUNDS, TURN_SECONDS = 5, 0.1
COLOURS = {"Hone": "#0072b2", "random search": "#e69f00", "TVM": "#555555"}

Point = tuple[str, float]  # A tuner, and the seconds that it had.


def moments(last: float, first: float) -> list[float]:
    return [last / 2**i for i in reversed(range(12)) if last / 2**i >= first]


def hone_ms(module: Path) -> float:
    return float(hone("bench", module, "--time", TURN_SECONDS)["results"][0]["median_ms"])


def hone_timers(
    model: Path, options: argparse.Namespace, folder: Path
) -> dict[Point, Callable[[], float]]:
    timers: dict[Point, Callable[[], float]] = {}
    for tuner, strategy in (("Hone", "model"), ("random search", "random")):
        database, start = folder / f"{model.stem}-{strategy}.db", time.time()
        flags = ["--strategy", strategy, "--threads", options.threads, "--db", database]
        hone("tune", model, "--time", options.seconds, *flags)
        history = History(database)
        for seconds in moments(options.seconds, 0.5):
            module = folder / f"{strategy}-{seconds}.hmod"
            trials = [trial for trial in history.trials if trial["time"] <= start + seconds]
            history.compile(model, trials, module, options.threads)
            timers[tuner, seconds] = partial(hone_ms, module)
    return timers


def tvm_moments(model: Path, options: argparse.Namespace) -> dict[float, float]:
    """Times to ask TVM's result for, by when it really had that result: a batch takes minutes."""
    if not options.tvm_logs:
        return {}
    return {
        tvm_peer.result_after(model, options.threads, seconds, options.tvm_logs)[0]: seconds
        for seconds in reversed(moments(60 * options.tvm_minutes, 30))
    }


def speeds(model: Path, options: argparse.Namespace, folder: Path) -> dict[Point, float]:
    """Over the speed that Hone ends with."""
    timers = hone_timers(model, options, folder)
    inputs = random_inputs(onnx.load(model).graph, {})
    with ExitStack() as stack:
        for when, seconds in tvm_moments(model, options).items():
            prepare = partial(prepare_tvm, options.tvm_logs, seconds)
            peer = stack.enter_context(closing(Peer("tvm")))
            peer.load(prepare, model, inputs, options.threads)
            timers["TVM", when] = partial(peer.median_ms, TURN_SECONDS)
        rounds = [{point: timer() for point, timer in timers.items()} for _ in range(ROUNDS)]
    last = ("Hone", options.seconds)
    return {
        point: statistics.median(times[last] / times[point] for times in rounds)
        for point in sorted(timers)
    }


def plot(curves: dict[str, dict[Point, float]], file: Path) -> None:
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
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path)
    add("-o", "--output", type=Path, required=True, help="an .svg or .png file")
    add("--threads", type=int, default=1)
    add("--seconds", type=float, default=20, help="of Hone's tuning (20)")
    add("--tvm-logs", type=Path, metavar="FOLDER", help="include TVM, and keep its runs there")
    add("--tvm-minutes", type=float, default=10, help="of TVM's tuning (10)")
    options = parser.parse_args()
    curves = {}
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models:
            curves[model.stem] = speeds(model, options, Path(folder))
            for (tuner, seconds), speed in curves[model.stem].items():
                print(f"{model.stem:18} {tuner:14} {seconds:7.1f} s {speed:6.3f}", flush=True)
    plot(curves, options.output)


if __name__ == "__main__":
    main()
