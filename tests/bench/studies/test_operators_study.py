import re


def test_checks_and_then_times_the_chosen_cases(checkout):
    sweep = ["-m", "bench.studies.operators", "Neg", "TopK.one", "--folder", "kept"]
    checked = checkout.python(*sweep, "--only", "check")
    assert checked.stdout == "2 of 2 cases agree with ONNX Runtime\n"
    timed = checkout.python(*sweep, "--only=time", "--rounds=1", "--least=1e9", "--write", status=1)
    assert re.findall(r"^(\S+) .* SLOW$", timed.stdout, re.MULTILINE) == ["Neg", "TopK.one"]

    written = checkout.region("operators")
    assert "Over 2 cases" in written
    assert set(re.findall(r"^\| `(\S+)` \|", written, re.MULTILINE)) == {"Neg", "TopK.one"}
