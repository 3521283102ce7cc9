import json
from pathlib import Path

import pytest

from bench.harness.figures import PAGE
from bench.harness.markdown import split_at_region
from bench.studies.peer_tables import TABLES, Result

BENCHMARK = ["-m", "bench.studies.peers", ".", "--threads=1", "--dim=batch=3"]
TIMED = [*BENCHMARK, "--rounds=1", "--turn=0.01"]


def test_the_benchmark_checks_outputs(checkout, save_dense):
    save_dense("dense.onnx", "batch")
    before = checkout.region("peers")
    checkout.python(*TIMED, "--gain", "--json=all.json")
    (result,) = json.loads(Path("all.json").read_text())
    assert result["errors"]["hone"] < 1e-5
    assert set(result["times_ms"]) == {"hone", "untuned", "onnxruntime"}

    save_dense("dense.onnx", "batch", "Log")  # Of negative numbers; a NaN never passes for a match.
    assert "hone DIFFERS" in checkout.python(*BENCHMARK, "--check-only", status=1).stdout
    checkout.python(*TIMED, "--write=peers", status=1)
    assert checkout.region("peers") == before


def test_it_writes_its_table_and_the_headline(checkout, save_dense, hone):
    save_dense("dense.onnx", "batch")
    checkout.python(*TIMED, "--write=peers", "--json=all.json")
    (result,) = json.loads(Path("all.json").read_text())
    ratio = f" {result['times_ms']['onnxruntime'][0] / result['times_ms']['hone'][0]:.2f} |"
    cpu = hone.json("target")["cpu"]
    table, headline = checkout.region("peers"), checkout.region("headline", "README.md")
    assert "    scripts/benchmark . --threads=1 --dim=batch=3" in table
    assert "| `dense` |" in table and "resnet50" not in table
    assert ratio in table and cpu in table and "against ONNX Runtime 1." in table
    assert ratio in headline and cpu in headline and "ResNet" not in headline


def test_a_page_without_markers_is_refused_before_measuring(checkout, save_dense):
    save_dense("dense.onnx")
    (checkout.root / "README.md").write_text("# Hone\n")
    refused = checkout.python(*TIMED, "--write=peers", status=2)
    assert "<!-- begin headline -->" in refused.stderr and refused.stdout == ""


def result(model, kind, threads, hone, onnxruntime, tvm):
    times = {"hone": [hone], "untuned": [hone + 1], "onnxruntime": [onnxruntime], "tvm": [tvm]}
    return Result(model, kind, threads, 0, {"hone": 2e-7}, times, 1e8, 100, "2m", (90, 64))


RESULTS = [
    result("a", "operator", 1, 2, 4, 3),
    result("b", "operator", 1, 1, 8, 24),
    result("net", "network", 1, 10, 15, 40),
    result("a", "operator", 2, 1, 1, 2),
    result("b", "operator", 2, 1, 9, 8),
    result("net", "network", 2, 5, 6, 10),
]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("peers", "---|\n| `net` | 10 | 10% | 1.50 | 4.00 | 5 | 1.20 | 2.00 |\n| `a` |"),
        ("peers", "| the operators' geometric mean | | | 4.00 | 6.00 | | 3.00 | 4.00 |"),
        ("peers", "the geometric mean is 3.46. The least is 1.50, on `a`."),
        ("random-shapes", "| the least | 1.50, `net` | 1.00, `a` |\n| the most | 8.00, `b` |"),
        (
            "held-out",
            "| `b` | 1 | 100% | 2.00 | 8.00 | ONNX Runtime | 1 | 100% | 2.00 | 8.00 | Apache",
        ),
        ("held-out", "| geometric mean | | | 1.49 | 2.62 | | | | 1.69 | 2.13 | |"),
        ("hard-shapes", "| `b` | 8.00 | 9.00 |"),
        ("int8-vnni", "| `net` | 2 | 5.0 | 6.0 | 10.0 |"),
        ("tvm", "| `b` | 1 | 2m | 1.5 min | 64 | 24 |"),
    ],
)
def test_tables_have_the_worked_values(name, expected):
    assert expected in "\n".join(TABLES[name](RESULTS, ["onnxruntime", "tvm"]))


@pytest.mark.parametrize("name", TABLES)
def test_the_page_has_a_region_for_each_table(name):
    _, after = split_at_region(PAGE, name)
    assert after.startswith(f"<!-- end {name} -->")
