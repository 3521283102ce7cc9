"""The checks of scripts/fleet-aarch64, which builds and installs what they need."""

import argparse
import os
import tempfile
from pathlib import Path

from bench.harness.command import ROOT, hone
from bench.harness.loopback_tracker import serving, tracker
from bench.harness.tensors import TOLERANCE, relative_error, run_model, save_inputs
from bench.peers.engines import (
    onnxruntime_session,
)
from bench.workloads.inputs import load_graph, random_inputs

MOST_BYTES = 10_000_000
TRIALS = 4
CONVOLUTION = ROOT / "examples/convolution.hone"
STENCIL = ROOT / "examples/problems/stencil.toml"


def require(holds: bool, finding: str) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {finding}", flush=True)
    if not holds:
        raise SystemExit(1)


def check_tuning(model: Path, *flags: str) -> None:
    report = hone("tune", model, *flags, "--trials", TRIALS)
    failed = sum(report["failed"].values())
    require(
        report["trials"] == TRIALS and failed == 0,
        f"it made {report['trials']} trials of {model.name}, and {failed} failed",
    )


def check_outputs(model: Path, pool: list[str], folder: Path) -> None:
    inputs = random_inputs(load_graph(model), {})
    actual = run_model(model, save_inputs(inputs, folder), folder, *pool)
    error = relative_error(actual, onnxruntime_session(model).run(None, inputs))
    require(error < TOLERANCE, f"{model.name} is within {error:.1e} of ONNX Runtime")


def check_compiling_alone(expected: Path, database: Path) -> None:
    """Comes last, since it leaves this process with one CPU."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    module = expected.with_name("alone.hmod")
    flags = ["--target", "pi5", "--db", str(database), "--require-tuned"]
    hone("compile", CONVOLUTION, *flags, "-o", module)
    require(
        module.read_bytes() == expected.read_bytes(),
        "with one core, no tracker and a copy of the database, compiling gives the same bytes",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cross_build", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    arguments = parser.parse_args()
    runner = arguments.cross_build / "bin/hone-runner"
    size = runner.stat().st_size
    require(size < MOST_BYTES, f"the thin runner takes {size / 1e6:.1f} MB")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with tracker() as lab:
            pool = ["--tracker", lab.address, "--key", "pi5"]
            qemu = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", arguments.cross_build / "sysroot"]
            # An emulator's speed says nothing of a clock's.
            command = [*qemu, runner, *pool, "--max-drift", "0"]
            with serving(command, folder / "runner.log", "registered"):
                (device,) = hone("devices", *pool)["devices"]
                require(
                    device["target_details"]["triple"].startswith("aarch64"),
                    f"it registers as {device['target']}",
                )
                check_tuning(CONVOLUTION, *pool)
                check_tuning(STENCIL, *pool, "--dim", "n=67")
                if arguments.model:
                    check_outputs(arguments.model, pool, folder)
                hone("compile", CONVOLUTION, *pool, "--require-tuned", "-o", folder / "pool.hmod")
            hone("db", "backup", folder / "copy.db")
        check_compiling_alone(folder / "pool.hmod", folder / "copy.db")


if __name__ == "__main__":
    main()
