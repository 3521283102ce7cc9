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
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import onnx

from bench.harness.command import ROOT, hone
from bench.harness.figures import Region, region_to_write, require_region
from bench.harness.markdown import rewrite_region
from bench.harness.tensors import TOLERANCE, Array, relative_error, run_model, save_inputs
from bench.harness.timing import bench_module, module_timer, take_turns
from bench.peers.engines import (
    ENGINES,
    READY_TO_RUN,
    REFERENCE,
    title_and_version,
)
from bench.peers.metaschedule import prepare_tvm, result_after
from bench.peers.process import Peer, Prepare
from bench.studies.peer_tables import TABLES, UNTUNED, Result, headline
from bench.workloads.inputs import add_dim_flag, find_models, load_graph, random_inputs

README = ROOT / "README.md"
MOST_NODES_OF_AN_OPERATOR = 30
NAME_WIDTH = 22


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


def tvm_seconds(kind: str, options: argparse.Namespace) -> float:
    return 60 * float(options.tvm_network if kind == "network" else options.tvm_operator)


def preparer(peer: str, kind: str, options: argparse.Namespace) -> Prepare:
    if peer == "tvm":
        return partial(prepare_tvm, options.tvm_logs, tvm_seconds(kind, options))
    return READY_TO_RUN[peer]


def measure(model: Path, threads: int, options: argparse.Namespace, folder: Path) -> Result:
    graph = load_graph(model)
    kind = "network" if len(graph.node) > MOST_NODES_OF_AN_OPERATOR else "operator"
    result = Result(model.stem, kind, threads, options.tolerance)
    inputs = random_inputs(graph, dict(options.dim))
    saved = save_inputs(inputs, folder)

    flags = ["--target", options.target, "--threads", threads, "--db", options.db]
    result.tuning = options.tune_network if kind == "network" else options.tune_operator
    if result.tuning:
        used = {dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim}
        dims = [f"--dim={name}={size}" for name, size in dict(options.dim).items() if name in used]
        hone("tune", model, "--time", result.tuning, *dims, *flags)
    module = folder / "model.hmod"
    hone("compile", model, "-o", module, *flags)
    outputs = {"hone": run_model(module, saved, folder, "--threads", threads)}

    with ExitStack() as stack:
        timers = {"hone": module_timer(module, saved, options.turn, "--threads", threads)}
        if options.gain:
            untuned = folder / "untuned.hmod"
            hone("compile", model, "-o", untuned, "--untuned", *flags)
            timers[UNTUNED] = module_timer(untuned, saved, options.turn, "--threads", threads)
        for name in options.peers:
            peer = stack.enter_context(Peer(name))
            peer.load(preparer(name, kind, options), model, inputs, threads)
            outputs[name], timers[name] = peer.outputs, peer.timer(options.turn)
        expected = outputs[REFERENCE]
        result.errors = {name: relative_error(each, expected) for name, each in outputs.items()}
        result.tolerance = max(result.tolerance, error_of_one_step(graph, expected))
        if options.check_only:
            return result
        profile = bench_module(module, saved, "--threads", threads, "--profile", "--time", "1ms")
        result.flops = sum(kernel["flops"] for kernel in profile["kernels"])
        result.peak_gflops = profile["roofline"]["gflops"]
        result.times_ms = take_turns(timers, options.rounds)
    if "tvm" in options.peers:
        seconds = tvm_seconds(kind, options)
        result.tvm_tuning = result_after(model, threads, seconds, options.tvm_logs)
    return result


def print_heading(options: argparse.Namespace) -> None:
    heading = f"{'model':{NAME_WIDTH}} threads    error"
    if not options.check_only:
        heading += "    hone ms  peak"
        others = [UNTUNED, *options.peers] if options.gain else options.peers
        heading += "".join(f" | {other + ' ms':>14}  peak speed-up" for other in others)
    print(heading)


def print_row(result: Result) -> None:
    row = f"{result.model:{NAME_WIDTH}} {result.threads:7} {result.errors['hone']:8.1e}"
    for engine in result.times_ms:
        cells = f"{result.median_ms(engine):10.4f} {result.share_of_peak(engine):5.0%}"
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
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="ONNX files, or folders of them")
    add("--threads", default="1,2", help="the numbers of threads to compare at (1,2)")
    add("--peers", default=REFERENCE, help=f"some of {','.join(ENGINES)}")
    add("--tune-operator", metavar="TIME", help="tune each small model first, as in 30s")
    add("--tune-network", metavar="TIME", help="tune each large model first, as in 5m")
    add("--gain", action="store_true", help="also time Hone's untuned module")
    add("--tvm-logs", type=Path, metavar="FOLDER", help="where TVM's runs are kept, to be reused")
    add("--tvm-operator", type=float, default=10, metavar="MINUTES", help="TVM's tuning time (10)")
    add("--tvm-network", type=float, default=45, metavar="MINUTES", help="likewise (45)")
    add("--db", type=Path, help="the tuning database; by default, a new one")
    add("--target", default="cpu", help="Hone's target, which this machine must be able to run")
    add_dim_flag(parser)
    add("--check-only", action="store_true", help="compare outputs, and time nothing")
    add("--tolerance", type=float, default=TOLERANCE, help="the relative L2 error allowed (1e-4)")
    add("--rounds", type=int, default=7, help="turns that each engine takes (7)")
    add("--turn", type=float, default=0.25, help="seconds in a turn (0.25)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement there")
    add("--write", choices=TABLES, help="rewrite this table of the manual")
    options = parser.parse_args()
    options.peers = list(dict.fromkeys([REFERENCE, *options.peers.split(",")]))
    if unknown := set(options.peers) - set(ENGINES):
        parser.error(f"unknown peer {unknown.pop()}")
    if "tvm" in options.peers and not options.tvm_logs:
        parser.error("TVM tunes for a long time, so name a folder for its results with --tvm-logs")
    try:
        options.threads = [int(count) for count in options.threads.split(",")]
    except ValueError:
        parser.error("--threads takes N[,N...]")
    options.files = find_models(parser, options.models)
    if options.write and options.check_only:
        parser.error("--write needs times, which --check-only does not take")
    if options.write in ("tvm", "large-products") and "tvm" not in options.peers:
        parser.error(f"--write {options.write} needs --peers tvm")
    if options.write in ("networks", "held-out") and not options.gain:
        parser.error(f"--write {options.write} needs --gain")
    if options.write == "peers":
        require_region(parser, README, "headline")
    options.region = region_to_write(parser, options.write) if options.write else None
    return options


def write_figures(region: Region, results: list[Result], peers: list[str]) -> None:
    engines = list(map(title_and_version, peers))
    region.write(*TABLES[region.name](results, peers), engines=engines)
    if region.name == "peers":
        rewrite_region(README, "headline", headline(results, peers))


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
    if failed or any(result.errors["hone"] > result.tolerance for result in results):
        return 1
    if options.region:
        write_figures(options.region, results, options.peers)
    return 0


if __name__ == "__main__":
    sys.exit(main())
