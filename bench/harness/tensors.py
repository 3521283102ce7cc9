"""Gives arrays to Hone, and compares what comes back."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness.command import hone

Array = NDArray[Any]
Inputs = dict[str, Array]

TOLERANCE = 1e-4  # Of `relative_error`, between two right implementations of an f32 model.


def save_inputs(inputs: Inputs, folder: Path) -> list[str]:
    """Returns each as NAME=FILE, which is how `hone` takes it."""
    saved = []
    for number, (name, array) in enumerate(inputs.items()):
        file = folder / f"input_{number}.npy"
        np.save(file, array)
        saved.append(f"{name}={file}")
    return saved


def run_model(
    model: Path, saved: list[str], folder: Path, *flags: object, timeout: float | None = None
) -> list[Array]:
    """Hone's outputs for a model or a module, on inputs from `save_inputs`."""
    written = hone("run", model, *saved, "--output-dir", folder, *flags, timeout=timeout)
    return [np.load(output["file"]) for output in written["outputs"]]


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
