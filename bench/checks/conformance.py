"""Compiles and runs ONNX's node tests with Hone, and counts the outcomes.

A case is passed, refused (exit status 2, with a message), wrong, or crashed (any other failure).
One of the known errata is corrected, not passed, if it matches ONNX's reference evaluator instead.
One that expects certain random numbers counts as random if its types and shapes are right.
The exit status is 1 if any case is wrong or crashed, or if too few pass.
"""

import argparse
import enum
import os
import re
import subprocess
import tarfile
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from bench.harness.command import HONE
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table
from bench.harness.tensors import Array

# The tolerances of ONNX's own test runner.
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-7
BFLOAT16_TOLERANCE = 2**-6

TIMEOUT_SECONDS = 120

# In ONNX 1.17 these cases expect int8 results that wrap around. The specification saturates them,
# and later releases corrected the cases, so the installed release's reference evaluator is asked.
ERRATA = re.compile(r"test_qlinearmatmul_[23]D_int8_float(16|32)")
# This expects NumPy's own rounding errors of 2e-7 where the result is 0, so the evaluator is asked
# in doubles.
ROUNDED = re.compile(r"test_dft_inverse_opset19")
# These expect the very numbers that NumPy drew, so only their outputs' types and shapes can agree.
RANDOM = re.compile(r"test_bernoulli.*")


class Verdict(enum.StrEnum):
    PASSED = "passed"
    CORRECTED = "corrected"
    RANDOM = "random"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    detail: str = ""


def numbered(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}_{n}.pb" for n in range(len(list(folder.glob(f"{stem}_*.pb"))))]


def load_tensors(folder: Path, stem: str) -> list[Array]:
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in numbered(folder, stem)]


def reference_outputs(model: Path, data: Path) -> list[Array]:
    evaluator = ReferenceEvaluator(str(model))
    inputs = dict(zip(evaluator.input_names, load_tensors(data, "input"), strict=True))
    if ROUNDED.fullmatch(model.parent.name):
        doubles = {name: array.astype(np.float64) for name, array in inputs.items()}
        return [np.asarray(output, np.float32) for output in evaluator.run(None, doubles)]
    return [np.asarray(output) for output in evaluator.run(None, inputs)]


def difference(actual: Array, expected: Array, is_bfloat16: bool) -> str | None:
    if is_bfloat16:
        # .npy has no bfloat16, so Hone writes float32. Older cases store the bits as uint16.
        expected = (expected.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        relative = BFLOAT16_TOLERANCE if is_bfloat16 else RELATIVE_TOLERANCE
        agrees = np.isclose(actual, expected, relative, ABSOLUTE_TOLERANCE, equal_nan=True)
    else:
        agrees = np.asarray(actual == expected)
    if agrees.all():
        return None
    first = int(np.argmin(agrees))
    return (
        f"{np.count_nonzero(~agrees)} of {agrees.size} elements differ;"
        f" element {first} is {actual.flat[first]}, not {expected.flat[first]}"
    )


def mismatch(model: Path, folder: Path, outputs: list[Array]) -> str | None:
    declared = onnx.load(model).graph.output
    for n, expected in enumerate(outputs):
        written = folder / f"output_{n}.npy"
        if not written.exists():
            return f"output {n} is missing"
        is_bfloat16 = declared[n].type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
        if problem := difference(np.load(written), expected, is_bfloat16):
            return f"output {n}: {problem}"
    return None


def run_data_set(hone_run: list[str | Path], model: Path, data: Path, scratch: Path) -> Outcome:
    command: list[str | Path] = [*hone_run, model, *numbered(data, "input")]
    command += ["--output-dir", scratch, "--db", scratch / "empty.db"]
    try:
        run = subprocess.run(
            command, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return Outcome(Verdict.CRASHED, f"still running after {TIMEOUT_SECONDS} s")
    message = " ".join(run.stderr.replace(f"{model}: ", "").split())
    if run.returncode == 2 and message:
        return Outcome(Verdict.REFUSED, message)
    if run.returncode != 0:
        return Outcome(Verdict.CRASHED, f"exit status {run.returncode}: {message}")

    problem = mismatch(model, scratch, load_tensors(data, "output"))
    if RANDOM.fullmatch(model.parent.name) and (problem is None or "elements differ" in problem):
        return Outcome(Verdict.RANDOM)
    if problem is None:
        return Outcome(Verdict.PASSED)
    is_erratum = ERRATA.fullmatch(model.parent.name) or ROUNDED.fullmatch(model.parent.name)
    if is_erratum and mismatch(model, scratch, reference_outputs(model, data)) is None:
        return Outcome(Verdict.CORRECTED, f"{problem}; ONNX {onnx.__version__}'s evaluator agrees")
    return Outcome(Verdict.WRONG, problem)


def run_case(hone_run: list[str | Path], case: Path) -> Outcome:
    outcome = Outcome(Verdict.CRASHED, "the case has no test_data_set folder")
    for data in sorted(case.glob("test_data_set_*")):
        with tempfile.TemporaryDirectory() as scratch:
            outcome = run_data_set(hone_run, case / "model.onnx", data, Path(scratch))
        if outcome.verdict != Verdict.PASSED:
            break
    return outcome


def run_folder(folder: Path, args: argparse.Namespace) -> Counter[Verdict]:
    cases = sorted(model.parent for model in folder.rglob("model.onnx"))
    cases = [case for case in cases if re.search(args.match, case.name)]

    def judge(case: Path) -> Outcome:
        hone_run = [args.hone.resolve(), "run", "--target"]
        outcome = run_case([*hone_run, args.target], case)
        is_missed = (
            args.as_on
            and outcome.verdict != Verdict.PASSED
            and run_case([*hone_run, args.as_on], case).verdict == Verdict.PASSED
            and "which this GPU lacks" not in outcome.detail
        )
        detail = f"it passes on {args.as_on}, but is {outcome.verdict}: {outcome.detail}"
        return Outcome(Verdict.WRONG, detail) if is_missed else outcome

    counts: Counter[Verdict] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        for case, outcome in zip(cases, pool.map(judge, cases), strict=True):
            counts[outcome.verdict] += 1
            if outcome.detail and (args.refusals or outcome.verdict != Verdict.REFUSED):
                print(f"{outcome.verdict} {case.name}: {outcome.detail}", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser("scripts/conformance.py", description=__doc__)
    parser.add_argument("tests", type=Path, help="a folder of cases, or a tar archive of one")
    parser.add_argument("--hone", type=Path, default=HONE)
    parser.add_argument("--target", default="cpu", help="or a GPU, such as vulkan")
    parser.add_argument(
        "--as-on",
        metavar="TARGET",
        help="a case that passes there is wrong unless it passes, or needs a type that is lacking",
    )
    parser.add_argument("--match", default="", help="run the cases whose names match this regex")
    parser.add_argument("--at-least", type=int, default=1, help="how many cases must pass")
    parser.add_argument("--refusals", action="store_true", help="print each refusal's message")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add_write_flag(parser)
    args = parser.parse_args()
    region = region_to_write(parser, "conformance") if args.write else None
    for path in (args.tests, args.hone):
        if not path.exists():
            parser.error(f"{path} does not exist")

    with tempfile.TemporaryDirectory() as unpacked:
        if args.tests.is_file():
            with tarfile.open(args.tests) as archive:
                inside = [m for m in archive if m.isfile() and not re.search(r"^/|\.\./", m.name)]
                archive.extractall(unpacked, inside)
        counts = run_folder(Path(unpacked) if args.tests.is_file() else args.tests, args)
    print(f"{counts.total()} cases: " + ", ".join(f"{counts[v]} {v}" for v in Verdict))
    if region:
        row = [f"{count:,}" for count in (counts.total(), *(counts[v] for v in Verdict))]
        region.write(table(["cases", *Verdict], [row]))
    if counts[Verdict.PASSED] < args.at_least:
        print(f"at least {args.at_least} must pass")
        return 1
    return 1 if counts[Verdict.WRONG] or counts[Verdict.CRASHED] else 0
