"""A short, seeded run of check_graphs.py."""

import json
import subprocess

import numpy as np
import pytest
from check_graphs import fault
from moves import random_graph


@pytest.fixture
def checker(hone):
    return hone.program.parent.parent / "tests/check_graph"


@pytest.mark.parametrize("seed", range(12))
def test_every_pass_and_random_schedules_agree_with_onnx_runtime(checker, tmp_path, seed):
    assert fault(checker, tmp_path, seed) is None


def test_the_check_notices_one_wrong_element(checker, tmp_path):
    random_graph(0).save(tmp_path)
    file = tmp_path / json.loads((tmp_path / "case.json").read_text())["calls"][1]["outputs"][0]
    expected = np.load(file)
    expected.flat[-1] = expected.flat[-1] == 0
    np.save(file, expected)
    result = subprocess.run([checker, tmp_path, "0", "host"], capture_output=True, text=True)
    assert result.returncode == 1
    assert f"output 0, element {expected.size - 1} is" in result.stderr
