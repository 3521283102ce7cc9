"""The kernels of Triton and nvcc, with their inputs and NumPy's results."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.checks.interpreter.driver import Boxes, Launch


@dataclass(frozen=True)
class Problem:
    launch: Launch
    result: np.ndarray  # One of the launch's arguments.
    expected: np.ndarray
    tolerance: float  # Of the largest error, over the largest result.

    def error_of(self, got: np.ndarray) -> float:
        return float(np.abs(got - self.expected).max() / np.abs(self.expected).max())


@dataclass(frozen=True)
class Case:
    name: str
    ptx: str  # It has one entry.
    problems: list[Problem]


def normal(random: np.random.Generator, dtype: type, *shape: int) -> np.ndarray:
    return random.standard_normal(shape).astype(dtype)


def triton_operand(
    random: np.random.Generator, kind: str, *shape: int
) -> tuple[np.ndarray, np.ndarray]:
    """As it is stored, and as tensor cores read it."""
    if kind == "i8":
        stored = random.integers(-128, 128, shape, dtype=np.int8)
        return stored, stored.astype(float)
    if kind == "fp16":
        stored = normal(random, np.float16, *shape)
        return stored, stored.astype(float)
    bits = normal(random, np.float32, *shape).view(np.uint32)
    dropped = 16 if kind == "bf16" else 13
    read = (bits >> dropped << dropped).view(np.float32).astype(float)
    return (bits >> 16).astype(np.uint16) if kind == "bf16" else bits, read


def triton_cases(folder: Path, python: str, scratch: Path) -> Iterator[Case]:
    """Their sizes must be whole tiles. One step leaves most of the pipeline empty."""
    subprocess.run([python, "-W", "ignore", folder / "make_triton_ptx.py", scratch], check=True)
    random = np.random.default_rng(0)
    for file, needs in json.loads((scratch / "launches.json").read_text()).items():
        kind, depth = Path(file).stem.split("_")[2:]
        problems = []
        for m, n, k in [(128, 128, 5 * int(depth)), (256, 256, int(depth))]:
            a, left = triton_operand(random, kind, m, k)
            b, right = triton_operand(random, kind, k, n)
            result = np.zeros((m, n), np.int32 if kind == "i8" else np.float32)
            blocks, threads, shared = (m // 128, n // 128), needs["threads"], needs["shared_bytes"]
            launch = Launch("product", blocks, threads, shared, [a, b, result, n, k, None, None])
            problems.append(Problem(launch, result, left @ right, 0 if kind == "i8" else 3e-6))
        yield Case(f"Triton {Path(file).stem}", (scratch / file).read_text(), problems)


def product(random: np.random.Generator, name: str, m: int, n: int, k: int) -> Problem:
    dtype, tolerance = (np.float32, 1e-6) if name == "product_3xtf32" else (np.float16, 6e-4)
    a, b, result = normal(random, dtype, m, k), normal(random, dtype, n, k), np.zeros((m, n), dtype)
    rows = -(-m // 128)
    if name == "product_tma":  # One block takes every tile.
        maps = [Boxes(a, 128), Boxes(b, 256), Boxes(result, 64)]
        launch = Launch(name, (1, 1), 288, 226 << 10, [*maps, m, n, k])
    elif name == "product_wgmma":
        launch = Launch(name, (rows * -(-n // 256), 1), 256, 193 << 10, [a, b, result, m, n, k])
    else:
        launch = Launch(name, (rows * -(-n // 128), 1), 128, 97 << 10, [a, b, result, m, n, k])
    return Problem(launch, result, a.astype(float) @ b.astype(float).T, tolerance)


def attention(random: np.random.Generator, heads: int, length: int) -> Problem:
    q, k, v = (normal(random, np.float16, heads, length, 64) for _ in range(3))
    weights = np.exp(q.astype(float) @ k.astype(float).transpose(0, 2, 1) / 8)
    expected = weights / weights.sum(-1, keepdims=True) @ v.astype(float)
    result = np.zeros_like(q)
    blocks = (-(-length // 128), heads)
    launch = Launch("attention_mma", blocks, 128, 49 << 10, [q, k, v, result, length])
    return Problem(launch, result, expected, 1e-3)


def nvcc_cases(folder: Path, scratch: Path) -> Iterator[Case]:
    """Every extent has a tail. The depths reach each copy of a loop that nvcc unrolls."""
    file = scratch / "kernels.ptx"
    flags = ["-std=c++17", "-ptx", "-arch=compute_90a"]
    subprocess.run(["nvcc", *flags, folder / "kernels.cu", "-o", file], check=True)
    header, *entries = re.split(r"(?=\.visible \.entry)", file.read_text())
    random = np.random.default_rng(0)
    for entry in entries:
        name = entry.split()[2].rstrip("(")
        if name == "attention_mma":
            problems = [attention(random, 2, 192)]
        else:
            problems = [product(random, name, *shape) for shape in [(40, 72, 616), (131, 264, 136)]]
        yield Case(f"nvcc {name}", header + entry, problems)
