"""Bad input gets a message that names the cause and exit status 2, and damages no file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

RUN = ("run", "m.hmod", "--output-dir", "out")


@pytest.fixture(autouse=True)
def compiled(hone, dense):
    hone("compile", "dense.onnx", "-o", "m.hmod")


@pytest.mark.parametrize(
    ("original", "command"),
    [
        ("dense.onnx", ("compile", "-o", "m.hmod")),
        ("dense.onnx", ("verify",)),
        ("dense.onnx", ("show",)),
        ("m.hmod", ("bench",)),
        ("m.hmod", ("show",)),
        ("m.hmod", ("run", "--output-dir", "out")),
        ("x.npy", RUN),
    ],
)
def test_missing_empty_and_truncated_files(hone, original, command):
    broken = Path("broken" + Path(original).suffix)
    hone.refuses(*command, broken, saying=[broken.name, "No such file"])
    broken.touch()
    hone.refuses(*command, broken, saying=[broken.name, "empty"])
    whole = Path(original).read_bytes()
    broken.write_bytes(whole[: len(whole) // 2])
    hone.refuses(*command, broken, saying=[broken.name, "truncated"])


def test_files_of_the_wrong_kind(hone):
    hone.refuses("bench", "x.npy", saying="not a Hone module")
    hone.refuses("bench", ".", saying="Is a directory")
    hone.refuses("verify", "m.hmod", saying="already compiled")
    hone.refuses(*RUN, "dense.onnx", saying="no .npy file")
    hone.refuses("target", "--target", "x.npy", saying=["x.npy", "not a target"])


def test_a_damaged_or_newer_module(hone):
    whole = Path("m.hmod").read_bytes()
    Path("m.hmod").write_bytes(whole[:-70] + bytes([whole[-70] ^ 1]) + whole[-69:])
    hone.refuses("bench", "m.hmod", saying="damaged")
    Path("m.hmod").write_bytes(whole[:8] + b"\x63" + whole[9:])
    hone.refuses("bench", "m.hmod", saying="newer Hone")


def test_a_module_that_this_cpu_cannot_run(hone):
    host = hone.json("target")
    newest = "graniterapids" if host["triple"].startswith("x86") else "neoverse-v2"
    target = f"{host['triple']}:{newest}"
    missing = set(hone.json("target", "--target", target)["features"]) - set(host["features"])
    if not missing:
        pytest.skip("this CPU has every feature")
    hone("compile", "dense.onnx", "-o", "m.hmod", "--target", target)
    hone.refuses(*RUN, "x.npy", "shift.npy", saying=[*missing, "this CPU lacks"])


def test_inputs_that_do_not_fit(hone, dense):
    np.save("wide.npy", np.zeros((5, 25), np.float32))
    np.save("double.npy", dense.x.astype(np.float64))
    hone.refuses(*RUN, "wide.npy", "shift.npy", saying=['"x"', "f32[5, 24]", "f32[5, 25]"])
    hone.refuses(*RUN, "double.npy", "shift.npy", saying=['"x"', "f32[5, 24]", "f64[5, 24]"])
    hone.refuses(*RUN, "x.npy", saying="no file is given for shift: f32[19]")
    hone.refuses(*RUN, "x.npy", "shift.npy", "x.npy", saying="one input too many")
    hone.refuses(*RUN, "x=x.npy", "x=x.npy", saying="given twice")
    hone.refuses(*RUN, "z=x.npy", saying=['no input "z"', "x: f32[5, 24]"])
    hone.refuses("bench", "m.hmod", "--input", "x=wide.npy", saying="f32[5, 25]")


def test_a_file_that_is_no_tuning_database(hone):
    with closing(sqlite3.connect("contacts.db")) as other:
        other.execute("create table people (name)")
    for database in ("contacts.db", "dense.onnx"):
        hone.refuses(
            "compile", "dense.onnx", "-o", "m.hmod", "--db", database, saying="tuning database"
        )


def test_unsupported_operators_are_listed_together(hone):
    model = onnx.load("dense.onnx")
    for node, kind in zip(model.graph.node[1:], ("Frobnicate", "Twiddle"), strict=True):
        node.op_type, node.name = kind, f"my {kind.lower()}"
    onnx.save(model, "odd.onnx")
    names = ["Frobnicate", "my frobnicate", "Twiddle", "my twiddle"]
    hone.refuses("compile", "odd.onnx", "-o", "m.hmod", saying=names)


def test_outputs_that_would_destroy_something(hone):
    hone.refuses("compile", "dense.onnx", "-o", "dense.onnx", saying="left alone")
    hone.refuses("compile", "dense.onnx", "-o", "x.npy", saying="left alone")
    hone.refuses("compile", "dense.onnx", "-o", "absent/m.hmod", saying="no folder absent")
    hone.refuses("run", "m.hmod", "x.npy", "shift.npy", "--output-dir", "x.npy", saying="x.npy")


def test_symbolic_dimensions_need_sizes(hone, make_dense):
    make_dense("any.onnx", rows="batch")
    hone.refuses("bench", "any.onnx", saying="--dim batch=")
    hone.refuses("verify", "any.onnx", saying="--dim batch=")
    hone.refuses("compile", "any.onnx", "-o", "m.hmod", "--dim", "bach=1", saying="are batch")
    hone.refuses("bench", "any.onnx", "--dim", "batch=2", "--input", "x=x.npy", saying="disagrees")
    hone.refuses("bench", "m.hmod", "--dim", "batch=1", saying="no symbolic dimension")


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ((), "Usage"),
        (("frobnicate",), "frobnicate"),
        (("compile", "dense.onnx"), "--output"),
        (("bench", "m.hmod", "--threads", "0"), "--threads"),
        (("bench", "m.hmod", "--time", "soon"), "soon"),
        (("bench", "m.hmod", "--dim", "n=-1"), "NAME=N"),
        (("show", "m.hmod", "--stage", "magic"), "magic"),
        (("show", "m.hmod", "--stage", "asm", "--kernel", "nope"), "no kernel nope"),
        (("target", "--target", "pi9"), "unknown target pi9"),
        (("target", "--target", "x86_64-linux-gnu:z80"), "haswell"),
        (("target", "--target", "mips-linux-gnu:generic"), "mips"),
    ],
)
def test_bad_usage(hone, arguments, saying):
    hone.refuses(*arguments, saying=saying)
