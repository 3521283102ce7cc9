"""A full disk, an unwritable folder and a damaged database are named, and nothing is lost."""

import os
import subprocess
from pathlib import Path

import pytest
from lab import wait_for

TUNE = ("tune", "dense.onnx", "--threads", "1", "--trials", "4")


class Disk:
    """A small file system at ./disk, in a mount namespace that `holder` keeps alive."""

    def __init__(self, hone, holder):
        self.hone = hone
        self.enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--wd"]
        self.enter.append("--preserve-credentials")
        self.folder = Path(f"/proc/{holder}/cwd/disk")

    def __call__(self, *arguments):
        command = [*self.enter, self.hone.program, *arguments]
        return subprocess.run(command, env=self.hone.env, capture_output=True, text=True)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def fill(self, but=0):
        room = os.statvfs(self.folder)
        (self.folder / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize - but))

    def protect(self):
        subprocess.run([*self.enter, "mount", "-o", "remount,ro", "disk"], check=True)


@pytest.fixture
def disk(hone):
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=4m none disk && echo mounted && cat"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a file system")
        yield Disk(hone, holder.pid)


@pytest.mark.parametrize(
    ("fault", "cause"), [(Disk.fill, "No space left|disk is full"), (Disk.protect, "Read-only")]
)
def test_outputs_stay_as_they_were(hone, dense, disk, fault, cause):
    hone(*TUNE, "--db", "tuning.db")
    hone("compile", "dense.onnx", "-o", "m.hmod")
    commands = [
        ("compile", "dense.onnx", "-o", "disk/m.hmod"),
        ("run", "m.hmod", "x.npy", "shift.npy", "--output-dir", "disk"),
        ("report", "--db", "tuning.db", "-o", "disk/report.html"),
        ("db", "export", "--db", "tuning.db", "-o", "disk/export.jsonl"),
        ("db", "backup", "--db", "tuning.db", "disk/backup.db"),
    ]
    for command in commands:
        result = disk(*command)
        assert result.returncode == 0, result.stderr
    fault(disk)
    before = disk.files()
    for command in commands:
        result = disk(*command)
        assert result.returncode > 0
        assert any(words in result.stderr for words in cause.split("|")), result.stderr
        assert "disk" in result.stderr
        assert disk.files() == before


@pytest.mark.parametrize("room", [0, 40960])
def test_tuning_onto_a_full_disk_keeps_the_records_that_were_there(make_dense, disk, room):
    database = ("--db", "disk/tuning.db")
    make_dense()
    assert disk(*TUNE, *database).returncode == 0
    *records, _end_mark = disk("db", "export", *database).stdout.splitlines()
    disk.fill(but=room)
    make_dense(rows=7)
    result = disk(*TUNE, *database)
    assert result.returncode > 0
    assert "No space left" in result.stderr or "disk is full" in result.stderr, result.stderr
    (disk.folder / "ballast").unlink()
    assert disk("db", "check", *database).returncode == 0
    assert set(disk("db", "export", *database).stdout.splitlines()) >= set(records)


@pytest.mark.parametrize("fault", [Disk.fill, Disk.protect])
def test_a_database_can_be_read_where_nothing_can_be_written(dense, disk, fault):
    assert disk(*TUNE, "--db", "disk/tuning.db").returncode == 0
    records = disk("db", "export", "--db", "disk/tuning.db").stdout
    fault(disk)
    assert disk("db", "export", "--db", "disk/tuning.db").stdout == records
    assert disk(*TUNE, "--db", "disk/tuning.db").returncode > 0  # It may leave a log behind.
    assert disk("db", "export", "--db", "disk/tuning.db").stdout == records


def test_a_tracker_with_a_full_disk_serves_what_it_has_and_files_the_rest_later(
    hone, lab, make_dense, disk
):
    lab.restart_tracker("disk/tracker.db", disk.enter)
    lab.add_runner("board")
    make_dense()
    make_dense("other.onnx", rows=7)
    hone(*TUNE, *lab.shared)
    hone("tune", "other.onnx", "--trials", 2, "--db", "mine.db")
    wait_for(lambda: not (disk.folder / "tracker.db-wal").exists())
    disk.fill()

    def is_served_but_cannot_store(database):
        flags = ["--threads", 1, "--require-tuned", "--db", database]
        hone("compile", "dense.onnx", "-o", "m.hmod", *lab.shared, *flags)
        flags = ["-o", "m.hmod", *lab.shared, "--db", "mine.db"]
        message = hone("compile", "other.onnx", *flags, status=1).stderr
        assert f"tracker at {lab.address}" in message and "No space left" in message

    is_served_but_cannot_store("first.db")
    lab.restart_tracker("disk/tracker.db", disk.enter)
    is_served_but_cannot_store("second.db")

    tuned = hone("tune", "other.onnx", *lab.pool, "--trials", 2, "--db", "pool.db")
    assert "not with the tracker" in tuned.stderr
    (disk.folder / "ballast").unlink()
    wait_for(lambda: "filed again" in lab.log.read_text())
    hone("db", "pull", *lab.shared, "--db", "all.db")
    assert all(trial in lab.trials("all.db") for trial in lab.trials("pool.db"))


def test_a_full_standard_output_is_an_error(hone, dense):
    hone(*TUNE)
    with Path("/dev/full").open("w") as full:
        for command in (["show", "dense.onnx"], ["target", "--json"], ["db", "export"]):
            result = subprocess.run(
                [hone.program, *command], env=hone.env, stdout=full, stderr=subprocess.PIPE
            )
            assert result.returncode > 0
            assert b"No space left" in result.stderr


@pytest.mark.parametrize("damage", ["truncated", "overwritten"])
def test_a_damaged_database_is_named_and_left_alone(hone, dense, damage):
    hone(*TUNE, "--db", "tuning.db")
    whole = Path("tuning.db").read_bytes()
    Path("tuning.db").write_bytes(
        whole[:6000] if damage == "truncated" else whole[:4096].ljust(len(whole), b"?")
    )
    for command in (
        TUNE,
        ("compile", "dense.onnx", "-o", "m.hmod"),
        ("db", "export", "-o", "all.jsonl"),
    ):
        hone.refuses(*command, "--db", "tuning.db", saying=["tuning.db", "damaged"])


def test_an_export_does_not_replace_its_database(hone, dense):
    hone(*TUNE, "--db", "tuning.db")
    hone.refuses("db", "export", "--db", "tuning.db", "-o", "tuning.db", saying=["left alone"])
    hone("db", "export", "--db", "tuning.db", "-o", "all.jsonl")
    assert Path("all.jsonl").read_text() == hone("db", "export", "--db", "tuning.db").stdout
