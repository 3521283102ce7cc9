"""Compiling, running, timing, verifying and showing a model."""

import json
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
FOREIGN = {"x86_64": "aarch64-linux-gnu:cortex-a76", "aarch64": "x86_64-linux-gnu:haswell"}[
    platform.machine()
]


def test_compiles_and_runs_on_any_threads(hone, dense):
    kernels = hone.json("compile", "dense.onnx", "-o", "m.hmod", "--db", "absent.db")["kernels"]
    assert [kernel["schedule"] for kernel in kernels] == ["default"]
    assert "hone tune" in kernels[0]["reason"]
    assert not Path("absent.db").exists()
    for threads in (1, 3):
        out = f"out/{threads}"
        hone("run", "m.hmod", "x.npy", "shift.npy", "--output-dir", out, "--threads", threads)
        dense.check(f"{out}/output_0.npy")


def test_compiling_again_gives_the_same_bytes(hone, dense):
    hone("compile", "dense.onnx", "-o", "first.hmod")
    Path("host.json").write_text(hone("target", "--json").stdout)
    hone("compile", "dense.onnx", "-o", "second.hmod", "--target", "host.json")
    assert Path("first.hmod").read_bytes() == Path("second.hmod").read_bytes()


def test_require_tuned_writes_nothing(hone, dense):
    Path("m.hmod").write_text("old")
    result = hone.json("compile", "dense.onnx", "-o", "m.hmod", "--require-tuned", status=1)
    assert result["kernels"][0]["schedule"] == "default"
    assert Path("m.hmod").read_text() == "old"


def test_takes_inputs_by_any_name_and_in_any_form(hone, make_dense):
    dense = make_dense(names=("in/put=é", "<shift>"))
    np.save("odd.npy", np.asfortranarray(dense.x.astype(">f4")))
    Path("a=b.pb").write_bytes(numpy_helper.from_array(dense.shift).SerializeToString())
    for inputs in (["a=b.pb", "in/put=é=odd.npy"], ["<shift>=a=b.pb", "odd.npy"]):
        outputs = hone.json("run", "dense.onnx", *inputs, "--output-dir", "out")["outputs"]
        assert [(each["name"], each["shape"]) for each in outputs] == [("y", [5, 19])]
        dense.check()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_takes_inputs_from_an_archive(hone, make_dense, save):
    dense = make_dense(names=("x", "a/shift"))
    save("named.npz", **{"a/shift": dense.shift, "x": dense.x})
    save("ordered.npz", dense.x, dense.shift)
    save("one.npz", other=dense.x)
    for inputs in (["named.npz"], ["ordered.npz"], ["a/shift=named.npz", "x=one.npz"]):
        hone("run", "dense.onnx", *inputs, "--output-dir", "out")
        dense.check()
        Path("out/output_0.npy").unlink()

    whole = Path("named.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-30])
    Path("flipped.npz").write_bytes(whole[:150] + bytes([whole[150] ^ 1]) + whole[151:])
    for file, cause in {
        "one": "which is no input",
        "cut": "truncated",
        "flipped": "damaged",
    }.items():
        hone.refuses("run", "dense.onnx", f"{file}.npz", "--output-dir", "out", saying=cause)


def test_run_writes_what_debug_calls_are_given(hone):
    Path("watched.hone").write_text("""fn main(x: f32[3]) {
        debug("early/é", x * 2, sum(x))
        debug("late", i32(x))
        return -x }""")
    x = np.array([1, 2, 3], np.float32)
    np.save("x.npy", x)
    listed = hone.json("run", "watched.hone", "x.npy", "--output-dir", "out")["debug"]
    seen = [(each["name"], np.load(each["file"]).tolist()) for each in listed]
    assert seen == [("early/é", [2, 4, 6]), ("early/é", 6), ("late", [1, 2, 3])]
    assert np.load("out/output_0.npy").tolist() == [-1, -2, -3]
    assert hone.json("verify", "watched.hone")["ok"]


def test_one_module_serves_every_size(hone, make_dense):
    dense = make_dense(rows="batch")
    hone("compile", "dense.onnx", "-o", "m.hmod")
    for rows in (0, 1, 67):
        dense.x = np.resize(np.load("x.npy"), (rows, 24))
        np.save("rows.npy", dense.x)
        hone("run", "m.hmod", "rows.npy", "shift.npy", "--output-dir", "out")
        dense.check()
    timed = hone.json("bench", "m.hmod", "--dim", "batch=2,9", "--time", "10ms")["results"]
    assert [result["dims"] for result in timed] == [{"batch": 2}, {"batch": 9}]
    timed = hone.json("bench", "m.hmod", "--input", "x=rows.npy", "--time", "10ms")["results"]
    assert timed[0]["dims"] == {"batch": 67}


def test_bench_reports_each_module(hone, dense):
    hone("compile", "dense.onnx", "-o", "m.hmod")
    results = hone.json("bench", "m.hmod", "dense.onnx", "--time", "20ms")["results"]
    assert [result["module"] for result in results] == ["m.hmod", "dense.onnx"]
    for result in results:
        assert 0 < result["min_ms"] <= result["low_ms"] <= result["median_ms"] <= result["high_ms"]
        assert result["runs"] >= 6


def test_profile_counts_the_work(hone, dense):
    (result,) = hone.json("bench", "dense.onnx", "--profile", "--time", "20ms")["results"]
    (kernel,) = result["kernels"]
    assert (kernel["calls"], kernel["share"]) == (1, 1)
    assert kernel["flops"] == 5 * 19 * (2 * 24 + 2)
    assert kernel["gflops"] == pytest.approx(kernel["flops"] / kernel["ms"] / 1e6)
    assert result["roofline"]["gflops"] > 0


def test_profile_counts_integer_products_and_only_the_rows_gathered(hone):
    Path("rows.hone").write_text("""
        kernel dot(table: i8[1000, 8], rows: i64[2], x: i8[8]) -> (y: i32[2]) {
          y[i < 2] = sum(i32(table[rows[i], r]) * i32(x[r]) for r < 8)
        }
        fn main(table: i8[1000, 8], rows: i64[2], x: i8[8]) -> i32[2] { return dot(table, rows, x) }
    """)
    (result,) = hone.json("bench", "rows.hone", "--profile", "--time", "1ms")["results"]
    assert result["kernels"][0]["flops"] == 2 * 2 * 8
    assert result["kernels"][0]["bytes"] == 2 * 8 + 2 * 8 + 8 + 2 * 4


def test_verify_passes_only_what_it_could_check(hone, dense):
    result = hone.json("verify", "dense.onnx")
    assert result["ok"] and result["outputs"][0]["relative_error"] < 1e-5
    np.save("nan.npy", np.full(19, np.nan, np.float32))
    assert "not finite" in hone("verify", "dense.onnx", "shift=nan.npy", status=1).stdout


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ("graph", "fn main("),
        ("kernels", "sum("),
        ("space", "register tile"),
        ("schedule", "sum0"),
        ("loops", "for "),
        ("llvm", "define "),
        ("asm", "ret"),
        ("bytecode", "= kernel "),
    ],
)
def test_shows_every_stage_of_a_model_and_its_module(hone, dense, stage, expected):
    hone("compile", "dense.onnx", "-o", "m.hmod")
    (of_model,) = hone.json("show", "dense.onnx", "--stage", stage)["parts"]
    (of_module,) = hone.json("show", "m.hmod", "--stage", stage)["parts"]
    assert expected in of_model["text"]
    assert stage == "graph" or of_module["text"] == of_model["text"]


@pytest.mark.parametrize(
    ("target", "passes", "made_by_last"),
    [
        ("x86_64-linux-gnu:haswell", ["unroll_loops", "allocate_scratch", "skip_tasks"], None),
        (
            "x86_64-linux-gnu:sm_90",
            ["double_buffer", "flag_failures", "skip_blocks", "narrow_indices"],
            ": i32 = ",
        ),
    ],
)
def test_shows_the_loops_after_each_pass(hone, dense, target, passes, made_by_last):
    show = ("show", "dense.onnx", "--target", target, "--stage", "loops")
    parts = hone.json(*show, "--pass", "all")["parts"]
    assert [part["pass"] for part in parts] == ["build_loops", *passes]
    assert hone.json(*show, "--pass", passes[-1])["parts"] == [parts[-1]]
    if made_by_last:
        assert made_by_last in parts[-1]["text"] and made_by_last not in parts[-2]["text"]
    assert hone.json(*show, "--pass", passes[0])["parts"] == [parts[1]]
    assert ", after build_loops\n" in hone(*show, "--pass", "build_loops").stdout
    hone.refuses(*show, "--pass", "magic", saying=["no pass magic", ", ".join(passes)])
    hone.refuses("show", "dense.onnx", "--pass", "all", saying="--stage loops")


def test_a_described_target_takes_nothing_from_this_machine(hone):
    arm = hone.json("target", "--target", "aarch64-linux-gnu:cortex-a76", "--threads", "3")
    assert {"neon", "dotprod"} <= set(arm["features"]) and "i8mm" not in arm["features"]
    assert arm["threads"] == 3
    x86 = hone.json("target", "--target", "x86_64-linux-gnu:haswell")
    assert {"avx2", "fma", "f16c"} <= set(x86["features"]) and "avx512f" not in x86["features"]
    Path("saved.json").write_text(json.dumps(arm, indent="\t"), "utf-8-sig", newline="\r\n")
    assert hone.json("target", "--target", "saved.json") == arm


def test_an_untuned_module_with_a_symbolic_size_can_be_shown(hone, make_dense):
    make_dense(rows="batch")
    hone("compile", "dense.onnx", "-o", "m.hmod")
    assert "register tile" in hone("show", "m.hmod", "--stage", "space").stdout


def test_a_foreign_module_can_be_shown_but_not_run(hone, dense):
    hone("compile", "dense.onnx", "-o", "m.hmod", "--target", FOREIGN)
    assert "ret" in hone("show", "m.hmod", "--stage", "asm").stdout
    hone.refuses("bench", "m.hmod", saying=["compiled for " + FOREIGN.split(":")[0]])


def test_a_compiled_module_refuses_flags_that_would_compile_it_otherwise(hone, dense):
    hone("compile", "dense.onnx", "-o", "m.hmod", "--threads", 3)
    run = ["run", "m.hmod", "x.npy", "shift.npy", "--output-dir", "out"]
    for command in (["bench", "m.hmod"], ["show", "m.hmod"], run):
        hone.refuses(*command, "--target", FOREIGN, saying=["already compiled", "--target"])
    hone.refuses("bench", "m.hmod", "--untuned", saying=["already compiled", "--untuned"])
    hone(*run, "--target", "cpu")
    hone("bench", "m.hmod", "dense.onnx", "--untuned", "--time", "1ms")


def test_every_command_has_help_with_an_example(hone):
    assert hone("--version").stdout.startswith("hone ")
    commands = [[]]
    for command in commands:
        text = hone(*command, "--help").stdout
        assert re.search(rf"Example:\n  .*{' '.join(['hone', *command])}", text)
        listed = re.findall(r"^  (\w+) ", text.partition("Subcommands:")[2].split("\n\n")[0], re.M)
        commands += [[*command, name] for name in listed]
    assert ["report"] in commands and ["db", "merge"] in commands
    thin = [hone.program.with_name("hone-runner"), "--help"]
    assert "Example:\n  hone-runner" in subprocess.check_output(thin, text=True)


def test_ctrl_c_gives_status_130(hone):
    os.mkfifo("slow.hone")
    # Opening the pipe returns once Hone has opened it to read.
    with hone.start("compile", "slow.hone", "-o", "m.hmod") as process, Path("slow.hone").open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    assert hone.files() == {}


def test_the_demos_model_is_right(hone):
    assert hone.json("verify", ROOT / "examples/conv_block.hone")["ok"]


def test_a_limit_on_the_ratio_needs_something_to_compare(hone, make_dense):
    make_dense("fixed.onnx", rows=5)
    make_dense("any.onnx", rows="batch")
    command = ["bench", "fixed.onnx", "any.onnx", "--time", "20ms", "--max-ratio", 1e6]
    assert "ratio" in hone.json(*command, "--dim", "batch=5")["results"][1]
    assert "no match" in hone(*command, "--dim", "batch=6", status=2).stderr


def test_a_misspelt_dimension_or_kernel_is_refused(hone, make_dense):
    make_dense(rows="batch")
    hone.refuses("show", "dense.onnx", "--dim", "bacth=1", saying="batch")
    hone.refuses("show", "dense.onnx", "--kernel", "matmul", saying="--stage kernels")
    inputs = ["x.npy", "shift.npy", "--output-dir", "out"]
    hone.refuses("run", "dense.onnx", *inputs, "--dim", "bacth=1", saying="batch")


def test_numbers_are_decimal(hone):
    assert hone.json("target", "--threads", "010")["threads"] == 10


def test_a_link_to_a_missing_file_is_written_through(hone, dense):
    Path("link.hmod").symlink_to("real.hmod")
    hone("compile", "dense.onnx", "-o", "link.hmod")
    assert Path("link.hmod").is_symlink()
    assert Path("real.hmod").is_file()
