"""A crash in LLVM costs one schedule. tests/fixtures/crashing_llvm.cpp causes real ones."""

import subprocess
import sys

import pytest

ANY_VECTOR = "<[0-9]+ x (float|double)>"
RUN = ("x.npy", "shift.npy", "--output-dir", "out")


def break_llvm(hone, by="fault", on=ANY_VECTOR, at_most=None):
    library = hone.program.parent.parent / "tests/libcrashing_llvm.so"
    hone.env |= {"LD_PRELOAD": str(library), "CRASH_BY": by, "CRASH_ON": on}
    # What LLVM was using is lost by design, and a sanitizer wants to be loaded first.
    hone.env["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=0"
    if at_most:
        hone.env["CRASH_AT_MOST"] = str(at_most)


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("fault", "Segmentation fault"),
        ("overflow", "Segmentation fault"),
        ("abort", "Aborted"),
        ("fatal_error", "injected"),
        ("diagnostic", "injected"),
    ],
)
def test_compile_takes_the_next_schedule_and_says_so(hone, dense, by, cause):
    [wanted] = hone.json("show", "dense.onnx", "--stage", "schedule")["parts"]
    break_llvm(hone, by, at_most=1)
    [kernel] = hone.json("compile", "dense.onnx", "-o", "m.hmod")["kernels"]
    assert "LLVM crashed" in kernel["reason"]
    assert cause in kernel["reason"]
    [used] = hone.json("show", "m.hmod", "--stage", "schedule")["parts"]
    assert used["text"] != wanted["text"]
    assert "vector" in used["text"]
    hone("run", "m.hmod", *RUN)
    dense.check()


def test_every_command_outlives_crashes_on_all_vector_code(hone, dense):
    break_llvm(hone)
    assert "LLVM crashed" in hone("run", "dense.onnx", *RUN).stderr
    dense.check()
    assert "LLVM crashed" in hone("verify", "dense.onnx").stderr
    assert "LLVM crashed" in hone("bench", "dense.onnx", "--time", "10ms").stderr
    assert "LLVM crashed" in hone("show", "dense.onnx", "--stage", "bytecode").stderr
    assert "LLVM crashed" in hone("show", "dense.onnx", "--stage", "asm").stdout


def test_a_gpu_kernel_falls_back_too(hone, dense):
    break_llvm(hone, on="nvptx", at_most=1)
    result = hone("compile", "dense.onnx", "--target", "x86_64-linux-gnu:sm_80", "-o", "m.hmod")
    assert "LLVM crashed" in result.stderr


def test_a_kernel_that_never_compiles_is_an_error(hone, dense):
    break_llvm(hone, on="define")
    assert "on each of" in hone("compile", "dense.onnx", "-o", "m.hmod", status=1).stderr
    assert not (hone.folder / "m.hmod").exists()


def test_a_tuned_schedule_that_crashes_is_not_called_tuned(hone, dense):
    hone("tune", "dense.onnx", "--trials", "2")
    break_llvm(hone, at_most=1)
    result = hone("compile", "dense.onnx", "--require-tuned", "-o", "m.hmod", status=1)
    assert "LLVM crashed" in result.stdout
    assert not (hone.folder / "m.hmod").exists()


def test_tuning_loses_only_the_candidate(hone, dense):
    break_llvm(hone, on="fmuladd.v[0-9]+f32", at_most=2)
    report = hone.json("tune", "dense.onnx", "--trials", "8")
    assert 1 <= report["failed"]["compiler_bug"] <= 2
    assert report["tasks"][0]["best_ms"] > 0


def test_tuning_outlives_a_crash_on_the_reference(hone, dense):
    break_llvm(hone, on="<[0-9]+ x double>")  # Only the reference sums in doubles.
    report = hone.json("tune", "dense.onnx", "--trials", "4")
    assert sum(report["failed"].values()) == 0
    assert report["tasks"][0]["best_ms"] > 0


def test_the_library_falls_back_and_leaves_the_hosts_handlers(hone, dense, site_packages):
    break_llvm(hone, at_most=1)
    script = (
        "import ctypes, hone; hone.compile('dense.onnx', 'm.hmod'); print('compiled', flush=True);"
        "ctypes.string_at(0)"
    )
    result = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", script],
        env=hone.env | {"PYTHONPATH": str(site_packages)},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "compiled\n"
    assert "LLVM crashed" in result.stderr
    assert result.stderr.count("Fatal Python error") == 1
    hone("run", "m.hmod", *RUN)
    dense.check()
