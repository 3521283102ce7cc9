"""Compares Hone with OpenVINO at its default precision, with OpenVINO's own error as the budget.

An error is the relative L2 distance from ONNX Runtime's outputs in f32. The budget is OpenVINO's
error on one sample, which is also the sample that Hone tunes with. Both errors are then measured on
fresh inputs.
"""

import argparse
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import Array, Inputs, relative_error, run_model, save_inputs
from bench.harness.timing import module_timer, speedup, take_turns
from bench.peers.engines import onnxruntime_session, prepare_openvino, title_and_version
from bench.peers.process import Peer
from bench.workloads.inputs import add_dim_flag, find_models, load_graph, random_inputs

HEADINGS = [
    *("model", "threads", "Hone, ms", "OpenVINO, ms", "speed-up"),
    *("budget", "fresh inputs: Hone's error", "OpenVINO's"),
]
AS_IT_SHIPS = partial(prepare_openvino, in_f32=False)


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    expected: list[Array]


def draw_samples(model: Path, sizes: dict[str, int]) -> list[Sample]:
    """One to tune with, and a fresh one."""
    graph, session = load_graph(model), onnxruntime_session(model)
    drawn = [random_inputs(graph, sizes, seed) for seed in (0, 1)]
    return [Sample(inputs, session.run(None, inputs)) for inputs in drawn]


def their_error(peer: Peer, model: Path, sample: Sample, threads: int) -> float:
    peer.load(AS_IT_SHIPS, model, sample.inputs, threads)
    return relative_error(peer.outputs, sample.expected)


def measure(
    model: Path, samples: list[Sample], threads: int, options: argparse.Namespace, folder: Path
) -> list[object]:
    tuned_with, fresh = samples
    module = folder / "model.hmod"
    flags = ["--threads", threads, "--db", options.db or folder / "tuning.db"]
    with Peer("openvino") as peer:
        budget = their_error(peer, model, tuned_with, threads)
        if options.untuned:
            flags += ["--precision", "bf16", "--untuned"]
        else:
            flags += ["--max-error", f"{budget:.3g}"]
            given = [f"--input={each}" for each in save_inputs(tuned_with.inputs, folder)]
            hone("tune", model, *given, "--time", options.time, *flags)
        hone("compile", model, "-o", module, *flags)
        saved = save_inputs(fresh.inputs, folder)
        outputs = run_model(module, saved, folder, "--threads", threads)
        errors = [relative_error(outputs, fresh.expected), their_error(peer, model, fresh, threads)]
        timers = {
            "hone": module_timer(module, saved, options.turn, "--threads", threads),
            "openvino": peer.timer(options.turn),
        }
        times = take_turns(timers, options.rounds)
    return [
        *(f"`{model.stem}`", threads),
        *(three_digits(statistics.median(each)) for each in times.values()),
        f"{speedup(times['hone'], times['openvino']):.2f}",
        *(f"{error:.1e}" for error in [budget, *errors]),
    ]


def thread_counts(text: str) -> list[int]:
    return [int(count) for count in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.precision", description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="ONNX files, or folders of them")
    add("--threads", type=thread_counts, default=[1, 2], help="the numbers of threads (1,2)")
    add("--time", default="5m", help="how long to tune each model at each of those (5m)")
    add("--untuned", action="store_true", help="tune nothing, and compile with --precision bf16")
    add("--db", type=Path, help="the tuning database; by default, a new one")
    add("--rounds", type=int, default=7, help="turns that each engine takes (7)")
    add("--turn", type=float, default=0.25, help="seconds in a turn (0.25)")
    add_dim_flag(parser)
    add_write_flag(parser)
    options = parser.parse_args()
    models = find_models(parser, options.models)
    name = "precision-untuned" if options.untuned else "precision"
    region = region_to_write(parser, name) if options.write else None
    rows = []
    for model in models:
        samples = draw_samples(model, dict(options.dim))
        for threads in options.threads:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(model, samples, threads, options, Path(folder)))
    figures = table(HEADINGS, rows)
    print(figures)
    if region:
        region.write(figures, engines=[title_and_version("openvino")])


if __name__ == "__main__":
    main()
