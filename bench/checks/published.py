"""Checks Hone against ONNX Runtime on published models with their published weights.

Each model is fetched from Hugging Face or exported from PyTorch into FOLDER, unless it is there
already. It is compiled once, and that one module runs every input size.
"""

import argparse
import tempfile
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table
from bench.harness.tensors import Inputs, relative_error, run_model, save_inputs
from bench.peers.engines import (
    REFERENCE,
    onnxruntime_session,
    title_and_version,
)
from bench.workloads.published import MODELS


def shape_of(inputs: Inputs) -> str:
    return " x ".join(map(str, next(iter(inputs.values())).shape))


def greatest_error(model: Path, samples: list[Inputs]) -> float:
    session = onnxruntime_session(model)
    errors = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        module = folder / "model.hmod"
        hone("compile", model, "-o", module)
        for inputs in samples:
            actual = run_model(module, save_inputs(inputs, folder), folder)
            errors.append(relative_error(actual, session.run(None, inputs)))
            print(f"{model.stem} on {shape_of(inputs)}: error {errors[-1]:.1e}", flush=True)
    return max(errors)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check_real_models.py", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", choices=MODELS, help="default: all")
    add_write_flag(parser)
    options = parser.parse_args()
    region = region_to_write(parser, "published-models") if options.write else None
    options.folder.mkdir(parents=True, exist_ok=True)
    errors, failed = {}, []
    for name in options.model or MODELS:
        model = options.folder / f"{name}.onnx"
        if not model.exists():
            MODELS[name].write(model)
        if tolerance := MODELS[name].tolerance:
            errors[name] = greatest_error(model, MODELS[name].inputs)
            if not errors[name] <= tolerance:
                failed.append(f"{name} ({tolerance})")
    if failed:
        print(f"beyond their tolerances: {', '.join(failed)}")
        return 1
    if region:
        rows = [
            (f"`{name}`", ", ".join(map(shape_of, MODELS[name].inputs)), f"{error:.1e}")
            for name, error in errors.items()
        ]
        headings = ["model", "shapes of its first input", "greatest relative L2 error"]
        region.write(table(headings, rows), engines=[title_and_version(REFERENCE)])
    return 0
