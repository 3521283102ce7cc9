"""Results count only under the conditions that they were measured in."""

import json
import shutil
from pathlib import Path

import pytest

MODEL = Path(__file__).parents[2] / "examples/conv_block.hone"


@pytest.fixture
def model(hone):
    shutil.copy(MODEL, "conv.hone")
    return ["conv.hone", "--threads", 1, "--db", "results.db"]


def reasons(hone, *flags):
    kernels = hone.json("compile", *flags, "-o", "conv.hmod")["kernels"]
    return " ".join(kernel.get("reason", "") for kernel in kernels).strip()


def test_winograd_and_direct_schedules_are_ranked_apart(hone, model):
    hone("tune", *model, "--trials", 4, "--no-winograd")
    assert "pass --no-winograd" in reasons(hone, *model)
    direct = hone("show", *model, "--stage", "schedule", "--no-winograd").stdout

    hone("tune", *model, "--trials", 4)
    hone("db", "prune", "--db", "results.db")
    assert reasons(hone, *model) == reasons(hone, *model, "--no-winograd") == ""
    assert "winograd" not in direct
    tasks = hone.json("db", "list", "--db", "results.db")["tasks"]
    assert {task["conditions"] for task in tasks} == {"", "no_winograd"}

    hone("db", "export", "--db", "results.db", "-o", "all.jsonl")
    hone("db", "import", "all.jsonl", "--db", "copy.db")
    assert hone.json("db", "list", "--db", "copy.db")["tasks"] == tasks


def test_another_target_is_warned_of_and_then_named(hone, dense):
    target = hone.json("target")
    Path("other.json").write_text(json.dumps(target | {"l2_bytes": 2 * target["l2_bytes"]}))
    flags = ["dense.onnx", "--db", "results.db"]
    assert "l2_bytes" in hone("tune", *flags, "--trials", 2, "--target", "other.json").stderr
    assert "target_details" in reasons(hone, *flags)
    task = hone.json("db", "list", "--db", "results.db")["tasks"][0]
    Path("saved.json").write_text(json.dumps(task["target_details"]))
    assert reasons(hone, *flags, "--target", "saved.json") == ""

    flags = ["dense.onnx", "--db", "here.db"]
    hone("tune", *flags, "--trials", 2)
    assert "pass --target cpu" in reasons(hone, *flags, "--target", "other.json")
