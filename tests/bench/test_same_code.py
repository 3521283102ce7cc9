import shlex
from dataclasses import replace
from pathlib import Path

from bench.harness.ptxas import Launch
from bench.same_code import differences, is_no_larger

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


def test_the_old_schedules_can_be_given_to_both(checkout, save_dense, hone):
    save_dense("dense.onnx")
    other = Path("other")  # Its own defaults are those of another GPU.
    flags = '$(echo "$@" | sed s/sm_90/sm_75/)'
    other.write_text(f"#!/bin/sh\n{shlex.quote(str(hone.program))} {flags}\n")
    other.chmod(0o755)
    command = [*SAME_CODE, hone.program, other, ".", "--target=ptx", "--old-schedules"]
    assert "ptx     same" in checkout.python(*command).stdout


def test_any_count_that_grows_makes_a_launch_larger():
    old = Launch(instructions=90, loops=(20, 50), registers=32, spilled_bytes=0)
    assert is_no_larger(old, replace(old, instructions=89, loops=(20, 49)))
    for new in (
        replace(old, instructions=80, loops=(21, 40)),
        replace(old, loops=(20,)),
        replace(old, instructions=91),
        replace(old, registers=33),
        replace(old, spilled_bytes=4),
    ):
        assert not is_no_larger(old, new)


def test_two_refusals_are_not_the_same_code(checkout, hone):
    Path("empty.onnx").write_text("no model")
    done = checkout.python(*SAME_CODE, hone.program, hone.program, ".", "--target=ptx", status=1)
    assert "FAILED" in done.stdout


def test_a_kernel_of_one_side_is_a_difference():
    assert list(differences({"a": "x\n", "b": "y\n"}, {"b": "y\n", "c": "x\n"})) == ["a", "c"]
