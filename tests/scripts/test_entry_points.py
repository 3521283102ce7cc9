import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = """check_ptx check_real_models check_scale check_search conformance database_load
    fleet_load quantize random_operators share_of_peak tuning_curve"""
MODULES = """bench.same_code bench.studies.costs bench.studies.decoders bench.studies.operators
    bench.studies.main_loops bench.studies.peers bench.studies.ranking tests.stress.fleet_aarch64
    tests.stress.sharing_load tests.stress.soak"""


@pytest.mark.parametrize("name", SCRIPTS.split())
def test_a_script_starts_from_any_folder(tmp_path, name):
    command = [sys.executable, ROOT / f"scripts/{name}.py", "--help"]
    usage = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert usage.startswith(f"usage: scripts/{name}.py")


@pytest.mark.parametrize("name", MODULES.split())
def test_a_module_starts(name):
    usage = subprocess.check_output([sys.executable, "-m", name, "--help"], cwd=ROOT, text=True)
    assert usage.startswith("usage: ")
