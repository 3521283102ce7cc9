"""Files that earlier versions wrote must go on opening. scripts/format-fixtures makes them."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASED = sorted(each for each in (ROOT / "tests/fixtures/formats").iterdir() if each.is_dir())
MODULE = f"{os.uname().machine}.hmod"


@pytest.fixture(params=RELEASED, ids=lambda each: each.name)
def files(request, hone):
    shutil.copytree(request.param, hone.folder, dirs_exist_ok=True)


def without_ids(export):
    """Each line of an export, with tasks named by their content in place of their keys."""
    for task in map(json.loads, export.splitlines()):
        if task["type"] == "task":
            export = export.replace(task["key"], task["structure_key"] + task["name"])
    lines = [json.loads(line) for line in export.splitlines()]
    for line in lines:
        line.pop("name" if line.get("kind") == "model" else "record", None)
    return [line for line in lines if line["type"] in ("fact", "task", "trial")]


def assert_holds(export, wanted):
    """Later versions may add fields, and hash other things into ids."""
    lines = without_ids(export)
    for line in without_ids(wanted):
        assert any(line.items() <= each.items() for each in lines), line
    assert len(lines) == len(without_ids(wanted))


def check_databases(hone):
    wanted = Path("export.jsonl").read_text()
    hone("db", "import", "export.jsonl", "--db", "imported.db")
    for database in ("tuning.db", "imported.db"):
        hone("db", "check", "--db", database)
        assert_holds(hone("db", "export", "--db", database).stdout, wanted)
        flags = ["--target", "target.json", "--db", database, "--require-tuned"]
        hone("compile", "program.hone", *flags, "-o", "new.hmod")


def test_a_database_and_its_export_open_whole(hone, files):
    check_databases(hone)


def test_an_old_database_ends_with_the_schema_of_a_new_one(hone, files):
    schemas = []
    for database in ("tuning.db", "new.db"):
        hone("db", "import", "export.jsonl", "--db", database)
        with closing(sqlite3.connect(database)) as connection:
            schemas.append(sorted(connection.execute("SELECT name, sql FROM sqlite_schema")))
    assert schemas[0] == schemas[1]


def check_results(hone, file):
    x = np.arange(-6, 9, dtype=np.float32).reshape(5, 3)
    np.save("x.npy", x)
    hone("run", file, "x.npy", "--output-dir", "out")
    expected = np.maximum(x @ np.arange(1, 7).reshape(3, 2), 0)
    np.testing.assert_array_equal(np.load("out/output_0.npy"), expected)


@pytest.mark.parametrize("file", ["program.hone", MODULE])
def test_a_program_and_its_module_run(hone, files, file):
    check_results(hone, file)


def test_the_next_releases_files_can_be_made_once(hone):
    make = [ROOT / "scripts/format-fixtures", "../next"]
    assert [subprocess.run(make, env=hone.env).returncode for _ in range(2)] == [0, 2]
    shutil.copytree("../next", hone.folder, dirs_exist_ok=True)
    assert {file.name for file in hone.files()} == {
        file.name for file in RELEASED[0].iterdir() if file.stem != "two_caches"
    }
    check_databases(hone)
    check_results(hone, MODULE)


def test_a_newer_target_is_refused(hone, files):
    target = json.loads(Path("target.json").read_text())
    Path("target.json").write_text(json.dumps(target | {"version": 2}))
    hone.refuses("target", "--target", "target.json", saying="newer")
