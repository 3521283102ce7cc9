"""What tuning decides for whole regions of a model: precisions, layouts and fusion."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from test_report import browse

WIDTH = 1024
# With one row, these products wait for their weights, so narrower ones are faster on any CPU.
TEXT = f"""
<ir_version: 8, opset_import: ["" : 17]>
chain (float[1, {WIDTH}] x) => (float[1, {WIDTH}] y) {{
  first = MatMul(x, a)
  second = MatMul(first, b)
  y = MatMul(second, c)
}}
"""


class Chain:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.weights = [self.random.standard_normal((WIDTH, WIDTH), np.float32) / 32 for _ in "abc"]
        model = onnx.parser.parse_model(TEXT)
        model.graph.initializer.extend(map(numpy_helper.from_array, self.weights, "abc"))
        onnx.save(model, "chain.onnx")

    def sample(self, file):
        np.save(file, self.random.standard_normal((1, WIDTH), np.float32))
        return f"x={file}"

    def error(self, hone, *flags):
        """On a fresh input."""
        hone("run", "chain.onnx", self.sample("fresh.npy"), "--output-dir", "out", *flags)
        expected = np.linalg.multi_dot([np.load("fresh.npy").astype(np.float64), *self.weights])
        return np.linalg.norm(np.load("out/output_0.npy") - expected) / np.linalg.norm(expected)


@pytest.fixture
def chain(hone):
    return Chain()


def test_a_budget_narrows_what_it_can_and_nothing_else_narrows(hone, chain):
    samples = [chain.sample("0.npy"), chain.sample("1.npy")]
    flags = ["--max-error", "1e-3", "--threads", 1]
    mix = hone.json("tune", "chain.onnx", "--trials", 1, *flags, "--input", *samples)["mix"]
    assert 1e-5 < mix["error"] < 1e-3 / 1.1 and "f16" in mix["precisions"]
    assert 1e-5 < chain.error(hone, *flags) < 1e-3
    assert chain.error(hone, "--threads", 1) < 1e-5
    assert chain.error(hone, "--max-error", "1e-5", "--threads", 1) < 1e-5

    hone("report", "-o", "report.html")
    text = browse()["text"]
    assert "Within an error of 0.001" in text and "Layers that had to stay wide" in text

    hone("db", "export", "-o", "all.jsonl")
    hone("db", "import", "all.jsonl", "--db", "other.db")
    assert 1e-5 < chain.error(hone, *flags, "--db", "other.db") < 1e-3

    retrained = Chain(seed=1)
    assert "nothing narrows" in hone("compile", "chain.onnx", "-o", "m.hmod", *flags).stderr
    assert retrained.error(hone, *flags) < 1e-5


def test_a_budget_needs_samples_that_fit(hone, chain, dense):
    tune = ["tune", "chain.onnx", "--trials", 1, "--max-error"]
    sample = ["--input", chain.sample("0.npy")]
    hone.refuses(*tune, "1e-2", saying="--input")
    for budget in ("0", "-1", "nan"):
        hone.refuses(*tune, budget, *sample, saying="--max-error")
    hone.refuses(*tune, "1e-2", "--precision", "tf32", *sample, saying="tf32")
    hone.refuses("tune", "chain.onnx", "0.npy", saying="put --input before it")
    uneven = ["x=x.npy"] * 3 + ["shift=shift.npy"] * 2
    hone.refuses(
        *("tune", "dense.onnx", "--max-error", "1e-2", "--input", *uneven),
        saying='there are 3 samples, but "shift" is given 2 times',
    )


def test_compiling_follows_the_stored_choice_for_a_region(hone):
    Path("two.hone").write_text(
        "fn main(x: f32[96, 16], a: f32[16, 64], b: f32[64, 16]) {"
        " return matmul(relu(matmul(x, a)), b) }"
    )
    (region,) = hone.json("tune", "two.hone", "--time", "11s", "--threads", 1)["regions"]
    assert region["alternative"] == "fused" and region["ratio"] > 0

    def kernels(*flags):
        compiled = hone.json("compile", "two.hone", "-o", "m.hmod", "--threads", 1, *flags)
        return len(compiled["kernels"])

    assert kernels() == (1 if region["kept"] else 2)

    hone("db", "export", "-o", "all.jsonl")
    lines = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    (fact,) = (line for line in lines if line.get("kind") == "regions")
    fact["value"] = json.dumps(json.loads(fact["value"]) | {"chosen": {region["region"]: "fused"}})
    Path("fused.jsonl").write_text("\n".join(map(json.dumps, lines)))
    hone("db", "import", "fused.jsonl", "--db", "fused.db")
    assert kernels("--db", "fused.db") == 1
    assert kernels("--db", "fused.db", "--untuned") == 2
