import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from bench.workloads.graph import Graph

ROOT = Path(__file__).resolve().parents[2]


class Checkout:
    """A copy of the Python sources and of the pages that they rewrite."""

    def __init__(self, hone, root):
        self.root = root
        self.env = hone.env | {"PYTHONPATH": str(root)}
        for folder in ("bench", "scripts", "docs", "tests/stress"):
            shutil.copytree(ROOT / folder, root / folder)
        shutil.copy(ROOT / "README.md", root)

    def python(self, *arguments, status=0):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def region(self, name, page="docs/performance.md"):
        text = (self.root / page).read_text()
        return text.split(f"<!-- begin {name} -->")[1].split(f"<!-- end {name} -->")[0]


@pytest.fixture
def checkout(hone, tmp_path):
    return Checkout(hone, tmp_path / "checkout")


@pytest.fixture
def save_dense():
    def save(name, rows=3, activation="Relu"):
        g = Graph()
        product = g("MatMul", g.input(rows, 24), g.weight(24, 40))
        onnx.save(g.model([g(activation, product)]), name)

    return save
