#!/usr/bin/env python3
"""Compares Hone with ONNX Runtime and other engines on ONNX files: first outputs, then speed.

The engines take turns, so a machine that changes speed treats them alike. A speed-up is the median
over the rounds of the peer's time divided by Hone's. Exits with 1 if a model fails or Hone's
outputs differ from ONNX Runtime's.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from hone_command import hone
from peers import ENGINES, Array, Inputs, Peer, Prepare, prepare_tvm

REFERENCE = "onnxruntime"
MOST_NODES_OF_AN_OPERATOR = 30
NAME_WIDTH = 22


@dataclass
class Result:
    """One model on one number of threads. The dictionaries are keyed by engine."""

    model: str
    kind: str
    threads: int
    tolerance: float
    errors: dict[str, float] = field(default_factory=dict)
    times_ms: dict[str, list[float]] = field(default_factory=dict)
    flops: float = 0
    peak_gflops: float = 0

    def speedup(self, peer: str) -> float:
        rounds = zip(self.times_ms[peer], self.times_ms["hone"], strict=True)
        return statistics.median(theirs / ours for theirs, ours in rounds)

    def share_of_peak(self, engine: str) -> float:
        return self.flops / statistics.median(self.times_ms[engine]) / 1e6 / self.peak_gflops


def random_inputs(graph: onnx.GraphProto, sizes: dict[str, int]) -> Inputs:
    """Floats are normal. Integers are 0 or 1, which serves as an index and as a mask."""
    random = np.random.default_rng(0)
    weights = {weight.name for weight in graph.initializer}
    inputs: Inputs = {}
    for value in (value for value in graph.input if value.name not in weights):
        dims = value.type.tensor_type.shape.dim
        if missing := [dim.dim_param for dim in dims if dim.dim_param not in ("", *sizes)]:
            raise RuntimeError(f"give a size with --dim {missing[0]}=N")
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in dims]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        drawn = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
        inputs[value.name] = np.asarray(drawn, dtype)
    return inputs


def relative_error(actual: list[Array], expected: list[Array]) -> float:
    """In the L2 norm, of the worst output. A wrong shape or a NaN is infinitely wrong."""
    errors = [0.0]
    for ours, theirs in zip(actual, expected, strict=True):
        if ours.shape != theirs.shape:
            return math.inf
        wanted = theirs.astype(np.float64)
        error = float(np.linalg.norm(ours - wanted) / max(float(np.linalg.norm(wanted)), 1e-300))
        errors.append(math.inf if math.isnan(error) else error)
    return max(errors)


def error_of_one_step(graph: onnx.GraphProto, expected: list[Array]) -> float:
    """The error if each element of a dequantised output were one step off, or 0 if there is none.

    One rounding that falls the other way changes others downstream, so two right implementations of
    a quantised network differ by a step in many places.
    """
    scales = {
        node.output[0]: node.input[1] for node in graph.node if node.op_type == "DequantizeLinear"
    }
    weights = {weight.name: weight for weight in graph.initializer}
    moved = []
    for output, values in zip(graph.output, expected, strict=True):
        scale = weights.get(scales.get(output.name, ""))
        moved.append(values if scale is None else values + onnx.numpy_helper.to_array(scale).max())
    error = relative_error(moved, expected)
    return error if math.isfinite(error) else 0


def target_flags(options: argparse.Namespace, threads: int) -> list[object]:
    return ["--target", options.target, "--threads", threads, "--db", options.db]


def engine(name: str, is_network: bool, options: argparse.Namespace) -> Prepare:
    if name != "tvm":
        return ENGINES[name]
    minutes = options.tvm_network if is_network else options.tvm_operator
    return partial(prepare_tvm, options.tvm_logs, 60 * minutes)


def measure(model: Path, threads: int, options: argparse.Namespace, folder: Path) -> Result:
    graph = onnx.load(model, load_external_data=False).graph
    is_network = len(graph.node) > MOST_NODES_OF_AN_OPERATOR
    result = Result(model.stem, "network" if is_network else "operator", threads, options.tolerance)
    inputs = random_inputs(graph, options.sizes)
    used = {dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim}
    files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
    for file, array in zip(files, inputs.values(), strict=True):
        np.save(file, array)

    flags = target_flags(options, threads)
    if budget := options.tune_network if is_network else options.tune_operator:
        dims = [f"--dim={name}={size}" for name, size in options.sizes.items() if name in used]
        hone("tune", model, "--time", budget, *dims, *flags)
    module = folder / "model.hmod"
    hone("compile", model, "-o", module, *flags)
    written = hone("run", module, *files, "--output-dir", folder, "--threads", threads)
    outputs = {"hone": [np.load(output["file"]) for output in written["outputs"]]}

    with ExitStack() as stack:
        peers = {name: stack.enter_context(closing(Peer(name))) for name in options.peers}
        for name, peer in peers.items():
            peer.load(engine(name, is_network, options), model, inputs, threads)
        outputs |= {name: peer.outputs for name, peer in peers.items()}
        result.errors = {
            name: relative_error(outputs[name], outputs[REFERENCE]) for name in outputs
        }
        result.tolerance = max(result.tolerance, error_of_one_step(graph, outputs[REFERENCE]))
        if options.check_only:
            return result
        bench = ["bench", module, "--threads", threads, *(f"--input={file}" for file in files)]
        profile = hone(*bench, "--profile", "--time", "1ms")["results"][0]
        result.flops = sum(kernel["flops"] for kernel in profile["kernels"])
        result.peak_gflops = profile["roofline"]["gflops"]
        result.times_ms = {name: [] for name in outputs}
        for _ in range(options.rounds):
            timing = hone(*bench, "--time", options.turn)["results"][0]
            result.times_ms["hone"].append(timing["median_ms"])
            for name, peer in peers.items():
                result.times_ms[name].append(peer.median_ms(options.turn))
    return result


def print_heading(options: argparse.Namespace) -> None:
    heading = f"{'model':{NAME_WIDTH}} threads    error"
    if not options.check_only:
        heading += "    hone ms  peak"
        heading += "".join(f" | {peer + ' ms':>14}  peak speed-up" for peer in options.peers)
    print(heading)


def print_row(result: Result) -> None:
    row = f"{result.model:{NAME_WIDTH}} {result.threads:7} {result.errors['hone']:8.1e}"
    for engine, times in result.times_ms.items():
        cells = f"{statistics.median(times):10.4f} {result.share_of_peak(engine):5.0%}"
        row += f" {cells}" if engine == "hone" else f" |     {cells} {result.speedup(engine):7.2f}x"
    for engine, error in result.errors.items():
        if error > result.tolerance:
            row += f"  {engine} DIFFERS by {error:.1e}"
    print(row, flush=True)


def print_means(results: list[Result], peers: list[str]) -> None:
    print("\nSpeed-ups: the geometric mean, and the least")
    for kind, threads in sorted({(result.kind, result.threads) for result in results}):
        group = [each for each in results if (each.kind, each.threads) == (kind, threads)]
        speedups = {peer: [each.speedup(peer) for each in group] for peer in peers}
        if len(peers) > 1:
            speedups["the best peer"] = [min(map(each.speedup, peers)) for each in group]
        cells = ", ".join(
            f"{statistics.geometric_mean(ratios):.2f}x ({min(ratios):.2f}x) over {peer}"
            for peer, ratios in speedups.items()
        )
        peak = statistics.median(each.peak_gflops for each in group)
        print(f"{len(group)} {kind}s, {threads} threads, FMA peak {peak:.0f} GFLOP/s: {cells}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="ONNX files, or folders of them")
    add("--threads", default="1,2", help="the numbers of threads to compare at (1,2)")
    add("--peers", default=REFERENCE, help=f"some of {','.join(ENGINES)},tvm")
    add("--tune-operator", metavar="TIME", help="tune each small model first, as in 30s")
    add("--tune-network", metavar="TIME", help="tune each large model first, as in 5m")
    add("--tvm-logs", type=Path, metavar="FOLDER", help="where TVM's runs are kept, to be reused")
    add("--tvm-operator", type=float, default=10, metavar="MINUTES", help="TVM's tuning time (10)")
    add("--tvm-network", type=float, default=45, metavar="MINUTES", help="likewise (45)")
    add("--db", type=Path, help="the tuning database; by default, a new one")
    add("--target", default="cpu", help="Hone's target, which this machine must be able to run")
    add("--dim", action="append", default=[], metavar="NAME=N", help="a symbolic dimension's size")
    add("--check-only", action="store_true", help="compare outputs, and time nothing")
    add("--tolerance", type=float, default=1e-4, help="the relative L2 error allowed (1e-4)")
    add("--rounds", type=int, default=7, help="turns that each engine takes (7)")
    add("--turn", type=float, default=0.25, help="seconds in a turn (0.25)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement there")
    options = parser.parse_args()
    options.peers = list(dict.fromkeys([REFERENCE, *options.peers.split(",")]))
    if unknown := set(options.peers) - {*ENGINES, "tvm"}:
        parser.error(f"unknown peer {unknown.pop()}")
    if "tvm" in options.peers and not options.tvm_logs:
        parser.error("TVM tunes for a long time, so name a folder for its results with --tvm-logs")
    try:
        options.threads = [int(count) for count in options.threads.split(",")]
        options.sizes = {name: int(size) for name, size in (d.rsplit("=", 1) for d in options.dim)}
    except ValueError:
        parser.error("--threads takes N[,N...] and --dim takes NAME=N")
    options.files = []
    for path in options.models:
        found = [path] if path.is_file() else sorted(path.rglob("*.onnx"))
        if not found:
            parser.error(f"{path} is not an ONNX file, and holds none")
        options.files += found
    return options


def main() -> int:
    options = parse_options()
    results: list[Result] = []
    failed = False
    print_heading(options)
    with tempfile.TemporaryDirectory() as folder:
        options.db = options.db or Path(folder) / "tuning.db"
        for threads in options.threads:
            for model in options.files:
                try:
                    results.append(measure(model, threads, options, Path(folder)))
                    print_row(results[-1])
                except RuntimeError as error:
                    print(f"{model.stem:{NAME_WIDTH}} {threads:7} FAILED: {error}", flush=True)
                    failed = True
    if not options.check_only:
        print_means(results, options.peers)
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return int(failed or any(result.errors["hone"] > result.tolerance for result in results))


if __name__ == "__main__":
    sys.exit(main())
