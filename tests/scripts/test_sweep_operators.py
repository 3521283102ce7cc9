import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_every_supported_operator_has_a_case(monkeypatch):
    """Another test holds the manual's table to the importer's."""
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from operator_cases import all_cases

    table = (ROOT / "docs/onnx.md").read_text().split("## Operators\n")[1].split("\n#")[0]
    supported = set(re.findall(r"`(?:com\.microsoft\.)?([A-Z]\w*)`", table))
    cases = all_cases()
    assert {case.operator for case in cases} == supported
    assert len({case.name for case in cases}) == len(cases)
    for case in cases:
        assert re.search(rf"\b{case.operator}[<(]", case.nodes), case.name


def test_checks_and_then_times_the_chosen_cases(hone):
    def sweep(*arguments):
        command = [sys.executable, ROOT / "scripts/sweep_operators.py", "Neg", "TopK.one"]
        command += ["--folder", "kept", *arguments]
        return subprocess.run(command, env=hone.env, capture_output=True, text=True)

    assert sweep("--only", "check").stdout == "2 of 2 cases agree with ONNX Runtime\n"
    timed = sweep("--only", "time", "--rounds", "1", "--least", "1e9")
    assert timed.returncode == 1
    assert re.findall(r"^(\S+) .* SLOW$", timed.stdout, re.MULTILINE) == ["Neg", "TopK.one"]
