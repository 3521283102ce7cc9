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


def read_function(listing: str) -> tuple[list[str], list[list[str]]]:
    """The instructions of one function in nvdisasm's listing, and those of each loop.

    A loop runs from a label to the last branch back to it. Padding does not count, nor does the
    branch to itself that ends a function.
    """
    code: list[str] = []
    labels: dict[str, int] = {}
    loops: dict[str, list[str]] = {}
    for label, instruction in re.findall(r"^(\S+):$|^\s+/\*\w+\*/\s+(.*);", listing, re.M):
        branch = re.search(r"\bBRA\b.*`\((\S+)\)", instruction)
        start = labels.get(branch[1]) if branch else None
        if label:
            labels[label] = len(code)
        elif instruction.strip() != "NOP" and start != len(code):
            code.append(instruction)
            if branch and start is not None:
                loops[branch[1]] = code[start:]
    return code, list(loops.values())


def count_instructions(listing: str) -> tuple[int, tuple[int, ...]]:
    code, loops = read_function(listing)
    return len(code), tuple(map(len, loops))


def run_ptxas(ptx: str, architecture: str, folder: Path) -> str:
    """Leaves k.cubin in the folder, and returns the log."""
    (folder / "k.ptx").write_text(ptx)
    command = ["ptxas", "-v", f"-arch={architecture}", "k.ptx", "-o", "k.cubin"]
    return run(*command, folder=folder).stderr


def disassemble(ptx: str, architecture: str) -> tuple[str, dict[str, str]]:
    """The log of ptxas, and each entry point's listing."""
    with tempfile.TemporaryDirectory() as name:
        log = run_ptxas(ptx, architecture, Path(name))
        listing = run("nvdisasm", "--print-code", "k.cubin", folder=Path(name)).stdout
    _, *sections = re.split(r"^\.text\.(\S+):$", listing, flags=re.M)
    return log, dict(zip(sections[::2], sections[1::2], strict=True))


def assemble(ptx: str) -> dict[str, Launch]:
    """Each entry point's machine code, for the architecture that `ptx` names."""
    log, listings = disassemble(ptx, re.findall(r"^\.target (\w+)", ptx, re.M)[0])
    usage = r"entry function '(\S+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return {
        entry: Launch(*count_instructions(listings[entry]), int(registers), int(spilled))
        for entry, spilled, registers in re.findall(usage, log, re.S)
    }


def complaints(log: str) -> list[str]:
    """The lines of a log that tell of slow code. ptxas reports them all as mere information."""
    slow = r"\b[1-9]\d* bytes (spill|stack)|Potential Performance Loss|serialized|is injected"
    return [line.strip() for line in log.splitlines() if re.search(slow, line)]
