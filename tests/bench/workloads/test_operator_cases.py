import re

from bench.harness.command import ROOT
from bench.workloads.operator_cases import all_cases


def test_every_supported_operator_has_a_case():
    """Another test holds the manual's table to the importer's."""
    table = (ROOT / "docs/onnx.md").read_text().split("## Operators\n")[1].split("\n#")[0]
    supported = set(re.findall(r"`(?:com\.microsoft\.)?([A-Z]\w*)`", table))
    cases = all_cases()
    assert {case.operator for case in cases} == supported
    assert len({case.name for case in cases}) == len(cases)
    for case in cases:
        assert re.search(rf"\b{case.operator}[<(]", case.nodes), case.name
