"""C programs that link only a model's archive, libc and libm."""

import ctypes
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/static"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
OK, INDEX_OUT_OF_RANGE, BAD_SIZE = range(3)


def library_of(compiler, model, *flags):
    """Calls `model_run` with no options, on sizes and arrays."""
    compiler.command("compile", model, "-o", "model.a", *flags)
    subprocess.run(["cc", *STRICT, "-fsyntax-only", "-xc", "model.h"], check=True)
    whole = ["-Wl,-z,defs,--whole-archive", "model.a", "-Wl,--no-whole-archive", "-lm"]
    subprocess.run(["cc", "-shared", "-o", "model.so", *whole], check=True)
    run = ctypes.CDLL(Path("model.so").resolve()).model_run

    def passed(each):
        if isinstance(each, np.ndarray):
            return ctypes.c_void_p(each.ctypes.data)
        return None if each is None else ctypes.c_int64(each)

    return lambda *args: run(None, *map(passed, args))


def assert_like_the_module(compiler, run, module, sizes, inputs):
    expected = compiler.run(module, *inputs)
    outputs = [np.full_like(each, 77) for each in expected]
    assert run(*sizes, *inputs, *outputs) == OK
    compiler.assert_same(outputs, expected)


@pytest.mark.parametrize("is_arm", [False, True])
def test_the_example_runs_alone_and_on_its_own_threads(compiler, is_arm):
    if is_arm and (platform.machine() == "aarch64" or not shutil.which("qemu-aarch64")):
        pytest.skip("there is nothing to emulate Arm with")
    target = ["--target", "aarch64-linux-gnu:cortex-a76"] if is_arm else []
    model = EXAMPLE.parent / "dense_softmax.hone"
    compiler.command(
        "compile", model, "-o", "dense.a", "--dim", "batch=64", "--threads", 2, *target
    )
    cc = "aarch64-linux-gnu-gcc" if is_arm else "cc"
    for flags in ([], ["-fopenmp"]):
        subprocess.run([cc, *STRICT, *flags, EXAMPLE / "main.c", "dense.a", "-lm"], check=True)
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] if is_arm else []
        printed = subprocess.check_output([*emulator, "./a.out"], text=True)
        assert float(printed.split()[-1]) == pytest.approx(np.e**3 / (np.e**3 + 511), 1e-4)


def test_serves_every_size_up_to_its_bound(compiler, floats):
    graph = """(float[1,8,h,9] x, bool c) => (float y, float same, float also) {
        a = Conv <pads=[1,0,1,0]> (x, w)
        b = Relu(a)
        both = Concat <axis=1> (a, b)
        y = If <then_branch = t () => (float u) { u = Softmax(both) },
                else_branch = e () => (float v) { v = Identity(both) }> (c)
        same = Identity(x)
        also = Identity(y) }"""
    model = compiler.onnx(graph, w=floats(16, 8, 3, 3))
    run, module = library_of(compiler, model, "--dim", "h=5,70"), compiler.compile(model)
    for h, c in [(1, True), (5, False), (33, True), (70, True)]:
        assert_like_the_module(compiler, run, module, [h], [floats(1, 8, h, 9), np.array(c)])
    assert [run(h, *[None] * 5) for h in (71, -1)] == [BAD_SIZE] * 2


def test_runs_loops(compiler, floats):
    graph = """(float[t,1,6] x) => (float y, float h) {
        y, h = LSTM <hidden_size=20, direction="bidirectional"> (x, w, r) }"""
    model = compiler.onnx(graph, w=floats(2, 80, 6), r=floats(2, 80, 20) / 4)
    run, module = library_of(compiler, model, "--dim", "t=12"), compiler.compile(model)
    for t in (0, 1, 12):
        assert_like_the_module(compiler, run, module, [t], [floats(t, 1, 6)])


def test_checks_indices_and_has_defaults(compiler, floats):
    table = floats(5, 3)
    graph = '(int64[2] "*/ int", float[5,3] table) => (float y) { y = Gather(table, "*/ int") }'
    run, y = library_of(compiler, compiler.onnx(graph, table=table)), floats(2, 3)
    assert run(np.array([4, 1]), None, y) == OK
    compiler.assert_same([y], [table[[4, 1]]], 0)
    assert run(np.array([5, 1]), None, y) == INDEX_OUT_OF_RANGE


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[n] x) => (float y) { y = Neg(x) }", "--dim n=N"),
        ("(float[4] x) => (int64 y) { [finder] y = NonZero(x) }", "depends on data"),
    ],
)
def test_refuses_what_has_no_bound(compiler, graph, cause):
    compiler.command.refuses("compile", compiler.onnx(graph), "-o", "model.a", saying=cause)


def test_leaves_the_users_header_alone(compiler):
    Path("model.h").write_text("int mine;\n")
    model = compiler.onnx("(float[4] x) => (float y) { y = Neg(x) }")
    compiler.command.refuses("compile", model, "-o", "model.a", saying="model.h")
