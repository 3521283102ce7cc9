"""Results count only under the conditions that they were measured in."""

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
