#!/usr/bin/env python3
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
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from benchmark import relative_error
from hone_command import hone
from operator_cases import Case, all_cases
from peers import Array, Peer, prepare_onnxruntime

NAME_WIDTH = 28


def input_files(folder: Path) -> list[str]:
    return [f"{file.stem}={file}" for file in sorted(folder.glob("inputs/*.npy"))]


def load_peer(peer: Peer, folder: Path, threads: int) -> None:
    inputs = {file.stem: np.load(file) for file in folder.glob("inputs/*.npy")}
    peer.load(prepare_onnxruntime, folder / "peer.onnx", inputs, threads)


def tolerance_for(expected: list[Array]) -> float:
    """A 16-bit float has three digits, and a few 8-bit codes may round the other way."""
    return 1e-3 if any(output.dtype in (np.float16, np.uint8) for output in expected) else 1e-5


def prepare(case: Case, folder: Path, peer: Peer, options: argparse.Namespace) -> None:
    """Writes the models and their inputs, compiles Hone's, and checks its outputs."""
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("inputs/*.npy"):
        stale.unlink()
    model, inputs = case.model()
    onnx.save(model, folder / "model.onnx")
    onnx.save(case.model(for_peer=True)[0], folder / "peer.onnx")
    for name, array in inputs.items():
        np.save(folder / "inputs" / name, array)
    module, threads = folder / "model.hmod", f"--threads={options.threads}"
    target = f"--target={options.target}"
    hone("compile", folder / "model.onnx", "-o", module, "--untuned", target, threads)
    written = hone("run", module, *input_files(folder), "--output-dir", folder, threads)
    load_peer(peer, folder, options.threads)
    error = relative_error([np.load(output["file"]) for output in written["outputs"]], peer.outputs)
    if error > tolerance_for(peer.outputs):
        raise RuntimeError(f"the outputs differ by {error:.1e}")


def measure(folder: Path, peer: Peer, options: argparse.Namespace) -> float:
    """Prints the case's row, and returns its speed-up."""
    load_peer(peer, folder, options.threads)
    bench = ["bench", folder / "model.hmod", "--threads", options.threads, "--time", options.turn]
    bench += [f"--input={file}" for file in input_files(folder)]
    rounds = [
        (hone(*bench)["results"][0]["median_ms"], peer.median_ms(options.turn))
        for _ in range(options.rounds)
    ]
    speedup: float = statistics.median(theirs / ours for ours, theirs in rounds)
    ours, theirs = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    remark = "  SLOW" if speedup < options.least else ""
    print(f"{folder.name:{NAME_WIDTH}} {ours:10.1f} {theirs:15.1f} {speedup:8.2f}{remark}")
    return speedup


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
        good = passing(good, lambda case: prepare(case, root / case.name, peer, options))
    if options.only == "check":
        print(f"{len(good)} of {len(cases)} cases agree with ONNX Runtime")
        return len(good) == len(cases)
    print(f"{'case':{NAME_WIDTH}}    hone us  onnxruntime us speed-up")
    speedups: list[float] = []
    passing(good, lambda case: speedups.append(measure(root / case.name, peer, options)))
    slow = sum(speedup < options.least for speedup in speedups)
    if speedups:
        print(
            f"\n{len(speedups)} cases: geometric mean {statistics.geometric_mean(speedups):.2f},"
            f" least {min(speedups):.2f}, {slow} under {options.least}"
        )
    return len(speedups) == len(cases) and slow == 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="operators or cases, as regular expressions; by default, all")
    add("--threads", type=int, default=1, help="threads for each engine (1)")
    add("--target", default="cpu", help="Hone's target, which this machine must be able to run")
    add("--folder", type=Path, help="keep the models, inputs and modules there")
    add("--only", choices=["check", "time"], help="`time` takes what `check` left in --folder")
    add("--rounds", type=int, default=3, help="turns that each engine takes (3)")
    add("--turn", type=float, default=0.01, help="seconds in a turn (0.01)")
    add("--least", type=float, default=0.9, help="the least speed-up allowed (0.9)")
    options = parser.parse_args()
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
    with tempfile.TemporaryDirectory() as scratch, closing(Peer("onnxruntime")) as peer:
        return int(not sweep(options.cases, options.folder or Path(scratch), peer, options))


if __name__ == "__main__":
    sys.exit(main())
