"""Checks the tests' PTX interpreter against code from Triton and nvcc.

Each kernel must agree with NumPy. Then each of its waits, fences and barriers is removed in turn,
and each wait is made one group more lenient. The interpreter must name what is missing, unless the
kernel is known to be right without it. Exits with 1 otherwise.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.checks.interpreter.cases import Case, nvcc_cases, triton_cases
from bench.checks.interpreter.driver import Driver, DriverError
from bench.checks.interpreter.mutants import mutants_of
from bench.checks.interpreter.redundant import reason_to_survive


def worst_error(driver: Driver, case: Case, ptx: str) -> float:
    """Raises `DriverError` for a report, and `ArithmeticError` for a wrong result."""
    errors = [each.error_of(driver.run(ptx, each.launch, each.result)) for each in case.problems]
    for problem, error in zip(case.problems, errors, strict=True):
        if not error <= problem.tolerance:
            raise ArithmeticError(f"its error is {error:.1e}, and no fault is reported")
    return max(errors)


def check(driver: Driver, case: Case, is_verbose: bool) -> bool:
    try:
        error = worst_error(driver, case, case.ptx)
    except (DriverError, ArithmeticError) as failure:
        print(f"{case.name:24} FAILS: {failure}")
        return False
    reported: list[str] = []
    redundant: list[str] = []
    failed: list[str] = []
    for mutant in mutants_of(case.ptx):
        try:
            worst_error(driver, case, mutant.ptx)
        except (DriverError, ArithmeticError) as report:
            (reported if mutant.is_named_in(str(report)) else failed).append(f"{mutant}: {report}")
        else:
            reason = reason_to_survive(case.name, mutant)
            (redundant if reason else failed).append(f"{mutant}: {reason or 'not reported'}")
    counts = f"{len(reported):2} breaks reported, {len(redundant)} redundant"
    details = [*(reported + redundant if is_verbose else []), *(f"FAILS: {f}" for f in failed)]
    print(f"{case.name:24} error {error:.1e}; {counts}", *details, sep="\n    ", flush=True)
    return bool(reported) and not failed


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.checks.interpreter", description=__doc__)
    parser.add_argument("folder", type=Path, help="has kernels.cu and make_triton_ptx.py")
    parser.add_argument("--only", choices=["triton", "nvcc"], help="one compiler's kernels")
    parser.add_argument("--python", default=sys.executable, help="one that has Triton (this one)")
    parser.add_argument("--verbose", action="store_true", help="print each report and reason")
    options = parser.parse_args()
    cases: list[Case] = []
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "nvcc":
            cases += triton_cases(options.folder, options.python, Path(scratch))
        if options.only != "triton":
            cases += nvcc_cases(options.folder, Path(scratch))
    driver = Driver()
    results = [check(driver, case, options.verbose) for case in cases]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
