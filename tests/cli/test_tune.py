import contextlib
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import termios
import time
from pathlib import Path

import pytest

SCALAR = "stage sum0 loops i0/1, i1/1, r0/1\n"


@pytest.fixture
def matmul(hone):
    Path("matmul.hone").write_text("""
kernel product(x: f32[m, 96], w: f32[96, 96]) -> (y: f32[m, 96]) {
  y[i < m, j < 96] = sum(x[i, r] * w[r, j] for r < 96)
}
fn main(x: f32[96, 96], w: f32[96, 96]) -> f32[96, 96] { return product(x, w) }
""")
    return ["matmul.hone", "--db", "tuning.db", "--threads", 1]


def count_records(path="tuning.db"):
    if not Path(path).exists():
        return 0
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
        try:
            return database.execute("SELECT count(*) FROM records").fetchone()[0]
        except sqlite3.OperationalError:  # Its tables are still being made.
            return 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink() == folder.resolve() and int(link.parent.name) != os.getpid():
                found.append(link.parent.name)
    return found


def test_tuning_serves_compile_and_a_rerun_continues(hone, dense):
    flags = ["dense.onnx", "--db", "tuning.db"]
    first = hone.json("tune", *flags, "--trials", 6)
    assert first["trials"] == count_records() == 6
    assert not any(first["failed"].values())
    (task,) = first["tasks"]
    assert 0 < task["best_ms"] <= task["default_ms"]

    second = hone.json("tune", *flags, "--trials", 3, "--strategy", "random")
    assert (second["trials"], second["tasks"][0]["earlier_trials"], count_records()) == (3, 6, 9)

    hone("compile", *flags, "-o", "dense.hmod", "--require-tuned")
    hone("run", "dense.hmod", "x.npy", "shift.npy", "--output-dir", "out")
    dense.check()


def test_each_size_is_a_task_and_those_not_reached_are_listed(hone, make_dense):
    make_dense(rows="seq")
    flags = ["dense.onnx", "--db", "tuning.db", "--dim", "seq=4,32"]
    hone.refuses("tune", "dense.onnx", "--db", "tuning.db", saying="seq")
    report = hone.json("tune", *flags, "--trials", 1)
    assert [task["best_ms"] is None for task in report["tasks"]] == [True, False]
    assert report["not_reached"] == [report["tasks"][0]["name"]]
    assert hone.json("tune", *flags, "--trials", 1)["not_reached"] == []
    hone("compile", *flags, "-o", "dense.hmod", "--require-tuned")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_stopping_keeps_the_work_and_leaves_no_process(hone, matmul, number):
    with hone.start("tune", *matmul, "--trials", 100000) as process:
        try:
            wait_for(lambda: count_records() >= 5)
            finished = count_records()
            assert len(processes_in(hone.folder)) == 3  # With the fork server and the worker.
            process.send_signal(number)
            process.communicate(timeout=60)
        finally:
            process.kill()
    wait_for(lambda: not processes_in(hone.folder))
    if number != signal.SIGKILL:
        assert process.returncode == 130
        shutil.copy("tuning.db", "copy.db")
        assert count_records("copy.db") >= finished
    assert hone.json("tune", *matmul, "--trials", 1)["tasks"][0]["earlier_trials"] >= finished


def test_packs_a_constant_whose_axes_are_merged(hone):
    weights = [[[(j + r * s) % 7 for s in range(5)] for r in range(6)] for j in range(32)]
    Path("window.hone").write_text(f"""
kernel window(x: f32[4, 6, 5], const w: f32[32, 6, 5]) -> (y: f32[4, 32]) {{
  y[i, j] = sum(x[i, r, s] * w[j, r, s] for r < 6, s < 5)
}}
fn main(x: f32[4, 6, 5]) -> f32[4, 32] {{
  w: f32[32, 6, 5] = constant({weights})
  return window(x, w)
}}
""")
    schedule = hone.json("show", "window.hone", "--stage", "schedule")["parts"][0]["text"]
    assert "merge_axes" in schedule
    assert "pack" in schedule
    hone("verify", "window.hone")
    assert not any(hone.json("tune", "window.hone", "--trials", 2)["failed"].values())


def test_losing_the_means_to_measure_is_a_failure(hone, matmul):
    with hone.start("tune", *matmul, "--trials", 100000) as process:
        try:
            wait_for(lambda: count_records() >= 5)
            for child in set(map(int, processes_in(hone.folder))) - {process.pid}:
                with contextlib.suppress(ProcessLookupError):  # The worker dies with its parent.
                    os.kill(child, signal.SIGKILL)
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 1


def test_a_database_cut_within_a_page_is_refused_untouched(hone, matmul):
    hone("tune", *matmul, "--trials", 1)
    cut = Path("tuning.db").read_bytes()[:-100]
    Path("tuning.db").write_bytes(cut)
    hone.refuses("tune", *matmul, "--trials", 1, saying="truncated")
    assert Path("tuning.db").read_bytes() == cut


def test_a_terminal_gets_a_live_table_until_the_time_is_up(hone, matmul):
    ours, theirs = pty.openpty()
    command = [hone.program, "tune", *map(str, matmul), "--time", "3s"]
    screen = b""
    with subprocess.Popen(
        command, env=hone.env | {"TERM": "xterm"}, stdout=subprocess.DEVNULL, stderr=theirs
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Reading fails once the other end is closed.
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"GFLOP/s" in screen
    assert b"\033[3A" in screen
    assert re.search(rb"\[#*-+\] +\d+%, at most [1-3] s left", screen)


def frames_on(terminal):
    """The lines of each table that is drawn. After each, the cursor must be back at its top."""
    screen = b""
    while True:
        while not (end := re.search(rb"\033\[J\r\033\[(\d+)A", screen)):
            screen += os.read(terminal, 4096)
        lines = screen[: end.start()].decode().lstrip("\r").split("\033[K\r\n")
        assert int(end[1]) == len(lines) - 1
        screen = screen[end.end() :]
        yield lines


def test_the_live_table_fits_the_terminal_as_that_is_resized(hone):
    name = "a_long_name_" * 8
    results = ", ".join(f"{name}(x, n={n})" for n in range(50, 62))
    Path("m.hone").write_text(f"""
        kernel {name}(x: f32[64, 64]) -> (y: f32[n, 64]) {{
          y[i < n, j < 64] = sum(x[i, r] * x[r, j] for r < 64)
        }}
        fn main(x: f32[64, 64]) {{ return {results} }}""")
    ours, theirs = pty.openpty()
    frames = frames_on(ours)
    command = [hone.program, "tune", "m.hone", "--trials", "100000", "--threads", "1"]
    termios.tcsetwinsize(theirs, (10, 80))
    env = hone.env | {"TERM": "xterm"}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        try:
            for rows, columns, headings in (10, 80, "GFLOP/s"), (6, 40, "best ms"):
                termios.tcsetwinsize(ours, (rows, columns))
                lines = next(frame for frame in frames if len(frame) == rows)
                assert all(len(line) < columns for line in lines)
                assert lines[0].endswith(headings) and lines[1].startswith("a_long_name")
                assert any(re.fullmatch(r"and \d+ more", line) for line in lines)
                assert re.search(r"\d%, (starting|about .* left)$", lines[-1])
        finally:
            process.kill()
    os.close(ours)


def test_an_edited_schedule_is_timed_and_stored(hone, matmul):
    Path("shown.txt").write_text(hone("show", *matmul, "--stage", "schedule").stdout)
    assert "now the best" in hone("tune", *matmul, "--schedule", "shown.txt").stdout

    Path("mine.txt").write_bytes(b"\xef\xbb\xbf" + SCALAR.replace("\n", "\r\n").encode())
    (task,) = hone.json("tune", *matmul, "--schedule", "product=mine.txt")["tasks"]
    assert task["given_ms"] > task["best_ms"]
    assert count_records() == 2


def test_bad_requests_are_refused(hone, matmul):
    Path("illegal.txt").write_text(SCALAR.replace("i1", "nowhere"))
    hone.refuses("tune", *matmul, "--schedule", "illegal.txt", saying=["illegal.txt", "nowhere"])
    hone.refuses("tune", *matmul, "--schedule", "other=illegal.txt", saying="product")
    hone.refuses("tune", *matmul, "--time", "soon", saying="soon")
    hone.refuses("tune", *matmul, "--time", "1s", "--trials", 1, saying="--trials")
    hone.refuses("tune", "missing.onnx", "--db", "tuning.db", saying="missing.onnx")
    hone.refuses("tune", "matmul.hone", "--db", "matmul.hone", saying="database")
    is_x86 = hone.json("target")["triple"].startswith("x86")
    foreign = "aarch64-linux-gnu:cortex-a76" if is_x86 else "x86_64-linux-gnu:haswell"
    hone.refuses("tune", *matmul, "--target", foreign, saying="--key")


def test_bench_fails_on_a_regression(hone, matmul):
    Path("more.hone").write_text(Path("matmul.hone").read_text().replace("96", "384"))
    flags = ["--threads", 1, "--time", "200ms", "--max-ratio", 1.5]
    slower = hone.json("bench", "matmul.hone", "more.hone", *flags, status=1)["results"][1]["ratio"]
    assert slower["verdict"] == "slower"
    assert 1.5 < slower["low"] <= slower["median"] <= slower["high"]
    faster = hone.json("bench", "more.hone", "matmul.hone", *flags)["results"][1]["ratio"]
    assert faster["verdict"] == "faster"
