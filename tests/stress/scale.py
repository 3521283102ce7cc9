"""Shows how time and memory grow from a usual model to one ten times its size."""

import argparse
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.harness.command import HONE
from bench.harness.figures import Region, add_write_flag, region_to_write
from bench.harness.markdown import table
from bench.harness.usage import Usage, require_gnu_time, usage_of
from bench.workloads.graph import Graph
from bench.workloads.growing_graphs import GRAPHS, growing_graph


def save_layers(path: Path, widths: list[int], rows: int | str) -> None:
    """Five nodes a layer, with weights in a file of their own, and an input beside them."""
    g = Graph()
    x = g.input(rows, widths[0])
    for inner, outer in zip(widths, widths[1:], strict=False):
        total = g("Add", g("MatMul", x, g.weight(inner, outer)), g.weight(outer))
        x = g("Softmax", g("Mul", total, g("Sigmoid", total)))
    model = g.model([x])
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.data")
    np.save(path.with_suffix(".npy"), np.ones((4, widths[0]), np.float32))


# What grows, with the widths of the layers at a given multiple of the usual size.
KINDS: dict[str, Callable[[int], list[int]]] = {
    "nodes": lambda times: [32] * (100 * times + 1),
    "weights": lambda times: [1024] * (25 * times + 1),
    "tasks": lambda times: [16 + n for n in range(15 * times + 1)],  # Two tasks a layer.
}


GROUPS = {"models": list(KINDS), "graphs": list(GRAPHS)}


@dataclass(frozen=True)
class Row:
    kind: str
    command: str
    usual: Usage
    tenfold: Usage

    def __str__(self) -> str:
        (seconds, peak), (more_seconds, higher_peak) = self.usual, self.tenfold
        return (
            f"{self.kind:21}{self.command:8}{seconds:7.2f} to {more_seconds:7.2f} s"
            f" ({more_seconds / seconds:4.1f}x){peak:7.0f} to {higher_peak:5.0f} MiB"
            f" ({higher_peak / peak:4.1f}x)"
        )

    def cells(self) -> list[str]:
        seconds = f"{self.usual.seconds:.2f} to {self.tenfold.seconds:.2f}"
        peaks = f"{self.usual.peak_mib:,.0f} to {self.tenfold.peak_mib:,.0f}"
        return [f"`{self.kind}`", f"`{self.command}`", seconds, peaks]


def measure_model(kind: str, times: int, folder: Path) -> dict[str, Usage]:
    model, module = folder / "model.onnx", folder / "model.hmod"
    save_layers(model, KINDS[kind](times), "rows" if kind == "nodes" else 4)
    os.environ["HONE_DB"] = str(folder / "tuning.db")
    results = {}
    if kind == "tasks":
        results["tune"] = usage_of(HONE, "tune", model, "--threads", 1, "--trials", 90 * times)
    results["compile"] = usage_of(HONE, "compile", model, "--threads", 1, "-o", module)
    results["run"] = usage_of(
        HONE, "run", module, model.with_suffix(".npy"), "--output-dir", folder
    )
    return results


def measure_graph(kind: str, times: int, folder: Path) -> dict[str, Usage]:
    model = folder / "model.onnx"
    onnx.save(growing_graph(kind, 20 * times), model)
    flags = ["--untuned", "--threads", 1, "-o", folder / "model.hmod"]
    return {"compile": usage_of(HONE, "compile", model, *flags)}


def measure_growth(kind: str) -> list[Row]:
    costs = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            measure_kind = measure_model if kind in KINDS else measure_graph
            costs.append(measure_kind(kind, times, Path(folder)))
    return [Row(kind, command, cost, costs[1][command]) for command, cost in costs[0].items()]


def write_figures(region: Region, rows: list[Row]) -> None:
    region.write(table(["kind", "command", "seconds", "peak MiB"], map(Row.cells, rows)))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check_scale.py", description=__doc__)
    choices = [*GROUPS, *KINDS, *GRAPHS]
    meaning = f"by default, all; each is one of {', '.join(choices)}"
    parser.add_argument("--kind", choices=choices, action="append", metavar="KIND", help=meaning)
    add_write_flag(parser)
    options = parser.parse_args()
    chosen = options.kind or list(GROUPS)
    if options.write and not set(chosen) <= set(GROUPS):
        parser.error("--write rewrites whole tables, so --kind must be models or graphs")
    require_gnu_time(parser)
    regions = {name: region_to_write(parser, f"scale-{name}") for name in chosen if options.write}
    for name in chosen:
        rows = []
        for kind in GROUPS.get(name, [name]):
            measured = measure_growth(kind)
            print(*measured, sep="\n", flush=True)
            rows += measured
        if name in regions:
            write_figures(regions[name], rows)
