"""Assembles the PTX of models' default schedules with NVIDIA's ptxas, which needs no GPU.

Exits with 1 if any kernel fails to assemble, or spills registers.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from bench.harness.command import hone


def check(model: Path, architecture: str, folder: Path) -> bool:
    target = f"x86_64-linux-gnu:{architecture}"
    shown = hone("show", model, "--stage", "asm", "--untuned", "--target", target)
    registers: list[int] = []
    problems = []
    for part in shown["parts"]:
        (folder / "kernel.ptx").write_text(part["text"])
        assemble = ["ptxas", "--verbose", f"-arch={architecture}", "kernel.ptx"]
        done = subprocess.run(assemble, cwd=folder, capture_output=True, text=True, check=False)
        registers += map(int, re.findall(r"Used (\d+) registers", done.stderr))
        if done.returncode != 0 or re.search(r"\b[1-9]\d* bytes (spill|stack)", done.stderr):
            problems.append(f"{part['kernel']}:\n{done.stderr}")
    summary = f"{len(registers)} launches, with up to {max(registers, default=0)} registers"
    print(f"{model.stem:20} {architecture}  {summary}", *problems, sep="\n", flush=True)
    return bool(registers) and not problems


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check_ptx.py", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="ONNX or .hone files")
    parser.add_argument("--architectures", default="sm_75,sm_90", help="(sm_75,sm_90)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [
            check(model, architecture, Path(folder))
            for model in options.models
            for architecture in options.architectures.split(",")
        ]
    return 0 if all(results) else 1
