"""The example accelerator, and plug-ins that are broken."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

# Neither the channels nor the tiles divide anything. The sum at the end is left to the CPU.
MODEL = """
kernel stem(x: i8[2, 3, 21, 19], w: i8[20, 3, 3, 2], scale: f32[20]) -> (y: u8[2, 10, 9, 20]) {
  acc[n < 2, i < 10, j < 9, k < 20] =
    sum(i32(x[n, c, i * 2 + r, j * 2 + s * 2]) * i32(w[k, c, r, s]) for c < 3, r < 3, s < 2)
  y[n, i, j, k] = u8(round(f32(acc[n, i, j, k]) * scale[k] + 100.0))
}
kernel block(x: u8[2, 10, 9, 20], w: i8[20, 20, 3, 3]) -> (y: i32[2, 10, 9, 20]) {
  pad[n < 2, i < 12, j < 11, c < 20] =
    select(1 <= i < 11 & 1 <= j < 10, x[n, i - 1, j - 1, c], u8(100))
  acc[n < 2, i < 10, j < 9, k < 20] =
    sum(i32(pad[n, i + r, j + s, c]) * i32(w[k, c, r, s]) for c < 20, r < 3, s < 3)
  y[n, i, j, k] = acc[n, i, j, k] - i32(x[n, i, j, k]) * 3
}
fn main(x: i8[2, 3, 21, 19], first: i8[20, 3, 3, 2], scale: f32[20], second: i8[20, 20, 3, 3]) {
  y = block(stem(x, first, scale), second)
  return y, sum(y)
}"""

BROKEN = """
#include <hone/plugin.h>
static const char* describe(const char** model) { return *model = "broken", NULL; }
static int offer(const hone_plugin_kernel* kernel, hone_choices* choices) { OFFER; return 1; }
static double estimate(const hone_plugin_kernel* kernel, const int64_t* setting) { return 1; }
static const char* compile(const hone_plugin_kernel* kernel, const int64_t* setting,
                           hone_artefact* artefact) {
  artefact->add_buffer(artefact, kernel->tensors[kernel->tensor_count - 1].name);
  return NULL;
}
static const char* run(const void* code, size_t size, const hone_buffer* buffers, size_t count,
                       double* seconds) { RUN; return NULL; }
const hone_plugin* hone_plugin_entry(void) {
  static const hone_plugin table = {VERSION, "broken", 0, describe, offer, estimate, compile, run};
  return &table;
}"""
CRASH = "*(volatile int*)0 = 1"


@pytest.fixture
def npu(hone):
    Path("m.hone").write_text(MODEL)
    random = np.random.default_rng(0)
    shapes = [(2, 3, 21, 19), (20, 3, 3, 2), (20, 20, 3, 3)]
    x, first, second = (random.integers(-128, 128, shape, np.int8) for shape in shapes)
    np.savez("inputs.npz", x, first, random.random(20, np.float32) / 200, second)
    return ["--plugin", hone.program.parent.parent / "tests/libnpu.so"]


def outputs(hone, *arguments):
    written = hone.json("run", *arguments, "--output-dir", "out")["outputs"]
    return [np.load(output["file"]).tolist() for output in written]


def test_convolutions_tune_on_the_accelerator_through_a_tracker(hone, npu, lab):
    lab.add_runner("board", *npu, "--device", "npu", thin=True)
    report = hone.json("tune", "m.hone", *npu, *lab.pool, "--trials", 16)
    assert (report["trials"], sum(report["failed"].values())) == (16, 0)
    hone("compile", "m.hone", *npu, *lab.pool, "-o", "m.hmod")
    parts = hone.json("show", "m.hmod", *npu, "--stage", "schedule")["parts"]
    assert [part["text"].startswith("offload") for part in parts] == [True, True, False]
    expected = outputs(hone, "m.hone", "inputs.npz")
    assert outputs(hone, "m.hmod", "inputs.npz", *npu) == expected
    assert outputs(hone, "m.hmod", "inputs.npz", *lab.pool) == expected
    hone.refuses("run", "m.hmod", "inputs.npz", "--output-dir", "out", saying=["npu", "--plugin"])


def test_a_setting_is_shown_or_refused(hone, npu):
    show = ["show", "m.hone", *npu, "--target", "npu", "--kernel", "block", "--stage", "asm"]
    Path("mine").write_text("offload rows=5 columns=9 out_blocks=2 load_slots=2")
    assert "product unit is busy for 6480" in hone(*show, "--schedule", "mine").stdout
    Path("mine").write_text("offload rows=7")
    hone.refuses(*show, "--schedule", "mine", saying="rows")


def build_broken(**macros):
    Path("broken.c").write_text(BROKEN)
    Path("m.hone").write_text("fn main(x: f32[4]) { return x * x }")
    np.save("x.npy", np.ones(4, np.float32))
    macros = {"VERSION": "HONE_PLUGIN_VERSION", "OFFER": "", "RUN": ""} | macros
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    command = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", *flags, "broken.c"]
    subprocess.run([*command, "-o", "broken.so"], check=True)
    return ["--plugin", "broken.so", "--target", "broken"]


def test_a_plugin_of_another_version_is_refused(hone):
    flags = build_broken(VERSION=99)
    hone.refuses("target", *flags, saying=["broken.so is for version 99", "build it again"])
    hone.refuses("target", "--plugin", "m.hone", saying="cannot load the plug-in")


@pytest.mark.parametrize(
    ("macros", "message"),
    [
        ({"OFFER": CRASH}, "broken could not look at a kernel: it crashed"),
        ({"RUN": CRASH}, "broken could not run mul: it crashed"),
        ({"RUN": 'return "no power"'}, "broken could not run mul: no power"),
    ],
)
def test_a_plugin_that_fails_is_named(hone, macros, message):
    run = ["run", "m.hone", "x.npy", "--output-dir", "out"]
    assert message in hone(*run, *build_broken(**macros), status=1).stderr
    assert not Path("out/output_0.npy").exists()


def test_a_kernel_that_the_plugin_gets_wrong_stays_on_the_cpu(hone):
    flags = build_broken()
    log = hone("tune", "m.hone", *flags, "--trials", 2, status=1).stderr
    assert "mul fails as `offload` (wrong_result)" in log
    (kernel,) = hone.json("compile", "m.hone", *flags, "-o", "m.hmod")["kernels"]
    assert "runs on the CPU" in kernel["reason"]
    assert outputs(hone, "m.hmod", "x.npy", *flags[:2]) == [[1, 1, 1, 1]]
