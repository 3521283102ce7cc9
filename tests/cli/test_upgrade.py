"""Version 1 of the database kept a task apart for each L3 size. The samples hold one kernel that
was tuned under two sizes, with a pool, and a verdict that keeps the default over the best."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent.parent / "fixtures/formats/1"
LINES = [json.loads(line) for line in (SAMPLES / "two_caches.jsonl").read_text().splitlines()]
TRIALS = [line for line in LINES if line["type"] == "trial"]
DEFAULT = next(trial["schedule"] for trial in TRIALS if trial["is_default"])


@pytest.fixture(autouse=True)
def files(hone):
    shutil.copytree(SAMPLES, hone.folder, dirs_exist_ok=True)


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql).fetchall()


def upgrade_in_place(hone):
    hone("db", "merge", "two_caches.db", "--db", "empty.db")
    hone("db", "merge", "empty.db", "--db", "two_caches.db")
    assert query("two_caches.db", "PRAGMA user_version") == [(2,)]
    return "two_caches.db"


def merge(hone):
    assert hone.json("db", "merge", "two_caches.db", "--db", "new.db")["added"] == len(TRIALS)
    assert hone.json("db", "merge", "two_caches.db", "--db", "new.db")["added"] == 0
    return "new.db"


def import_export(hone):
    for added in (len(TRIALS), 0):
        assert hone.json("db", "import", "two_caches.jsonl", "--db", "new.db")["added"] == added
    return "new.db"


def only_read(_hone):
    return "two_caches.db"


@pytest.mark.parametrize("bring", [upgrade_in_place, merge, import_export, only_read])
def test_tasks_become_one_and_their_facts_follow(hone, bring):
    database = ["--db", bring(hone)]
    hone("db", "check", *database)
    [task] = hone.json("db", "list", *database)["tasks"]
    assert task["records"] == len({trial["schedule"] for trial in TRIALS})
    lines = [json.loads(line) for line in hone("db", "export", *database).stdout.splitlines()]
    times = sorted((line["time"], line["samples"]) for line in lines if line["type"] == "trial")
    assert times == sorted((trial["time"], trial["samples"]) for trial in TRIALS)
    [model] = [json.loads(line["value"]) for line in lines if line.get("kind") == "model"]
    assert [part["key"] for part in model["tasks"]] == [task["id"]]

    for trial in (TRIALS[1], TRIALS[-1]):
        shown = hone.json("db", "show", trial["record"][:12], *database)
        assert shown["schedule"] == trial["schedule"]
        best = hone.json("db", "show", trial["task"][:12], *database)
        assert best["id"] == task["best_record"] and best["schedule"] != DEFAULT
    for target in ("target.json", "board"):
        flags = ["--stage", "schedule", "--target", target, *database]
        shown = hone("show", "program.hone", *flags).stdout
        assert "tuned" in shown and DEFAULT in shown

    if bring is not upgrade_in_place:
        assert Path("two_caches.db").read_bytes() == (SAMPLES / "two_caches.db").read_bytes()
        assert not list(Path().glob("two_caches.db-*"))


def test_what_an_older_process_adds_later_is_upgraded_too(hone):
    upgrade_in_place(hone)
    with closing(sqlite3.connect("two_caches.db")) as connection, connection:
        connection.executescript("""
            ATTACH 'tuning.db' AS old;
            INSERT INTO tasks (id, key, name, target, sizes, conditions, kernel_key, structure_key,
                               records, fingerprint, kernel)
            SELECT 100, key, name, (SELECT id FROM targets LIMIT 1), sizes, conditions, kernel_key,
                   structure_key, records, fingerprint, kernel FROM old.tasks;
            INSERT INTO records SELECT id + 100, uid, 100, schedule FROM old.records;
            INSERT INTO measurements SELECT id + 100, record + 100, hash, generator, device,
                   is_default, failure, detail, confirmed, ratio, seconds, samples, time
            FROM old.measurements""")
    hone("db", "check", "--db", "two_caches.db")
    assert len(hone.json("db", "list", "--db", "two_caches.db")["tasks"]) == 1
    assert hone.json("db", "merge", "tuning.db", "--db", "two_caches.db")["added"] == 0


def test_upgrading_hides_no_damage(hone):
    query("two_caches.db", "UPDATE measurements SET ratio = 0.1 WHERE id = 2")
    assert "were changed" in hone("db", "check", "--db", "two_caches.db", status=1).stdout
