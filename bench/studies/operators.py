"""Compares untuned Hone with ONNX Runtime on every supported operator: first outputs, then speed.

The two take turns. A speed-up is the median over the rounds of ONNX Runtime's time divided by
Hone's. Exits with 1 if a case fails, differs, or is under the least speed-up allowed.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.harness.command import hone
from bench.harness.figures import Region, add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import Array, relative_error, run_model, save_inputs
from bench.harness.timing import module_timer, speedup, take_turns
from bench.peers.engines import (
    REFERENCE,
    prepare_onnxruntime,
    title_and_version,
)
from bench.peers.process import Peer
from bench.workloads.operator_cases import Case, all_cases

NAME_WIDTH = 28
SLOWEST_IN_THE_TABLE = 10


@dataclass(frozen=True)
class Row:
    case: str
    hone_us: float
    peer_us: float
    speedup: float


def tolerance_for(expected: list[Array]) -> float:
    """A 16-bit float has three digits, and a few 8-bit codes may round the other way."""
    return 1e-3 if any(output.dtype in (np.float16, np.uint8) for output in expected) else 1e-5


def check(case: Case, folder: Path, peer: Peer, options: argparse.Namespace) -> None:
    """Writes both engines' models, compiles Hone's, and checks its outputs."""
    folder.mkdir(parents=True, exist_ok=True)
    model, inputs = case.model()
    onnx.save(model, folder / "model.onnx")
    onnx.save(case.model(for_peer=True)[0], folder / "peer.onnx")
    module, threads = folder / "model.hmod", f"--threads={options.threads}"
    target = f"--target={options.target}"
    hone("compile", folder / "model.onnx", "-o", module, "--untuned", target, threads)
    outputs = run_model(module, save_inputs(inputs, folder), folder, threads)
    peer.load(prepare_onnxruntime, folder / "peer.onnx", inputs, options.threads)
    error = relative_error(outputs, peer.outputs)
    if error > tolerance_for(peer.outputs):
        raise RuntimeError(f"the outputs differ by {error:.1e}")


def measure(case: Case, folder: Path, peer: Peer, options: argparse.Namespace) -> Row:
    """Times what `check` left in the folder, and prints the row."""
    _, inputs = case.model()
    peer.load(prepare_onnxruntime, folder / "peer.onnx", inputs, options.threads)
    saved, threads = save_inputs(inputs, folder), f"--threads={options.threads}"
    timers = {
        "hone": module_timer(folder / "model.hmod", saved, options.turn, threads),
        REFERENCE: peer.timer(options.turn),
    }
    ours, theirs = take_turns(timers, options.rounds).values()
    hone_us, peer_us = (1e3 * statistics.median(times) for times in (ours, theirs))
    ratio = speedup(ours, theirs)
    remark = "  SLOW" if ratio < options.least else ""
    print(f"{case.name:{NAME_WIDTH}} {hone_us:10.1f} {peer_us:15.1f} {ratio:8.2f}{remark}")
    return Row(case.name, hone_us, peer_us, ratio)


def summary(rows: list[Row], least: float) -> str:
    ratios = [row.speedup for row in rows]
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    losses, slow = (sum(ratio < bound for ratio in ratios) for bound in (1, least))
    return (
        f"Over {len(rows)} cases, the speed-up has a geometric mean of {mean:.2f} and a median of"
        f" {median:.2f}.\nIt is under 1 in {losses} of them, and under {least} in {slow}."
    )


def write_figures(region: Region, rows: list[Row], least: float) -> None:
    cells = [
        (
            f"`{row.case}`",
            three_digits(row.hone_us),
            three_digits(row.peer_us),
            f"{row.speedup:.2f}",
        )
        for row in sorted(rows, key=lambda row: row.speedup)[:SLOWEST_IN_THE_TABLE]
    ]
    slowest = table(["the slowest cases", "Hone, µs", "ONNX Runtime, µs", "speed-up"], cells)
    region.write(summary(rows, least), slowest, engines=[title_and_version(REFERENCE)])


def passing(cases: list[Case], step: Callable[[Case], object]) -> list[Case]:
    """Reports the cases on which `step` fails, and returns the others."""
    passed = []
    for case in cases:
        try:
            step(case)
            passed.append(case)
        except RuntimeError as error:
            print(f"{case.name:{NAME_WIDTH}} FAILED: {error}")
    return passed


def sweep(cases: list[Case], root: Path, peer: Peer, options: argparse.Namespace) -> bool:
    good = cases
    if options.only != "time":
        good = passing(good, lambda case: check(case, root / case.name, peer, options))
    if options.only == "check":
        print(f"{len(good)} of {len(cases)} cases agree with ONNX Runtime")
        return len(good) == len(cases)
    print(f"{'case':{NAME_WIDTH}}    hone us  onnxruntime us speed-up")
    rows: list[Row] = []
    passing(good, lambda case: rows.append(measure(case, root / case.name, peer, options)))
    if rows:
        print(f"\n{summary(rows, options.least)}")
    if len(rows) < len(cases):
        return False
    if options.region:
        write_figures(options.region, rows, options.least)
    return all(row.speedup >= options.least for row in rows)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.studies.operators", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="operators or cases, as regular expressions; by default, all")
    add("--threads", type=int, default=1, help="threads for each engine (1)")
    add("--target", default="cpu", help="Hone's target, which this machine must be able to run")
    add("--folder", type=Path, help="keep the models, inputs and modules there")
    add("--only", choices=["check", "time"], help="`time` takes what `check` left in --folder")
    add("--rounds", type=int, default=3, help="turns that each engine takes (3)")
    add("--turn", type=float, default=0.01, help="seconds in a turn (0.01)")
    add("--least", type=float, default=0.9, help="the least speed-up allowed (0.9)")
    add_write_flag(parser)
    options = parser.parse_args()
    if options.write and options.only == "check":
        parser.error("--write needs times, which --only check does not take")
    options.region = region_to_write(parser, "operators") if options.write else None
    if options.only == "time" and not options.folder:
        parser.error("--only time needs the --folder that --only check filled")
    cases = all_cases()
    chosen = set()
    for pattern in options.names or [".*"]:
        found = {
            case.name
            for case in cases
            if re.fullmatch(pattern, case.name) or re.fullmatch(pattern, case.operator)
        }
        if not found:
            parser.error(f"no operator or case is named {pattern}")
        chosen |= found
    options.cases = [case for case in cases if case.name in chosen]
    return options


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch, Peer(REFERENCE) as peer:
        return int(not sweep(options.cases, options.folder or Path(scratch), peer, options))


if __name__ == "__main__":
    sys.exit(main())
