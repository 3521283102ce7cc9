"""Shows how time and memory grow from a usual model to one ten times its size."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from growing_graphs import GRAPHS, growing_graph
from hone_command import HONE
from onnx import TensorProto, helper, numpy_helper


def save_layers(path: Path, widths: list[int], rows: int | str) -> None:
    """Five nodes a layer, with weights in a file of their own, and an input beside them."""
    nodes, weights = [], []
    for n, (inner, outer) in enumerate(zip(widths, widths[1:], strict=False)):
        for name, shape in {f"w{n}": (inner, outer), f"b{n}": (outer,)}.items():
            values = np.random.default_rng(n).random(shape, np.float32) / inner
            weights.append(numpy_helper.from_array(values, name))
        nodes += [
            helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"product{n}"]),
            helper.make_node("Add", [f"product{n}", f"b{n}"], [f"sum{n}"]),
            helper.make_node("Sigmoid", [f"sum{n}"], [f"gate{n}"]),
            helper.make_node("Mul", [f"sum{n}", f"gate{n}"], [f"gated{n}"]),
            helper.make_node("Softmax", [f"gated{n}"], [f"x{n + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [rows, widths[n]])
        for n in (0, len(widths) - 1)
    )
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.data")
    np.save(path.with_suffix(".npy"), np.ones((4, widths[0]), np.float32))


# What grows, with the widths of the layers at a given multiple of the usual size.
KINDS: dict[str, Callable[[int], list[int]]] = {
    "nodes": lambda times: [32] * (100 * times + 1),
    "weights": lambda times: [1024] * (25 * times + 1),
    "tasks": lambda times: [16 + n for n in range(15 * times + 1)],  # Two tasks a layer.
}


def measure(*arguments: object) -> tuple[float, float]:
    """The command's seconds, and the peak MiB of its largest process."""
    started = time.monotonic()
    with tempfile.NamedTemporaryFile("r") as peak:
        # A process that was forked from this one would report this one's peak.
        command = ["time", "--format=%M", f"--output={peak.name}", str(HONE), *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True)
        return time.monotonic() - started, int(peak.read()) / 1024


def measure_model(kind: str, times: int, folder: Path) -> dict[str, tuple[float, float]]:
    model, module = folder / "model.onnx", folder / "model.hmod"
    save_layers(model, KINDS[kind](times), "rows" if kind == "nodes" else 4)
    os.environ["HONE_DB"] = str(folder / "tuning.db")
    results = {}
    if kind == "tasks":
        results["tune"] = measure("tune", model, "--threads", 1, "--trials", 90 * times)
    results["compile"] = measure("compile", model, "--threads", 1, "-o", module)
    results["run"] = measure("run", module, model.with_suffix(".npy"), "--output-dir", folder)
    return results


def measure_graph(kind: str, times: int, folder: Path) -> dict[str, tuple[float, float]]:
    model = folder / "model.onnx"
    onnx.save(growing_graph(kind, 20 * times), model)
    flags = ["--untuned", "--threads", 1, "-o", folder / "model.hmod"]
    return {"compile": measure("compile", model, *flags)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = [*KINDS, *GRAPHS]
    parser.add_argument("--kind", choices=kinds, action="append", help="by default, all")
    for kind in parser.parse_args().kind or kinds:
        measure_kind = measure_model if kind in KINDS else measure_graph
        sizes = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                sizes.append(measure_kind(kind, times, Path(folder)))
        for command, (seconds, peak) in sizes[0].items():
            more_seconds, higher_peak = sizes[1][command]
            print(
                f"{kind:21}{command:8}{seconds:7.2f} to {more_seconds:7.2f} s",
                f"({more_seconds / seconds:4.1f}x){peak:7.0f} to {higher_peak:5.0f} MiB",
                f"({higher_peak / peak:4.1f}x)",
                flush=True,
            )


if __name__ == "__main__":
    main()
