import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from lab import running, wait_for


def test_four_tuners_share_a_database_with_compiles_and_backups(hone, make_dense):
    make_dense(rows="batch")
    flags = ["dense.onnx", "--db", "team.db"]
    tuners = [hone.start("tune", *flags, "--dim", f"batch={n}", "--trials", 6) for n in range(5, 9)]
    try:
        while any(tuner.poll() is None for tuner in tuners):
            hone("compile", *flags, "-o", "dense.hmod")
            if Path("team.db").exists():
                hone("db", "backup", "copy.db", "--db", "team.db")
                hone("db", "check", "--db", "copy.db")
        for tuner in tuners:
            assert tuner.wait() == 0, tuner.stderr.read()
    finally:
        for tuner in tuners:
            with tuner:
                tuner.kill()
    with closing(sqlite3.connect("team.db")) as database:
        assert database.execute("SELECT count(DISTINCT record) FROM trials").fetchone() == (24,)
        best = {record for (record,) in database.execute("SELECT record FROM best")}
    tasks = hone.json("db", "list", "--db", "team.db")["tasks"]
    assert len(tasks) == 4 and {task["best_record"] for task in tasks} == best


def test_compile_reads_a_database_in_a_read_only_folder(hone, dense):
    hone("tune", "dense.onnx", "--trials", 1, "--db", "team/t.db")
    Path("team/t.db").chmod(0o444)
    Path("team").chmod(0o555)
    command = [hone.program, "compile", "dense.onnx", "--db", "team/t.db", "--require-tuned"]
    # Root would write there all the same.
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        subprocess.run([*powerless, *command, "-o", "dense.hmod"], env=hone.env, check=True)
        with socket.create_server(("127.0.0.1", 0)) as mute:
            env = hone.env | {"HONE_TRACKER": f"127.0.0.1:{mute.getsockname()[1]}"}
            subprocess.run([*powerless, *command, "-o", "dense.hmod"], env=env, check=True)
        assert subprocess.run([*powerless, "touch", "team/probe"], check=False).returncode != 0
        assert list(Path("team").iterdir()) == [Path("team/t.db")]
    finally:
        Path("team").chmod(0o755)


def test_failed_records_are_replayed(hone, dense):
    hone("tune", "dense.onnx", "--trials", 1)
    lines = [json.loads(line) for line in hone("db", "export").stdout.splitlines()]
    *lines, end = lines
    failure = {"failure": "wrong_result", "confirmed": False, "samples": []}
    lines = [*lines[:-1], lines[-1] | failure, lines[-1] | failure | {"schedule": "stage none"}]
    Path("failed.jsonl").write_text("\n".join(map(json.dumps, [*lines, end])))
    hone("db", "import", "failed.jsonl", "--db", "failed.db")
    with closing(sqlite3.connect("failed.db")) as database:
        ids = dict(database.execute("SELECT schedule, record FROM trials"))

    sound = hone.json("db", "replay", ids[lines[-2]["schedule"]], "--db", "failed.db")
    assert sound["failure"] == "none" and sound["ms"] > 0
    broken = hone.json("db", "replay", ids["stage none"], "--db", "failed.db", status=1)
    assert broken["failure"] == "build_error"


def test_a_backup_does_not_replace_other_results(hone, dense):
    for database in ("mine.db", "team.db"):
        hone("tune", "dense.onnx", "--trials", 2, "--db", database)
    before = Path("team.db").read_bytes()
    assert "merge" in hone("db", "backup", "team.db", "--db", "mine.db", status=2).stderr
    assert Path("team.db").read_bytes() == before
    hone("db", "merge", "team.db", "--db", "mine.db")
    hone("db", "backup", "team.db", "--db", "mine.db")


def test_a_tuner_whose_database_is_deleted_says_so_and_keeps_its_results(hone, dense):
    def records():
        return sum(task["records"] for task in hone.json("db", "list", "--db", "t.db")["tasks"])

    with running(hone, "tune", "dense.onnx", "--trials", 100000, "--db", "t.db", "--json") as tuner:
        before = wait_for(records)
        Path("t.db").unlink()
        wait_for(lambda: Path("t.db").exists())
        tuner.terminate()
        stdout, stderr = tuner.communicate(timeout=120)
    assert "t.db was deleted or replaced" in stderr
    assert records() == json.loads(stdout)["trials"] >= before


def test_a_tuner_that_is_locked_out_says_so_and_fails_at_its_deadline(hone, dense):
    hone("tune", "dense.onnx", "--trials", 1, "--db", "t.db")
    with closing(sqlite3.connect("t.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with running(hone, "tune", "dense.onnx", "--time", "500ms", "--db", "t.db") as tuner:
            _, stderr = tuner.communicate(timeout=60)  # Without the deadline, it waits 2 minutes.
        assert tuner.returncode == 1 and "another process, which is writing to t.db" in stderr
        with running(hone, "tune", "dense.onnx", "--time", "1h", "--db", "t.db") as tuner:
            assert "waiting for another process" in tuner.stderr.readline()
            tuner.terminate()
            assert tuner.wait(timeout=60) == 130


def test_a_tuner_that_had_no_time_for_a_trial_fails(hone, dense):
    assert "before any trial" in hone("tune", "dense.onnx", "--time", "1ms", status=1).stderr


def test_an_import_that_is_under_way_holds_up_no_tuner(hone, dense):
    hone("tune", "dense.onnx", "--trials", 2, "--db", "theirs.db")
    *lines, end = hone("db", "export", "--db", "theirs.db").stdout.splitlines(keepends=True)
    command = [hone.program, "db", "import", "-", "--db", "t.db"]
    with subprocess.Popen(command, env=hone.env, stdin=subprocess.PIPE, text=True) as importer:
        importer.stdin.writelines(lines)
        importer.stdin.flush()
        wait_for(lambda: Path("t.db").exists())
        assert hone.json("tune", "dense.onnx", "--trials", 2, "--db", "t.db")["trials"] == 2
        importer.communicate(end)
    assert importer.returncode == 0
