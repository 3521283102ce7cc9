"""Benchmarking over time, and on several pools."""

from pathlib import Path

from tests.cli.test_problems import ARGUMENTS, SCALE, write
from tests.cli.test_report import HOSTILE, browse

QUICK = ["--time", "30ms"]


def write_with_delay(turns):
    write(SCALE.replace("for", f"for (volatile int i = 0; i < {turns}; ++i);\nfor"), "FACTOR = [2]")


def test_a_kept_build_outlives_its_source_and_shows_up_a_regression(hone):
    write_with_delay(0)
    hone.refuses("bench", "p.toml", "--against", "main", saying="no build is kept as main")
    (saved,) = hone.json("bench", "p.toml", *QUICK, "--save", HOSTILE)["results"]
    assert saved["min_ms"] <= saved["median_ms"] <= saved["p90_ms"] <= saved["p99_ms"]
    assert saved["p99_ms"] <= saved["max_ms"]
    write_with_delay(300_000)
    both = ["bench", "p.toml", *QUICK, "--against", HOSTILE, "--save", HOSTILE]
    for _ in range(2):  # The first must not have replaced the kept build.
        kept, today = hone.json(*both, status=1)["results"]
        assert kept["label"] == HOSTILE and today["ratio"]["regression"]
    hone(*both, "--max-ratio", 1e9)
    write_with_delay(0)
    assert hone.json(*both)["results"][1]["ratio"]["verdict"] == "faster"

    hone("report", "p.toml", "-o", "report.html")
    seen = browse()
    assert seen["dots"] == [5] and HOSTILE in seen["text"]


def test_kept_modules_travel_with_the_database_and_leave_nothing_behind(hone, make_dense):
    make_dense(rows="batch")
    hone("compile", "dense.onnx", "-o", "old.hmod")
    flags = [*QUICK, "--dim", "batch=2,3"]
    hone("bench", "old.hmod", *flags, "--save", "v1")
    Path("all.jsonl").write_text(hone("db", "export").stdout)
    hone("db", "import", "all.jsonl", "--db", "other.db")
    Path("old.hmod").unlink()
    against = ["--against", "v1", "--max-ratio", 1e9, "--db", "other.db"]
    results = hone.json("bench", "dense.onnx", *flags, *against)["results"]
    assert [(each["module"], each["dims"]["batch"], "ratio" in each) for each in results] == [
        ("old.hmod", 2, False),
        ("dense.onnx", 2, True),
        ("old.hmod", 3, False),
        ("dense.onnx", 3, True),
    ]
    for turns in (1, 2, 3):
        write_with_delay(turns)
        hone("bench", "p.toml", *QUICK, "--save", "latest", "--db", "third.db")
    assert hone("db", "export", "--db", "third.db").stdout.count('"kind":"piece"') == 1


def test_several_pools_are_printed_side_by_side_and_share_labels(hone, lab):
    lab.add_runner("one", key="pi")
    lab.add_runner("two", key="jetson", thin=True)
    write_with_delay(0)
    flags = ["bench", "p.toml", *QUICK, *lab.shared]
    text = hone(*flags, "--key", "pi", "--key", "jetson", "--save", "main").stdout
    heading, row = (line.split() for line in text.splitlines()[-2:])
    assert heading[-2:] == ["pi", "jetson"] and min(map(float, row[1:])) > 0
    write_with_delay(300_000)
    against = ["--against", "main", "--save", "main", "--max-ratio", 1e9, "--db", "fresh.db"]
    results = hone.json(*flags, "--key", "pi,jetson", *against)["results"]
    assert [each["key"] for each in results] == ["pi", "pi", "jetson", "jetson"]
    assert [each["ratio"]["verdict"] for each in results[1::2]] == ["slower"] * 2


def test_code_that_was_edited_is_timed_with_the_kept_setting_and_sizes(hone):
    code = SCALE.replace("for", "for (volatile int i = 0; i < TURNS; ++i);\nfor")
    write(code, "TURNS = [3000000, 0]\nFACTOR = [2]", given=ARGUMENTS.replace(", value = 4096", ""))
    hone("tune", "p.toml", "--dim", "n=64", "--trials", 2)
    hone("bench", "p.toml", *QUICK, "--save", "main")
    Path("scale.c").write_text(code + "// A comment.\n")
    result = hone("bench", "p.toml", *QUICK, "--against", "main", "--max-ratio", 1e9)
    assert "the kept build's values" in result.stderr and "n=64" in result.stdout
