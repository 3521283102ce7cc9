"""Tunes an 8-bit model for the example accelerator, through a tracker. Compares its result with the
CPU's, and gives the share of each convolution's time in which the product unit is busy."""

import argparse
import math
import re
import sys
from collections import defaultdict
from pathlib import Path

from bench.harness.command import BUILD, HONE, hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.loopback_tracker import serving, tracker
from bench.harness.markdown import table
from bench.harness.tensors import relative_error, run_model, save_inputs
from bench.workloads.inputs import load_graph, random_inputs

PRODUCTS_PER_MS = 16 * 16 * 100_000


def busy_shares(model: Path, flags: list[object], times: dict[str, list[float]]) -> list[list[str]]:
    """From the kernels' own sizes and their measured times. Padding is no useful work."""
    shares = defaultdict(list)
    schedules = hone("show", model, *flags, "--stage", "schedule")["parts"]
    offloaded = {part["kernel"] for part in schedules if part["text"].startswith("offload")}
    for part in hone("show", model, *flags, "--stage", "kernels")["parts"]:
        if part["kernel"] not in offloaded:
            continue
        (line,) = [line for line in part["text"].splitlines() if "= sum(" in line]
        extents = [int(extent) for extent in re.findall(r"\w < (\d+)", line)]
        ideal = math.prod(extents) / PRODUCTS_PER_MS
        shares[f"{extents[-2]} by {extents[-1]}"].append([ideal / t for t in times[part["kernel"]]])
    return [
        [
            name,
            str(len(rows)),
            *(f"{min(each):.0%} to {max(each):.0%}" for each in zip(*rows, strict=True)),
        ]
        for name, rows in sorted(shares.items())
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.studies.accelerator", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--plugin", type=Path, default=BUILD / "tests/libnpu.so")
    parser.add_argument("--time", default="3m", help="of tuning (3m)")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "accelerator") if options.write else None
    with tracker() as fleet:
        flags = ["--plugin", options.plugin, "--tracker", fleet.address, "--key", "board"]
        runner = [HONE.with_name("hone-runner"), *flags, "--device", "npu"]
        with serving(runner, fleet.folder / "runner.log", "registered"):
            report = hone("tune", options.model, *flags, "--time", options.time)
            if report["not_reached"] or any(report["failed"].values()):
                sys.exit(f"not reached: {report['not_reached']}; failed: {report['failed']}")
            times = {
                task["name"]: [task["default_ms"], task["best_ms"]] for task in report["tasks"]
            }
            rows = busy_shares(options.model, flags, times)
            saved = save_inputs(random_inputs(load_graph(options.model), {}), fleet.folder)
            actual = run_model(options.model, saved, fleet.folder, *flags)
            error = relative_error(actual, run_model(options.model, saved, fleet.folder))
    figures = table(["filter", "kernels", "busy, by default", "busy, tuned"], rows)
    summary = f"After {report['trials']} trials, the result differs from the CPU's by {error:.2g}."
    print(figures, summary, sep="\n")
    if region:
        region.write(figures, summary)


if __name__ == "__main__":
    main()
