"""AMD's and Apple's GPUs, of which only the code and the driver's calls can be checked."""

import re
from pathlib import Path

import numpy as np
import pytest

from bench.checks.amd import ARCHITECTURES, inspect_module

MODEL = "fn main(x: f32[64, 64]) { return softmax(matmul(x, x), axis=0), x }"


@pytest.fixture(autouse=True)
def model(hone):
    Path("m.hone").write_text(MODEL)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_amds_code_disassembles_and_spills_nothing(hone, architecture):
    hone("compile", "m.hone", "--target", f"x86_64-linux-gnu:{architecture}", "-o", "m.hmod")
    registers, problems = inspect_module(Path("m.hmod"), architecture)
    assert len(registers) >= 2
    assert problems == []


def test_hip_is_called_as_its_driver_requires(hone):
    hone.env["LD_LIBRARY_PATH"] = str(hone.program.parent.parent / "tests/fake_hip")
    gpu = hone.json("target", "--target", "hip")["gpu"]
    assert (gpu["architecture"], gpu["units"], gpu["warp"]) == ("gfx90a", 104, 64)
    x = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    np.save("x.npy", x)
    hone("compile", "m.hone", "--target", "hip", "-o", "m.hmod")
    log = hone("run", "m.hmod", "x.npy", "--output-dir", "out").stderr
    # The device keeps one stream for as long as the process lives.
    assert re.search(r"fake HIP: [2-9] launches, 1 objects left", log)
    np.testing.assert_array_equal(np.load("out/output_1.npy"), x)
    assert hone.json("bench", "m.hmod", "--time", "5ms")["results"][0]["median_ms"] == 2

    hone("compile", "m.hone", "--target", "x86_64-linux-gnu:gfx1100", "-o", "other.hmod")
    hone.refuses("run", "other.hmod", "x.npy", "--output-dir", "out", saying=["gfx1100", "gfx90a"])


def test_metal_is_shown_but_not_compiled(hone):
    text = hone("show", "m.hone", "--stage", "asm", "--target", "metal").stdout
    for part in ["#include <metal_stdlib>", "kernel void ", "threadgroup_barrier"]:
        assert part in text
    hone.refuses("compile", "m.hone", "--target", "metal", "-o", "m.hmod", saying="hone show")
    hone.refuses("tune", "m.hone", "--target", "metal", saying="cannot run Metal")
