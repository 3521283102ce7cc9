"""Tells whether two builds of `hone` generate the same code for some models.

It compares the assembly of each kernel's default schedule. It runs none of that code, so any
machine can check every target. Where PTX differs, and ptxas and nvdisasm are on PATH, it compares
the machine code too. Exits with 1 if a build refuses a model, or if a kernel differs and its
machine code is not shown to be no larger.
"""

import argparse
import difflib
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness.command import hone
from bench.harness.ptxas import Launch, assemble
from bench.workloads.inputs import find_models

TARGETS = {
    "avx512": "x86_64-linux-gnu:icelake-server",
    "avx2": "x86_64-linux-gnu:haswell",
    "neon": "aarch64-linux-gnu:cortex-a76",
    "ptx": "x86_64-linux-gnu:sm_90",
}

Code = dict[str, str]  # Each kernel's assembly, by its name.


def code_of(program: Path, *source: object) -> Code:
    code: Code = {}
    for part in hone("show", *source, "--stage", "asm", program=program)["parts"]:
        code[part["kernel"]] = code.get(part["kernel"], "") + part["text"]
    return code


def both_codes(model: Path, target: str, options: argparse.Namespace) -> tuple[Code, Code]:
    source = [model, "--untuned", "--target", TARGETS.get(target, target)]
    if not options.old_schedules:
        return code_of(options.old, *source), code_of(options.new, *source)
    with tempfile.TemporaryDirectory() as folder:
        # A module keeps its kernels and schedules as text, from which `show` generates anew.
        module = Path(folder, "old.hmod")
        hone("compile", *source, "-o", module, program=options.old)
        return code_of(options.old, module), code_of(options.new, module)


def differences(old: Code, new: Code) -> dict[str, str]:
    """A unified diff for each kernel that differs, or that only one side has."""

    def diff(kernel: str) -> str:
        before, after = (code.get(kernel, "").splitlines(keepends=True) for code in (old, new))
        return "".join(difflib.unified_diff(before, after, f"old/{kernel}", f"new/{kernel}"))

    return {kernel: diff(kernel) for kernel in old | new if old.get(kernel) != new.get(kernel)}


def is_no_larger(old: Launch, new: Launch) -> bool:
    def counts(launch: Launch) -> list[int]:
        return [launch.instructions, launch.registers, launch.spilled_bytes, *launch.loops]

    return len(old.loops) == len(new.loops) and all(map(int.__ge__, counts(old), counts(new)))


def compare_machine_code(old_ptx: str, new_ptx: str) -> tuple[bool, list[str]]:
    """Whether no count of any launch grew, and a line for each launch whose counts changed."""
    old, new = assemble(old_ptx), assemble(new_ptx)
    if old.keys() != new.keys():
        return False, [f"  the launches were {', '.join(old)}, and are {', '.join(new)}"]
    changed = {name: (old[name], new[name]) for name in sorted(old) if old[name] != new[name]}
    lines = [
        f"  {name}: loops of {list(was.loops)} -> {list(now.loops)} instructions,"
        f" {was.instructions} -> {now.instructions} in all,"
        f" {was.registers} -> {now.registers} registers,"
        f" {was.spilled_bytes} -> {now.spilled_bytes} bytes spilled"
        + ("" if is_no_larger(was, now) else "  LARGER")
        for name, (was, now) in changed.items()
    ]
    return all(is_no_larger(*pair) for pair in changed.values()), lines


def can_assemble(text: str) -> bool:
    return "\n.target sm_" in text and all(map(shutil.which, ("ptxas", "nvdisasm")))


def compare(model: Path, target: str, options: argparse.Namespace) -> tuple[bool, str]:
    """Whether the code is the same or no larger, and what to print."""
    old, new = both_codes(model, target, options)
    if not (found := differences(old, new)):
        return True, "same"
    passes = all(can_assemble(code.get(kernel, "")) for kernel in found for code in (old, new))
    verdicts = [compare_machine_code(old[kernel], new[kernel]) for kernel in found if passes]
    passes = passes and all(no_larger for no_larger, _ in verdicts)
    summary = "no larger after ptxas; differs" if passes else "DIFFERS"
    lines = [f"{summary} in {len(found)} of {len(old | new)} kernels: {', '.join(found)}"]
    lines += [line for _, counts in verdicts for line in counts]
    return passes, "\n".join([*lines, *(found.values() if options.diff else [])])


def verdict_on(model: Path, target: str, options: argparse.Namespace) -> tuple[bool, str]:
    try:
        return compare(model, target, options)
    except RuntimeError as error:
        return False, f"FAILED: {str(error).strip()}"


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.same_code", description=__doc__)
    add = parser.add_argument
    add("old", type=Path, help="one `hone` program")
    add("new", type=Path, help="the other")
    add("models", nargs="+", type=Path, help="ONNX or .hone files, or folders of ONNX files")
    add("--target", action="append", help=f"{', '.join(TARGETS)} (these four), or any of Hone's")
    add("--diff", action="store_true", help="print each difference")
    add("--old-schedules", action="store_true", help="give both builds the old one's schedules")
    options = parser.parse_args()
    for program in (options.old, options.new):
        if not (program.is_file() and os.access(program, os.X_OK)):
            parser.error(f"{program} is not a program")
    options.old, options.new = options.old.absolute(), options.new.absolute()
    models = find_models(parser, options.models)
    cases = [(model, target) for model in models for target in options.target or TARGETS]
    passed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(lambda case: verdict_on(case[0], case[1], options), cases)
        for (model, target), (passes, text) in zip(cases, verdicts, strict=True):
            print(f"{model.stem:22} {target:7} {text}", flush=True)
            passed += passes
    print(f"{passed} of {len(cases)} are the same, or no larger")
    return int(passed < len(cases))


if __name__ == "__main__":
    sys.exit(main())
