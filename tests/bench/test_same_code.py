import shlex
from pathlib import Path

from bench.same_code import differences

SAME_CODE = ["-m", "bench.same_code"]


def test_a_build_is_the_same_as_itself_on_every_target(checkout, save_dense, hone):
    save_dense("dense.onnx")
    lines = checkout.python(*SAME_CODE, hone.program, hone.program, ".").stdout.splitlines()
    expected = [["dense", target, "same"] for target in ("avx512", "avx2", "neon", "ptx")]
    assert [line.split() for line in lines[:-1]] == expected


def test_it_names_the_target_whose_code_changed(checkout, save_dense, hone):
    save_dense("dense.onnx")
    changed = Path("changed")
    changed.write_text(f'#!/bin/sh\n{shlex.quote(str(hone.program))} "$@" | sed s/ymm/xmm/g\n')
    changed.chmod(0o755)
    flags = ["--target=avx2", "--target=neon", "--diff"]
    output = checkout.python(*SAME_CODE, hone.program, changed, ".", *flags, status=1).stdout
    assert "avx2    DIFFERS" in output and "\n+++ new/" in output
    assert "neon    same" in output


def test_two_refusals_are_not_the_same_code(checkout, hone):
    Path("empty.onnx").write_text("no model")
    done = checkout.python(*SAME_CODE, hone.program, hone.program, ".", "--target=ptx", status=1)
    assert "FAILED" in done.stdout


def test_a_kernel_of_one_side_is_a_difference():
    assert list(differences({"a": "x\n", "b": "y\n"}, {"b": "y\n", "c": "x\n"})) == ["a", "c"]
