"""Compiles models for AMD's GPUs, and disassembles the modules' code objects, which needs no GPU.

Exits with 1 if any has an instruction that its architecture lacks, or spills registers to memory.
"""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.checks.models import check_each, parse_options, report
from bench.harness.command import hone

ARCHITECTURES = ["gfx90a", "gfx942", "gfx1100"]


def code_objects(module: bytes) -> Iterator[bytes]:
    """Each is an ELF file for AMD's HSA, which ends with its table of sections."""
    for found in re.finditer(b"\x7fELF\x02\x01\x01\x40", module):
        table, size, count = struct.unpack_from("<40xQ10xHH", module, found.start())
        yield module[found.start() : found.start() + table + size * count]


def inspect_module(module: Path, architecture: str) -> tuple[list[int], list[str]]:
    """The vector registers of each launch, and the problems."""
    registers: list[int] = []
    problems = []
    for code in code_objects(module.read_bytes()):
        disassemble = ["llvm-objdump-19", "--disassemble", f"--mcpu={architecture}", "-"]
        listing = subprocess.check_output(disassemble, input=code).decode()
        notes = subprocess.check_output(["llvm-readelf-19", "--notes", "-"], input=code).decode()
        name = re.findall(r"\.symbol: +(\w+)", notes)[0]
        registers += map(int, re.findall(r"\.vgpr_count: +(\d+)", notes))
        if re.search(r"<unknown>|\.long", listing) or "s_endpgm" not in listing:
            problems.append(f"{name} does not disassemble")
        spills = re.findall(r"\.(?:vgpr_spill_count|private_segment_fixed_size): +[1-9]\d*", notes)
        problems += [f"{name} has {spill}" for spill in spills]
    return registers, problems


def check(title: str, model: Path, architectures: list[str]) -> bool:
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "model.hmod")
        for each in architectures:
            target = f"x86_64-linux-gnu:{each}"
            hone("compile", model, "--untuned", "--target", target, "-o", module)
            passed.append(report(f"{title} {each:7}", *inspect_module(module, each)))
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.checks.amd", description=__doc__)
    sys.exit(check_each(parse_options(parser, ARCHITECTURES), check))
