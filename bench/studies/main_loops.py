"""Counts the machine instructions in the main loop of a 4096-cube f16 product, with no GPU.

It compares Hone's loop with that of a reference kernel of the same structure, for each matrix
instruction in the loop. Exits with 1 if Hone's has more than 1.25 times as many. It needs nvcc,
ptxas and nvdisasm on PATH.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.harness.command import hone
from bench.harness.figures import add_write_flag, region_to_write
from bench.harness.markdown import table
from bench.harness.ptxas import complaints, disassemble, read_function, run

MOST_RATIO = 1.25
# The references multiply by a transposed matrix, as `dense` does.
PROGRAM = "fn main(a: f16[4096, 4096], b: f16[4096, 4096]) {{ return {}(a, b) }}"
HEADINGS = [
    *("structure", "GPU", "reference", "Hone, with its tiles"),
    *("Hone's default, `dense`", "Hone's default, `matmul`"),
]


@dataclass(frozen=True)
class Structure:
    title: str
    entry: str  # The reference's.
    architectures: list[str]
    tiles: str  # The reference's, as the loops and the pipeline of a schedule.


MMA_TILES = "block i0/128, block i1/128, r0/64, warp i0/64, warp i1/64 using mma_f16 shared 3"
WGMMA_TILES = "block i0/128, block i1/256, r0/64, warp i0/64, warp i1/256 using wgmma_f16 shared 4"
STRUCTURES = [
    Structure(
        "`mma.sync`", "product_mma", ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_120"], MMA_TILES
    ),
    Structure("`wgmma`, fed by threads", "product_wgmma", ["sm_90a"], WGMMA_TILES),
    Structure(
        "`wgmma`, with bulk copies", "product_tma", ["sm_90a"], f"{WGMMA_TILES} bulk persistent"
    ),
]


def per_matrix_instruction(listing: str) -> float:
    """The main loop is the shortest that holds a matrix instruction."""
    _, loops = read_function(listing)
    counts = [(len(loop), sum(bool(re.search(r"\bHG?MMA\b", x)) for x in loop)) for loop in loops]
    instructions, products = min(count for count in counts if count[1] > 0)
    return instructions / products


def measure(ptx: str, architecture: str) -> float:
    log, listings = disassemble(ptx, architecture)
    if slow := complaints(log):
        raise RuntimeError("\n".join(slow))
    (listing,) = listings.values()
    return per_matrix_instruction(listing)


def compile_references(source: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++17", "-ptx", "-arch=compute_90a", "-o", "r.ptx"]
        run("nvcc", *flags, str(source), folder=Path(folder))
        return Path(folder, "r.ptx").read_text()


def reference_ptx(references: str, entry: str, architecture: str) -> str:
    """Only that entry point, since the others may need another architecture."""
    header, *entries = re.split(r"(?=\.visible \.entry )", references)
    (wanted,) = (each for each in entries if each.startswith(f".visible .entry {entry}("))
    return header.replace(".target sm_90a", f".target {architecture}") + wanted


def hone_ptx(structure: Structure, architecture: str, operator: str, tiles: bool, at: Path) -> str:
    """With the reference's tiles, or else the default's, held to the structure."""
    model, target, file = at / "product.hone", at / "target.json", at / "schedule"
    model.write_text(PROGRAM.format(operator))
    described = hone("target", "--target", f"x86_64-linux-gnu:{architecture}")
    described["gpu"]["has_wgmma"] = "wgmma" in structure.tiles
    target.write_text(json.dumps(described))
    show = ["show", model, "--untuned", "--target", target, "--stage"]
    schedule = hone(*show, "schedule")["parts"][0]["text"]
    if tiles:
        schedule = re.sub(r"(?s)(?<=loops ).*?using[^\n]*", f"{structure.tiles} band 16", schedule)
    elif "bulk" not in structure.tiles:
        schedule = re.sub(r" (bulk|persistent)\b", "", schedule)
    if ("bulk" in schedule) != ("bulk" in structure.tiles):
        raise RuntimeError(f"the default schedule has no bulk copies:\n{schedule}")
    file.write_text(schedule)
    return str(hone(*show, "asm", "--schedule", file)["parts"][0]["text"])


def counts_of(references: str, structure: Structure, architecture: str) -> list[float]:
    """The reference's, and then each of Hone's."""
    with tempfile.TemporaryDirectory() as name:
        codes = [reference_ptx(references, structure.entry, architecture)]
        for operator, tiles in [("dense", True), ("dense", False), ("matmul", False)]:
            codes.append(hone_ptx(structure, architecture, operator, tiles, Path(name)))
    return [measure(ptx, architecture) for ptx in codes]


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.studies.main_loops", description=__doc__)
    parser.add_argument("references", type=Path, help="the folder that holds kernels.cu")
    add_write_flag(parser)
    options = parser.parse_args()
    source = (options.references / "kernels.cu").resolve()
    if not source.is_file():
        parser.error(f"there is no {source}")
    if missing := [tool for tool in ("nvcc", "ptxas", "nvdisasm") if not shutil.which(tool)]:
        parser.error(f"{missing[0]} is not on PATH")
    region = region_to_write(parser, "main-loops") if options.write else None
    cases = [(structure, each) for structure in STRUCTURES for each in structure.architectures]
    references = compile_references(source)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        counts = list(pool.map(lambda case: counts_of(references, *case), cases))
    rows = [
        [structure.title, gpu, f"{theirs:.2f}", *(f"{x:.2f} ({x / theirs:.2f}x)" for x in ours)]
        for (structure, gpu), (theirs, *ours) in zip(cases, counts, strict=True)
    ]
    figures = table(HEADINGS, rows)
    print(figures)
    if region:
        version = re.findall(r"release ([\d.]+)", run("ptxas", "--version", folder=Path()).stdout)
        region.write(figures, engines=[f"the references under CUDA {version[0]}"])
    return 0 if all(max(ours) <= MOST_RATIO * theirs for theirs, *ours in counts) else 1


if __name__ == "__main__":
    sys.exit(main())
