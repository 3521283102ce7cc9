"""Tells whether two builds of `hone` generate the same code for some models.

It compares the assembly of each kernel's default schedule. It runs none of that code, so any
machine can check every target. Exits with 1 if a kernel differs or a build refuses a model.
"""

import argparse
import difflib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness.command import hone
from bench.workloads.inputs import find_models

TARGETS = {
    "avx512": "x86_64-linux-gnu:icelake-server",
    "avx2": "x86_64-linux-gnu:haswell",
    "neon": "aarch64-linux-gnu:cortex-a76",
    "ptx": "x86_64-linux-gnu:sm_90",
}

Code = dict[str, str]  # Each kernel's assembly, by its name.


def code_of(program: Path, model: Path, target: str) -> Code:
    flags = ["--untuned", "--target", TARGETS.get(target, target)]
    code: Code = {}
    for part in hone("show", model, "--stage", "asm", *flags, program=program)["parts"]:
        code[part["kernel"]] = code.get(part["kernel"], "") + part["text"]
    return code


def differences(old: Code, new: Code) -> dict[str, str]:
    """A unified diff for each kernel that differs, or that only one side has."""

    def diff(kernel: str) -> str:
        before, after = (code.get(kernel, "").splitlines(keepends=True) for code in (old, new))
        return "".join(difflib.unified_diff(before, after, f"old/{kernel}", f"new/{kernel}"))

    return {kernel: diff(kernel) for kernel in old | new if old.get(kernel) != new.get(kernel)}


def compare(model: Path, target: str, options: argparse.Namespace) -> tuple[bool, str]:
    """Whether the code is the same, and what to print."""
    builds = (options.old, options.new)
    try:
        old, new = (code_of(build, model, target) for build in builds)
    except RuntimeError as error:
        return False, f"FAILED: {str(error).strip()}"
    if not (found := differences(old, new)):
        return True, "same"
    lines = [f"DIFFERS in {len(found)} of {len(old | new)} kernels: {', '.join(found)}"]
    return False, "\n".join([*lines, *(found.values() if options.diff else [])])


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.same_code", description=__doc__)
    add = parser.add_argument
    add("old", type=Path, help="one `hone` program")
    add("new", type=Path, help="the other")
    add("models", nargs="+", type=Path, help="ONNX or .hone files, or folders of ONNX files")
    add("--target", action="append", help=f"{', '.join(TARGETS)} (these four), or any of Hone's")
    add("--diff", action="store_true", help="print each difference")
    options = parser.parse_args()
    for program in (options.old, options.new):
        if not (program.is_file() and os.access(program, os.X_OK)):
            parser.error(f"{program} is not a program")
    options.old, options.new = options.old.absolute(), options.new.absolute()
    models = find_models(parser, options.models)
    cases = [(model, target) for model in models for target in options.target or TARGETS]
    same = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(lambda case: compare(case[0], case[1], options), cases)
        for (model, target), (is_same, text) in zip(cases, verdicts, strict=True):
            print(f"{model.stem:22} {target:7} {text}", flush=True)
            same += is_same
    print(f"{same} of {len(cases)} are the same")
    return int(same < len(cases))


if __name__ == "__main__":
    sys.exit(main())
