"""Tunes each model for one thread without Winograd, and gives its share of the FMA peak.

The peak is a register tile that multiplies data in L1. It is timed in alternation with the model,
so that a busy neighbour slows both.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table, three_digits
from bench.harness.timing import bench_module

ROWS, DEPTH, REPEATS = 6, 64, 4000


def build_peak(target: Path, folder: Path) -> tuple[Path, float]:
    """The module, and its operations."""
    features = json.loads(target.read_text())["features"]
    lanes = 16 if "avx512f" in features else 8 if "avx" in features else 4
    columns = lanes * (2 if lanes == 8 else 4)
    inputs = f"a: f32[{DEPTH}, {ROWS}], b: f32[{DEPTH}, {columns}]"
    result = f"f32[{ROWS}, {columns}]"
    program, module = folder / "peak.hone", folder / "peak.hmod"
    program.write_text(
        f"kernel peak({inputs}) -> (y: {result}) {{\n"
        f"  y[i, j] = sum(a[r, i] * b[r, j] for s < {REPEATS}, r < {DEPTH})\n}}\n"
        f"fn main({inputs}) -> {result} {{ return peak(a, b) }}\n"
    )
    flags = ["--target", target, "--db", folder / "peak.db"]
    hone("tune", program, "--time", "3s", *flags)
    hone("compile", program, "-o", module, *flags)
    return module, 2 * ROWS * columns * DEPTH * REPEATS


def main() -> None:
    parser = argparse.ArgumentParser("scripts/share_of_peak.py", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--time", help="tune each model for this long, as in 30s")
    parser.add_argument("--db", type=Path, help="the tuning database; by default, a new one")
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "share-of-peak") if options.write else None
    rows, peaks = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        target = folder / "target.json"
        described = hone("target", "--threads", 1)
        if options.avx2:
            described["features"] = [each for each in described["features"] if "512" not in each]
        target.write_text(json.dumps(described))
        peak, peak_operations = build_peak(target, folder)
        flags = ["--target", target, "--db", options.db or folder / "tuning.db", "--no-winograd"]
        module = folder / "model.hmod"
        print(f"{'model':22}        ms  peak GFLOP/s  share (95% interval)")
        for model in options.models:
            if options.time:
                hone("tune", model, "--time", options.time, *flags)
            hone("compile", model, "-o", module, *flags)
            kernels = bench_module(module, [], "--profile", "--time", "1ms")["kernels"]
            work = sum(kernel["flops"] for kernel in kernels) / peak_operations
            base, timed = hone("bench", peak, module, "--time", "1s")["results"]
            share, low, high = (work / timed["ratio"][key] for key in ("median", "high", "low"))
            gflops = peak_operations / base["median_ms"] / 1e6
            print(
                f"{model.stem:22} {timed['median_ms']:9.3f} {gflops:13.1f}"
                f" {share:6.1%} ({low:.1%} to {high:.1%})",
                flush=True,
            )
            rows.append((f"`{model.stem}`", three_digits(timed["median_ms"]), f"{share:.0%}"))
            peaks.append(gflops)
    if region:
        heading = f"share of the FMA peak, of {statistics.median(peaks):.0f} GFLOP/s"
        region.write(table(["model", "ms", heading], rows))
