"""Runs the manual's `sh` and `python` blocks in order, as a reader with Hone installed would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/python.md"])
def test_the_commands_work(hone, prefix, site_packages, page):
    shutil.copytree(ROOT / "examples", "examples")
    (libraries,) = {path.parent for path in prefix.rglob("libhone.so")}
    env = hone.env | {
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
        "PYTHONPATH": str(site_packages),
    }
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    for language, code in blocks:
        shell = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
        result = subprocess.run([*shell, "-c", code], env=env, capture_output=True, text=True)
        assert result.returncode == 0, f"{code}\n{result.stderr}"
