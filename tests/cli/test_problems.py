"""A user's own C, C++, OpenCL C and CUDA, described by a problem file."""

import importlib.metadata
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from tests.cli.lab import running, wait_for
from tests.cli.test_report import browse

EXAMPLES = Path(__file__).parents[2] / "examples/problems"
SCALE = """
void scale(float* y, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = FACTOR * x[i];
}
"""
ARGUMENTS = """arguments = [
  { name = "y", type = "f32[n]", role = "output" },
  { name = "x", type = "f32[n]" },
  { name = "n", type = "i32", value = 4096 },
]"""


def write(code=SCALE, parameters="FACTOR = [2, 2.0]", keys="", source="scale.c", given=ARGUMENTS):
    Path(source).write_text(code)
    head = f'source = "{source}"\nfunction = "scale"\n{given}\n'
    Path("p.toml").write_text(f"{head}{keys}\n[parameters]\n{parameters}\n")


def copy_examples():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)


def failures(report):
    return {each["setting"]: each for each in report.get("failed_settings", [])}


@pytest.fixture
def cuda(hone):
    """The tests' PTX interpreter, behind the fake driver."""
    files = importlib.metadata.files("nvidia-cuda-nvrtc-cu12")
    (library,) = (each.locate() for each in files if each.name == "libnvrtc.so.12")
    hone.env["LD_LIBRARY_PATH"] = f"{hone.program.parent.parent}/tests/fake_cuda:{library.parent}"


def test_the_stencil_tunes_compiles_and_runs(hone):
    copy_examples()
    report = hone.json("tune", "stencil.toml", "--dim", "n=67,130", "--trials", 10)
    assert (report["trials"], sum(report["failed"].values())) == (10, 0)
    hone.refuses("compile", "stencil.toml", "-o", "best.h", saying=["--dim n=67", "--dim n=130"])
    made = hone.json("compile", "stencil.toml", "--dim", "n=67", "-o", "best.h", "--require-tuned")
    assert made["parameters"] == report["tasks"][0]["parameters"]
    defined = [f"#define {name} {value}" for name, value in made["parameters"].items()]
    assert Path("best.h").read_text().splitlines()[1::3] == defined
    hone("compile", "stencil.toml", "--dim", "n=68", "-o", "best.h", "--require-tuned", status=1)
    hone.refuses("compile", "stencil.toml", "--dim", "n=67", "-o", "stencil.c", saying="left alone")

    x = np.random.default_rng(0).random((67, 67), np.float32)
    np.save("x.npy", x)
    hone("run", "stencil.toml", "x.npy", "--dim", "n=67", "--output-dir", "out")
    hone("compile", "stencil.toml", "--dim", "n=67", "-o", "stencil.hmod")
    hone("run", "stencil.hmod", "x.npy", "--output-dir", "out")
    around = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    expected = x[1:-1, 1:-1] + 0.2 * (around - 4 * x[1:-1, 1:-1])
    np.testing.assert_allclose(np.load("out/output_0.npy")[1:-1, 1:-1], expected, atol=1e-6)
    assert hone.json("verify", "stencil.toml")["ok"]
    timed = hone.json("bench", "stencil.toml", "--time", "5ms")["results"]
    assert [each["dims"] for each in timed] == [{"n": 67}, {"n": 130}]


def test_the_opencl_product_tunes_and_runs(hone):
    copy_examples()
    report = hone.json("tune", "product.toml", "--dim", "n=8", "--trials", 2)
    assert (report["trials"], sum(report["failed"].values())) == (2, 0)
    a = np.arange(64, dtype=np.float32).reshape(8, 8)
    np.save("a.npy", a)
    np.save("b.npy", a.T)
    hone("run", "product.toml", "a.npy", "b.npy", "--output-dir", "out")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), a @ a.T)


def test_the_cuda_reduction_tunes_and_runs(hone, cuda):
    copy_examples()
    report = hone.json("tune", "reduce.toml", "--dim", "n=700", "--trials", 3)
    assert (report["trials"], sum(report["failed"].values())) == (3, 0)
    np.save("total.npy", np.float32([5]))
    np.save("x.npy", np.arange(700, dtype=np.float32))
    hone("run", "reduce.toml", "total.npy", "x.npy", "--output-dir", "out")
    assert np.load("out/output_0.npy") == 5 + 699 * 350


@pytest.mark.parametrize("language", ["cl", "cu"])
def test_a_gpu_kernel_takes_headers_and_survives_its_faults(hone, cuda, language):
    start, memory, at = {
        "cl": ("__kernel", "__global", "get_global_id(1) * 4 + get_global_id(0)"),
        "cu": ("__global__", "", "(blockIdx.y * 2 + threadIdx.y) * 4 + threadIdx.x"),
    }[language]
    Path("more").mkdir()
    Path("more/factor.h").write_text('#pragma once\n#include "factor.h"\ntypedef float real;\n')
    code = f"""#include <factor.h>
        {start} void scale({memory} real* y, {memory} real* x, int n) {{
          const int i = {at};
          y[i] = 2 * x[i];
          BODY; }}"""
    launch = 'flags = ["-Imore"]\n[launch]\ngrid = [1, "n / 8"]\nblock = [4, 2]'
    given = ARGUMENTS.replace("4096", "16")
    write(code, 'BODY = ["", "oops", "x[i] = 0"]', launch, f"k.{language}", given)
    failed = failures(hone.json("tune", "p.toml", "--trials", 3))
    assert failed["BODY=oops"]["cause"] == "build_error"
    assert re.search(rf"k\.{language}.5.*oops", failed["BODY=oops"]["message"])
    assert failed["BODY=x[i] = 0"]["message"] == "wrote to its input x"


def test_a_bad_setting_costs_one_trial_and_never_wins(hone):
    code = """#include <stdlib.h>
    void scale(float* y, const float* x, int n) {
      static int calls;
      ++calls;
      FAULT;
      for (volatile int i = 0; i < n; ++i) y[i] = 2 * x[i];
    }"""
    faults = {
        "oops": ("build_error", "oops"),
        "missing()": ("build_error", "missing"),
        "abort()": ("crash", "Aborted"),
        "*(float*)x = 0": ("crash", "Segmentation"),
        "for (;;) ++*(volatile int*)&calls": ("timeout", "limit"),
        "--n": ("wrong_result", "y[4095] is"),
        "y[-1] = 0": ("wrong_result", ""),
        "if (calls > 1) return": ("wrong_result", "in a later call"),
        "if (calls > 2) return": ("wrong_result", "after being timed"),
    }
    write(code, f"FAULT = {['', *faults]}")
    report = hone.json("tune", "p.toml", "--trials", 50)
    assert report["trials"] == len(faults) + 1 and report["parameters"] == {"FAULT": ""}
    for fault, (cause, words) in faults.items():
        failed = failures(report)[f"FAULT={fault}"]
        assert words in failed["message"]
        assert failed["cause"] == cause or fault == "y[-1] = 0"
    hone("report", "-o", "report.html")
    text = browse()["text"]
    assert "How each parameter of scale matters" in text and "y[4095] is" in text


def test_another_function_is_the_reference_even_for_a_wrong_first_setting(hone):
    plain = "void plain(float* y, const float* x, int n) { while (n--) y[n] = x[n] + x[n]; }"
    write(SCALE + plain, "FACTOR = [0, 1, 2.01, 2]", 'reference = "plain"')
    report = hone.json("tune", "p.toml", "--trials", 9)
    assert report["parameters"] == {"FACTOR": 2} and report["failed"]["wrong_result"] == 3
    write(SCALE + plain, "FACTOR = [2, 2.01]", 'reference = "plain"\ntolerance = 0.01')
    assert hone.json("tune", "p.toml", "--trials", 9)["failed"]["wrong_result"] == 0
    write(SCALE + plain, "FACTOR = [0, 1]", 'reference = "plain"')
    for _ in range(2):
        assert "should be" in hone("tune", "p.toml", "--trials", 9, status=1).stderr
    assert "should be" in hone("compile", "p.toml", "-o", "p.h", status=1).stderr


def test_a_first_setting_that_goes_wrong_late_gives_way_to_the_fastest(hone):
    slow = "for (volatile int i = 0; i < 30000 * (K == 2 ? 4 : K != 1); ++i);"
    late = "static int calls; if (K == 1 && ++calls > 4) return;"
    plain = SCALE.replace("scale", "plain")
    code = SCALE.replace("  for", f"{slow}{late}\n  for") + plain
    write(code, "K = [1, 2, 3]\nFACTOR = [2]", 'reference = "plain"')
    report = hone.json("tune", "p.toml", "--trials", 9)
    assert report["parameters"]["K"] == 3 and report["failed"]["wrong_result"] == 1


def test_coarse_inputs_do_not_excuse_a_lost_term(hone):
    code = """void scale(float* y, const _Float16* x, int n) {
      for (int row = 0; row < 16; ++row) {
        y[row] = 0;
        for (int i = 0; i < n / U * U; ++i) y[row] += x[row * n + i]; } }"""
    given = ARGUMENTS.replace('"f32[n]",', '"f32[16]",').replace("f32[n]", "f16[16, n]")
    write(code, "U = [1, 8]", given=given.replace("4096", "16385"))
    assert failures(hone.json("tune", "p.toml", "--trials", 2))["U=8"]["cause"] == "wrong_result"


def test_the_code_may_include_its_header_but_not_define_a_parameter(hone):
    write("#define FACTOR 2" + SCALE, "FACTOR = [2, 3]")
    hone.refuses("tune", "p.toml", saying="the code defines the parameter FACTOR itself")
    Path("my headers").mkdir()
    write("#include <p.h>" + SCALE, "FACTOR = [2, 3]", 'flags = ["-I my headers -O2"]')
    hone("compile", "p.toml", "-o", "my headers/p.h")
    assert list(failures(hone.json("tune", "p.toml", "--trials", 2))) == ["FACTOR=3"]
    Path("my headers/p.h").write_text("")
    for _ in range(2):
        hone("compile", "p.toml", "-o", "my headers/p.h", "--require-tuned")


def test_fast_math_in_one_setting_leaves_the_others_their_denormals(hone):
    trap = "#ifndef __FAST_MATH__\nvolatile float tiny = 1e-40f; if (tiny * 2 == 0) return;\n#endif"
    parameters = 'FACTOR = [2]\nOPT = ["-O2", "-Ofast", "-O1"]'
    write(SCALE.replace("  for", f"{trap}\n  for"), parameters, 'flags = ["{OPT}"]')
    assert not failures(hone.json("tune", "p.toml", "--trials", 3))


def test_files_give_the_inputs_and_results_and_an_inout_is_restored(hone):
    code = """namespace mine { template <int step, class T> void scale(T* y, int* at, char k) {
        for (int i = 0; i < 4; i += step) {
          if (y[at[i]] > 9) __builtin_trap();
          y[at[i]] *= k; } } }"""
    np.save("y.npy", np.int64([4, 5, 6, 7]))
    np.save("at.npy", np.int32([3, 1, 0, 2]))
    np.save("right.npy", np.int64([12, 15, 18, 21]))
    given = """arguments = [
      { name = "y", type = "i64[4]", role = "inout", file = "y.npy", expected = "right.npy" },
      { name = "at", type = "i32[4]", file = "at.npy" }, { name = "k", type = "i8", value = 3 }]"""
    write(code, "STEP = [1, 2]", source="scale.cpp", given=given)
    problem = Path("p.toml")
    problem.write_text(problem.read_text().replace('"scale"', '"mine::scale<STEP, long>"'))
    report = hone.json("tune", "p.toml", "--trials", 2)
    assert failures(report)["STEP=2"]["message"] == "y[1] is 5 and should be 15"
    assert hone.json("bench", "p.toml", "--time", "5ms")["results"][0]["runs"] > 6
    np.save("at.npy", np.int64([3, 1, 0, 2]))
    hone.refuses("tune", "p.toml", saying="holds i64[4], and at is i32[4]")


def test_openmp_gets_the_threads_of_the_target(hone):
    code = "#include <omp.h>\n" + SCALE.replace(
        "  for", "if (omp_get_max_threads() != 2) __builtin_trap();\n#pragma omp parallel for\nfor"
    )
    write(code, "FACTOR = [2, 2.0, '(1 + 1)']", 'flags = ["-fopenmp"]')
    report = hone.json("tune", "p.toml", "--trials", 3, "--threads", 2)
    assert (report["trials"], sum(report["failed"].values())) == (3, 0)


def test_a_change_makes_a_new_task_that_starts_from_the_old_winner(hone):
    slow = "for (volatile int i = 0; i < (A == 17 ? 0 : 20000); ++i);\n  for"
    Path("factor.h").write_text("#define FACTOR 2\n")
    write('#include "factor.h"' + SCALE.replace("for", slow), f"A = {list(range(100))}")
    Path("best.txt").write_text("A=17")
    hone("tune", "p.toml", "--schedule", "best.txt")

    def compiled():
        return hone.json("compile", "p.toml", "-o", "p.h")

    for file in map(Path, ["p.toml", "scale.c", "factor.h"]):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert compiled()["parameters"] == {"A": 17}
    Path("factor.h").write_text("#define FACTOR 3\n")
    assert compiled()["parameters"] == {"A": 0}
    assert hone.json("tune", "p.toml", "--trials", 2)["parameters"] == {"A": 17}
    hone.env["CC"] = "cc -DOTHER"
    assert "another compiler" in compiled()["kernels"][0]["reason"]
    hone.env["CC"] = "no-such-compiler"
    assert compiled()["parameters"] == {"A": 17}
    hone.refuses("tune", "p.toml", saying="cannot run no-such-compiler")


@pytest.mark.parametrize("event", ["edit", "interrupt"])
def test_a_build_that_is_disturbed_stores_no_failure(hone, event):
    stall = 'case "$*" in *=2.0*) touch started; while [ ! -e go ]; do sleep 0.02; done;; esac'
    Path("slow").write_text(f'#!/bin/sh\n{stall}\nexec cc "$@"\n')
    Path("slow").chmod(0o755)
    write(keys='compiler = "./slow"')
    with running(hone, "tune", "p.toml") as process:
        wait_for(Path("started").exists)
        if event == "edit":
            Path("scale.c").write_text("broken")
            Path("go").touch()
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == (1 if event == "edit" else 130)
        assert ("scale.c changed" in process.stderr.read()) == (event == "edit")
    assert "build_error" not in hone("db", "export").stdout


def test_a_pool_runs_what_this_machine_builds(hone, lab):
    lab.add_runner("full")
    lab.add_runner("thin", thin=True)
    write(parameters="FACTOR = [2, 3, 4, 5, 6, 7, 8, 9, 10, 'oops']")
    report = hone.json("tune", "p.toml", *lab.pool, "--trials", 10)
    assert (report["failed"]["wrong_result"], report["failed"]["build_error"]) == (8, 1)
    assert set(lab.states().values()) <= {"idle", "busy"}
    hone("compile", "p.toml", *lab.pool, "--db", "other.db", "-o", "p.h", "--require-tuned")


@pytest.mark.parametrize(
    ("old", "new", "saying"),
    [
        ('function = "scale"', "function = scale", "p.toml:2: "),
        ('function = "scale"', 'function = "f(); g"', "p.toml:2: 'f(); g' is not the name"),
        ('function = "scale"', 'functoin = "f"', "p.toml:2: the file has no key `functoin`"),
        ('function = "scale"', 'function = "absent"', "absent"),
        ("scale.c", "none.c", "p.toml:1: there is no file"),
        ('"f32[n]" }', '"f33[n]" }', "p.toml:5: "),
        ('"f32[n]" }', '"f32[A]" }', "p.toml:5: this cannot depend on the parameter A"),
        ('"f32[n]" }', '"f32[m]" }', "--dim m="),
        ('"f32[n]" }', '"f64[n]" }', "x is f64 in the problem file, but the function takes f32"),
        ("A = ", "flags = ", "p.toml:11: `flags` is no parameter"),
        ("#", 'constraints = ["A > 0 && A < 3"]', "p.toml:8: a formula's logic"),
        ('"output"', '"out"', "p.toml:4: a role is input, output or inout"),
        (', role = "output"', "", "nothing could be checked"),
        ("4096", "5000000000", "p.toml:6: 5000000000 does not fit in i32"),
        ('  { name = "x", type = "f32[n]" },\n', "", "too few arguments"),
        ("#", 'constraints = ["B < 2"]', "p.toml:8: B is no parameter"),
        ("#", 'constraints = ["A > 1"]', "p.toml:8: the first values"),
        ("#", 'constraints = ["A % 2"]', "p.toml:8: a constraint must be true or false"),
        ("#", 'flags = ["{B}"]', "p.toml:8: the braces"),
        ("#", "launch = { grid = [1], block = [1] }", "p.toml:8: a launch is for"),
        ("[1, 2]", "[]", "p.toml:11: the parameter A needs a list"),
        ("[1, 2]", '["1\\n2"]', "must be one line"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(hone, old, new, saying):
    write(parameters="FACTOR = [2]\nA = [1, 2]", keys="#")
    Path("p.toml").write_text(Path("p.toml").read_text().replace(old, new))
    hone.refuses("tune", "p.toml", "--db", "t.db", saying=saying)


@pytest.mark.parametrize(
    ("source", "taken", "right", "wrong"),
    [
        ("s.c", "const real x[n][2]", "f32", "f64"),
        ("s.c", "const long long* x", "i64", "i32"),
        ("s.cpp", "const pair* x", "f32", "i32"),
        ("s.cl", "global const real* x", "f32", "i32"),
        ("s.cl", "global const ushort2* x", "f16", "f32"),
        ("s.cu", "const real (*__restrict__ x)[2]", "f32", "f16"),
        ("s.cu", "const uint2* x", "i32", "f32"),
    ],
)
def test_an_element_type_must_be_the_functions(hone, cuda, source, taken, right, wrong):
    prefix = {"s.cl": "kernel", "s.cu": "__global__"}.get(source, "")
    code = f"""typedef float real; typedef struct {{ real a, b; }} pair;
{prefix} void scale(int n, {taken}, {"global" * (source == "s.cl")} int* y) {{ *y = n; }}"""
    keys = "launch = { grid = [1], block = [1] }" if prefix else ""
    for dtype in right, wrong:
        given = f"""arguments = [{{ name = "n", type = "i32", value = 4 }},
  {{ name = "x", type = "{dtype}[n, 2]" }}, {{ name = "y", type = "i32[1]", role = "output" }}]"""
        write(code, "A = [1]", keys, source, given)
        refusal = 1 if source == "s.cl" else 2  # OpenCL's comes from the driver.
        done = hone("bench", "p.toml", "--time", "1ms", status=refusal * (dtype == wrong))
        assert (f"x is {dtype} in the problem file" in done.stderr) == (dtype == wrong)
