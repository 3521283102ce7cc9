"""Checks Hone on this machine's GPU, tunes it, and compares its speed with PyTorch's.

Each part takes at most --minutes. Both sides replay a graph of about a millisecond of calls, and
are timed by the device's events. Exits with 1 if a test fails, a result differs from PyTorch's in
f64, or time runs out. It says whether each aim for speed is met. The output folder gets the
database, its export, the target and each part's figures.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from bench.harness.command import BUILD, HONE, hone, hone_text
from bench.harness.tensors import TOLERANCE, Array, relative_error, run_model, save_inputs
from bench.harness.timing import bench_module
from bench.peers.torch_timing import torch_ms
from bench.workloads.gpu_operators import Workload
from bench.workloads.gpu_parts import PARTS, Case, Part, shrunk

NARROW_TOLERANCE = 1e-2  # Of `relative_error`, where factors have 10 bits.
SUITES = ["GpuKernels", "GpuWinograd", "RandomGpuSchedules"]
CUDA_SUITES = ["RandomMatrixSchedules"]
# For each type of factor, the type of its sums. Together they use every matrix instruction.
SUM_TYPES = {"f16": "f32", "bf16": "f32", "i8": "i32", "u8": "i32", "f32": "f32"}
PRODUCT = """kernel product(a: {0}[m, k], b: {0}[n, k]) -> (y: {1}[m, n]) {{
  y[i, j] = sum({1}(a[i, r]) * {1}(b[j, r]) for r < k)
}}
fn main(a: {0}[{2}, {2}], b: {0}[{2}, {2}]) {{ return product(a, b) }}
"""


def run_torch(workload: Workload, device: str, tf32: bool) -> tuple[Array, float]:
    """The result in f64, and the milliseconds of a call in the workload's own type."""
    tensors = [each.to(device) for each in [*workload.inputs.values(), *workload.weights]]
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    expected = workload.reference(*(each.double() for each in tensors)).cpu().numpy()
    return expected, torch_ms(lambda: workload.reference(*tensors), device)


def verdict(ratio: float, aim: float | None) -> str:
    return (
        "" if aim is None else f"  the aim of {aim:.2f}x is {'met' if ratio >= aim else 'MISSED'}"
    )


@dataclass
class Run:
    """One part of the check. A failure costs only its own step."""

    options: argparse.Namespace
    name: str
    start: float = field(default_factory=time.monotonic)
    results: dict[str, dict[str, Any]] = field(default_factory=dict)

    def seconds_left(self) -> float:
        return float(max(1, self.start + 60 * self.options.minutes - time.monotonic()))

    def target_flags(self, tf32: bool) -> list[object]:
        flags = ["--target", self.options.device, "--db", self.options.output / "tuning.db"]
        return [*flags, "--precision", "tf32"] if tf32 else flags

    def note(self, step: str, **figures: object) -> None:
        self.results.setdefault(step, {}).update(figures)
        (self.options.output / f"{self.name}.json").write_text(json.dumps(self.results, indent=2))

    def fail(self, step: str, problem: object) -> None:
        print(f"{step:18} FAILED: {problem}", flush=True)
        self.note(step, problem=str(problem))

    def passes(self) -> bool:
        return not any("problem" in result for result in self.results.values())

    def execute(self, step: str, command: list[object], seconds: float, **settings: str) -> None:
        try:
            words = list(map(str, command))
            subprocess.run(words, env=os.environ | settings, timeout=seconds, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            self.fail(step, error)
        else:
            print(f"{step:18} passed", flush=True)
            self.note(step)

    def test(self, program: Path) -> None:
        """Each step is a process, since a fault spoils every later call of its driver."""
        options = self.options
        with tempfile.TemporaryDirectory() as folder:
            for factor, total in SUM_TYPES.items():
                model = Path(folder, f"{factor}.hone")
                model.write_text(PRODUCT.format(factor, total, 32 if options.small else 1040))
                command = [HONE, "verify", model, "--untuned", *self.target_flags(tf32=True)]
                self.execute(f"product_{factor}", command, self.seconds_left() / 8)
        suites = SUITES + (CUDA_SUITES if options.device.startswith("cuda") else [])
        for done, suite in enumerate(suites):
            self.execute(
                suite,
                [program, "--gtest_brief=1", f"--gtest_filter={suite}.*"],
                self.seconds_left() / (len(suites) - done),
                HONE_TEST_DEVICE=options.device,
                HONE_SEEDS=str(2 if options.small else options.seeds),
            )

    def tune(self, case: Case, model: Path, seconds: float) -> Any:
        """If it fails, the default schedules are still worth timing."""
        budget = ["--trials", "2"] if self.options.small else ["--time", f"{seconds:.1f}s"]
        flags = [*budget, *self.target_flags(case.tf32)]
        try:
            return hone("tune", model, *flags, timeout=self.seconds_left())
        except RuntimeError as error:
            self.fail(case.name, error)
            return {"trials": 0, "failed": {}}

    def measure(self, case: Case, seconds: float, folder: Path) -> None:
        workload = case.recipe().write(folder / case.name, case.dtype)
        expected, theirs = run_torch(workload, self.options.torch_device, case.tf32)
        torch.cuda.empty_cache()
        self.note(case.name, torch_ms=theirs, aim=case.aim)

        model, module = workload.model, folder / "model.hmod"
        left, flags = self.seconds_left, self.target_flags(case.tf32)
        report = self.tune(case, model, seconds)
        kernels = hone("compile", model, "-o", module, *flags, timeout=left())["kernels"]
        inputs = {name: each.contiguous().numpy() for name, each in workload.inputs.items()}
        saved = save_inputs(inputs, folder)
        on_device = ["--target", self.options.device]
        outputs = run_model(module, saved, folder, *on_device, timeout=left())
        error = relative_error(outputs, [expected])
        timing = ["--time", "1ms" if self.options.small else "300ms", *on_device]
        ours = bench_module(module, saved, *timing, timeout=left())["median_ms"]
        ratio = theirs / ours
        self.note(case.name, hone_ms=ours, ratio=ratio, error=error, tuning=report, kernels=kernels)
        row = f"{case.name:18} {report['trials']:6} {error:8.1e} {ours:10.4f} {theirs:10.4f}"
        print(f"{row} {ratio:7.2f}x{verdict(ratio, case.aim)}", flush=True)

        tolerance = TOLERANCE if case.dtype == "f32" and not case.tf32 else NARROW_TOLERANCE
        faults = {cause: count for cause, count in report["failed"].items() if count}
        if error > tolerance or set(faults) - {"timeout", "interrupted"}:
            self.fail(case.name, f"its error is {error:.1e}, and its failed trials are {faults}")

    def compare(self, part: Part) -> None:
        cases = [case for case in part.cases if re.search(self.options.match, case.name)]
        print(f"{'workload':18} trials    error    hone ms   torch ms speed-up", flush=True)
        for done, case in enumerate(cases):
            share = self.seconds_left() / (len(cases) - done) - part.seconds_besides
            seconds = min(max(share, 1), part.most_seconds_of_tuning)
            if self.seconds_left() < part.seconds_besides:
                self.fail(case.name, "time ran out")
                continue
            try:
                with tempfile.TemporaryDirectory() as folder:
                    self.measure(
                        shrunk(case) if self.options.small else case, seconds, Path(folder)
                    )
            except Exception:  # Whatever it is, the other cases still deserve their minutes.
                self.fail(case.name, traceback.format_exc())
        ratios = [result["ratio"] for result in self.results.values() if "ratio" in result]
        if ratios and part.aim_of_mean:
            mean = statistics.geometric_mean(ratios)
            print(f"{'geometric mean':56} {mean:7.2f}x{verdict(mean, part.aim_of_mean)}")

    def finish(self) -> None:
        """An instruction that fails its check is left out, so nothing else would show it."""
        output = self.options.output
        for file in output.glob("hone/instructions/*.json"):
            for instruction, problem in json.loads(file.read_text())["problems"].items():
                if problem:
                    self.fail(instruction, problem)
        if (output / "tuning.db").exists():
            exported = hone_text("db", "export", "--db", output / "tuning.db")
            (output / "export.jsonl").write_text(exported)
        outcome = "passed" if self.passes() else "FAILED"
        print(
            f"The part {self.name} {outcome} in {time.monotonic() - self.start:.0f} s", flush=True
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="+", choices=["tests", *PARTS], metavar="PART", help="%(choices)s")
    add("--output", type=Path, default=Path("gpu_check"), help="a folder (gpu_check)")
    add("--device", default="cuda", help="Hone's, such as cuda:1 or opencl (cuda)")
    add("--torch-device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's (cuda)")
    add("--minutes", type=float, default=8, help="the most for each part (8)")
    add("--seeds", type=int, default=100, help="random schedules for each test (100)")
    add("--match", default="", help="measure only the workloads whose names match this regex")
    add("--small", action="store_true", help="rehearse, with tiny sizes and two trials")
    options = parser.parse_args()
    if options.torch_device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --torch-device cpu checks results against its CPU")
    return options


def main(tests: Path = BUILD / "tests/test_compiler_backends_gpu") -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    # Hone keeps there what it finds of the matrix instructions.
    os.environ["XDG_DATA_HOME"] = str(options.output.resolve())
    torch.backends.cudnn.benchmark = True
    try:
        target = hone("target", "--target", options.device, timeout=60)
    except RuntimeError as error:
        sys.exit(str(error))
    (options.output / "target.json").write_text(json.dumps(target))
    print(f"{target['gpu']}\nPyTorch {torch.__version__} on {options.torch_device}", flush=True)
    runs = []
    for name in options.parts:
        runs.append(run := Run(options, name))
        if name == "tests":
            run.test(tests)
        else:
            run.compare(PARTS[name])
        run.finish()
    return 0 if all(run.passes() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
