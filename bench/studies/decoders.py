"""Compares untuned decoders with ONNX Runtime, for a prompt and for one new token.

Each model is compiled once with no flag, and that module serves every size. FOLDER holds
Optimum's exports, which these commands make:

    optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct FOLDER/smollm2
    optimum-cli export onnx -m openai/whisper-tiny FOLDER/whisper
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import Region, add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.tensors import TOLERANCE, relative_error, run_model, save_inputs
from bench.harness.timing import module_timer, speedup, take_turns
from bench.peers.engines import (
    REFERENCE,
    prepare_onnxruntime,
    title_and_version,
)
from bench.peers.process import Peer
from bench.workloads.decoders import DECODERS, inputs_for

TURN_SECONDS = 0.3


@dataclass(frozen=True)
class Row:
    model: str
    threads: int
    new: int
    past: int
    error: float
    hone_ms: float
    peer_ms: float
    speedup: float

    def __str__(self) -> str:
        case = f"{self.model:8} {self.threads:7} {self.new:4} {self.past:4}"
        return (
            f"{case} {self.error:8.1e} {self.hone_ms:9.2f} {self.peer_ms:15.2f} {self.speedup:8.2f}"
        )


def measure(name: str, model: Path, threads: int, rounds: int, folder: Path) -> Iterator[Row]:
    module = folder / "model.hmod"
    hone("compile", model, "-o", module, "--untuned", "--threads", threads)
    for new, past in DECODERS[name].sizes:
        inputs = inputs_for(model, DECODERS[name].make_inputs, new, past)
        saved = save_inputs(inputs, folder)
        outputs = run_model(module, saved, folder)
        with Peer(REFERENCE) as peer:
            peer.load(prepare_onnxruntime, model, inputs, threads)
            timers = {
                "hone": module_timer(module, saved, TURN_SECONDS),
                REFERENCE: peer.timer(TURN_SECONDS),
            }
            ours, theirs = take_turns(timers, rounds).values()
        error = relative_error(outputs, peer.outputs)
        medians = statistics.median(ours), statistics.median(theirs)
        yield Row(name, threads, new, past, error, *medians, speedup(ours, theirs))


def write_figures(region: Region, rows: list[Row]) -> None:
    headings = ["model", "threads", "new tokens", "past tokens", "Hone, ms", "ONNX Runtime, ms"]
    cells = [
        [f"`{row.model}`", row.threads, row.new, row.past]
        + [three_digits(row.hone_ms), three_digits(row.peer_ms), f"{row.speedup:.2f}"]
        for row in rows
    ]
    region.write(
        table([*headings, "speed-up"], cells),
        f"The greatest relative L2 error is {max(row.error for row in rows):.1e}.",
        engines=[title_and_version(REFERENCE)],
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m bench.studies.decoders",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=DECODERS, help="default: all")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each engine takes")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "decoders") if options.write else None
    models = {name: options.folder / DECODERS[name].file for name in options.model or DECODERS}
    for model in models.values():
        if not model.is_file():
            parser.error(f"there is no {model}; --help says how to export it")
    rows = []
    print("model    threads  new past    error   hone ms  onnxruntime ms speed-up")
    for name, model in models.items():
        for threads in options.threads:
            with tempfile.TemporaryDirectory() as folder:
                for row in measure(name, model, threads, options.rounds, Path(folder)):
                    print(row, flush=True)
                    rows.append(row)
    if any(row.error > TOLERANCE for row in rows):
        return 1
    if region:
        write_figures(region, rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
