"""Measures what Hone itself costs, with models compiled for one thread."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.harness.command import HONE, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.usage import require_gnu_time, usage_of
from bench.peers.engines import REFERENCE, title_and_version
from bench.workloads.inputs import find_models, load_graph, random_inputs

# It imports nothing of ours, so that the peak is ONNX Runtime's alone.
RUN_ONNXRUNTIME = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
inputs = dict(zip((each.name for each in session.get_inputs()), numpy.load(sys.argv[2]).values()))
for _ in range(3):
    session.run(None, inputs)
"""

TUNING_HEADINGS = [
    *("model", "`--time`", "trials", "training and search, of the wall time"),
    *("the learned model's tau", "the analytic model's"),
]
MEMORY_HEADINGS = ["model", "Hone, MiB", "ONNX Runtime, MiB"]
COMMANDS_HEADINGS = [
    *("model", "`compile`, s", "its peak MiB", "the module, MB", "loading it, ms"),
    "the peak MiB of `tune`",
]


def tuning_row(model: Path, budget: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        report = hone("tune", model, "--threads", 1, "--time", budget, "--db", Path(folder, "db"))
    share = report["search_seconds"] / report["seconds"]
    # A run of few trials reports no correlation.
    taus = [report["rank_correlation"][name] for name in ("model", "analytic")]
    cells = ("" if tau is None else f"{tau:.2f}" for tau in taus)
    return [f"`{model.stem}`", budget, report["trials"], f"{share:.0%}", *cells]


def memory_row(model: Path, database: Path | None) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        module, inputs = Path(folder, "model.hmod"), Path(folder, "inputs.npz")
        schedules = ["--db", database] if database else ["--untuned"]
        hone("compile", model, "-o", module, "--threads", 1, *schedules)
        np.savez(inputs, *random_inputs(load_graph(model), {}).values())
        ours = usage_of(HONE, "bench", module, "--time", "100ms")
        theirs = usage_of(sys.executable, "-c", RUN_ONNXRUNTIME, model, inputs)
    return [f"`{model.stem}`", f"{ours.peak_mib:,.0f}", f"{theirs.peak_mib:,.0f}"]


def commands_row(model: Path, budget: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        module, database = Path(folder, "model.hmod"), Path(folder, "db")
        compiling = usage_of(HONE, "compile", model, "-o", module, "--threads", 1, "--untuned")
        megabytes = module.stat().st_size / 1e6
        listing = [HONE, "show", module, "--stage", "bytecode"]
        loading = min(usage_of(*listing).seconds for _ in range(3))
        tuning = usage_of(HONE, "tune", model, "--threads", 1, "--time", budget, "--db", database)
    figures = [compiling.seconds, compiling.peak_mib, megabytes, loading * 1e3, tuning.peak_mib]
    return [f"`{model.stem}`", *map(three_digits, figures)]


def model_and_budget(text: str) -> tuple[Path, str]:
    model, _, budget = text.rpartition(":")
    if not Path(model).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a model's file, a colon and a time")
    return Path(model), budget


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.costs", description=__doc__)
    studies = parser.add_subparsers(dest="study", required=True)
    tuning = studies.add_parser("tuning", help="the search's share of the time, and how it ranks")
    tuning.add_argument("runs", nargs="+", type=model_and_budget, metavar="MODEL:TIME")
    memory = studies.add_parser("memory", help="peak memory, beside ONNX Runtime's")
    memory.add_argument("models", nargs="+", type=Path, help="ONNX files, or folders of them")
    memory.add_argument("--db", type=Path, help="the tuning database; by default, none is used")
    commands = studies.add_parser("commands", help="what compiling, loading and tuning take")
    commands.add_argument("runs", nargs="+", type=model_and_budget, metavar="MODEL:TIME")
    for study in (tuning, memory, commands):
        add_write_flag(study)
    options = parser.parse_args()
    region = region_to_write(parser, f"costs-{options.study}") if options.write else None
    engines = []
    if options.study == "tuning":
        figures = table(TUNING_HEADINGS, [tuning_row(*run) for run in options.runs])
    elif options.study == "commands":
        require_gnu_time(parser)
        figures = table(COMMANDS_HEADINGS, [commands_row(*run) for run in options.runs])
    else:
        require_gnu_time(parser)
        models = find_models(parser, options.models)
        figures = table(MEMORY_HEADINGS, [memory_row(model, options.db) for model in models])
        engines = [title_and_version(REFERENCE)]
    print(figures)
    if region:
        region.write(figures, engines=engines)


if __name__ == "__main__":
    main()
