"""What NVIDIA's ptxas makes of PTX. It needs no GPU; counting instructions also needs nvdisasm."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    """The machine code of one entry point."""

    instructions: int
    loops: tuple[int, ...]  # The instructions of each loop, in the order in which the loops end.
    registers: int
    spilled_bytes: int


def run(*command: str, folder: Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}: {done.stderr}")
    return done


def count_instructions(listing: str) -> tuple[int, tuple[int, ...]]:
    """Those of one function in nvdisasm's listing, and those of each loop.

    A loop runs from a label to the last branch back to it. Padding does not count, nor does the
    branch to itself that ends a function.
    """
    count = 0
    labels: dict[str, int] = {}
    loops: dict[str, int] = {}
    for label, instruction in re.findall(r"^(\S+):$|^\s+/\*\w+\*/\s+(.*);", listing, re.M):
        branch = re.search(r"\bBRA\b.*`\((\S+)\)", instruction)
        start = labels.get(branch[1]) if branch else None
        if label:
            labels[label] = count
        elif instruction.strip() != "NOP" and start != count:
            count += 1
            if branch and start is not None:
                loops[branch[1]] = count - start
    return count, tuple(loops.values())


def assemble(ptx: str) -> dict[str, Launch]:
    """Each entry point's machine code, for the architecture that `ptx` names."""
    architecture = re.findall(r"^\.target (\w+)", ptx, re.M)[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "k.ptx").write_text(ptx)
        log = run("ptxas", "-v", f"-arch={architecture}", "k.ptx", "-o", "k.cubin", folder=folder)
        listing = run("nvdisasm", "--print-code", "k.cubin", folder=folder).stdout
    _, *sections = re.split(r"^\.text\.(\S+):$", listing, flags=re.M)
    listings = dict(zip(sections[::2], sections[1::2], strict=True))
    usage = r"entry function '(\S+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return {
        entry: Launch(*count_instructions(listings[entry]), int(registers), int(spilled))
        for entry, spilled, registers in re.findall(usage, log.stderr, re.S)
    }
