"""A real tracker and real runners on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Lab:
    def __init__(self, hone):
        self.hone = hone
        self.processes = []
        self.shares_lock = False
        self.address = "127.0.0.1:0"
        self.start_tracker()
        self.shared = ["--tracker", self.address]
        self.pool = [*self.shared, "--key", "pi"]

    def start(self, name, *command):
        log = self.hone.folder.parent / f"{name}.log"
        own_lock = {"HONE_LOCK_FILE": str(log.with_suffix(".lock"))}
        env = self.hone.env if self.shares_lock else self.hone.env | own_lock
        with log.open("w") as stream:
            self.processes.append(subprocess.Popen(command, env=env, stderr=stream))
        return self.processes[-1], log

    def start_tracker(self):
        flags = ["--listen", self.address, "--db", "../tracker.db", "--lease", "2s"]
        self.tracker, log = self.start("tracker", self.hone.program, "tracker", *flags)
        self.address = wait_for(lambda: re.search(r"listening on (\S+)\n", log.read_text()))[1]

    def add_runner(self, name, *flags, thin=False):
        program = self.hone.program
        command = [program.with_name("hone-runner")] if thin else [program, "runner"]
        flags = [*self.pool, "--name", name, "--max-drift", "0", *flags]
        process, log = self.start(name, *command, *flags)
        wait_for(lambda: "registered" in log.read_text())
        return process

    def states(self, *flags):
        devices = self.hone.json("devices", *self.shared, *flags)["devices"]
        return {device["name"]: device["state"] for device in devices}

    def trials(self, database):
        lines = map(json.loads, self.hone("db", "export", "--db", database).stdout.splitlines())
        trials = (line for line in lines if line["type"] == "trial")
        return sorted((each["record"], each["device"], each["samples"]) for each in trials)


@pytest.fixture
def lab(hone):
    lab = Lab(hone)
    yield lab
    for process in lab.processes:
        process.kill()
        process.wait()


def test_tuning_outlives_dead_and_frozen_runners_and_a_restarted_tracker(hone, lab, dense):
    killed, frozen = lab.add_runner("killed"), lab.add_runner("frozen")
    tune = ["tune", "dense.onnx", *lab.pool, "--db", "mine.db", "--strategy", "random"]
    with hone.start(*tune, "--trials", 60, "--json") as tuner:
        wait_for(lambda: "busy" in lab.states().values())
        killed.kill()
        frozen.send_signal(signal.SIGSTOP)
        wait_for(lambda: set(lab.states().values()) == {"lost"})
        lab.tracker.kill()
        lab.tracker.wait()
        lab.start_tracker()
        lab.add_runner("late", thin=True)
        frozen.send_signal(signal.SIGCONT)
        stdout, stderr = tuner.communicate(timeout=240)
    assert tuner.returncode == 0, stderr
    trials = lab.trials("mine.db")
    assert json.loads(stdout)["trials"] == len({record for record, _, _ in trials}) == 60
    assert trials == lab.trials("../tracker.db")
    assert len({str(trial) for trial in trials}) == len(trials)


def test_a_killed_tuner_frees_its_device(hone, lab, dense):
    lab.add_runner("board")
    with hone.start("tune", "dense.onnx", *lab.pool, "--trials", 100000) as tuner:
        wait_for(lambda: lab.states() == {"board": "busy"})
        tuner.kill()
    wait_for(lambda: lab.states() == {"board": "idle"})


def test_a_thin_runner_can_share_the_tuners_host(hone, lab, dense):
    lab.shares_lock = True
    lab.add_runner("board", thin=True)
    with hone.start("tune", "dense.onnx", *lab.pool, "--trials", 40) as tuner:
        try:
            tuner.communicate(timeout=120)
        finally:
            tuner.kill()
    assert tuner.returncode == 0


def test_tuning_ends_though_its_tracker_stays_away(hone, lab, dense):
    lab.add_runner("board")
    with hone.start("tune", "dense.onnx", *lab.pool, "--time", "3s", "--db", "mine.db") as tuner:
        try:
            wait_for(lambda: Path("mine.db").exists())
            lab.tracker.kill()
            _, stderr = tuner.communicate(timeout=120)  # Without the limit, it waits 5 minutes.
        finally:
            tuner.kill()
    assert "time ran out while catching up" in stderr


def test_a_runner_that_cannot_start_workers_leaves_its_job_to_another(hone, lab, dense):
    broken = lab.add_runner("broken")
    for child in Path(f"/proc/{broken.pid}/task/{broken.pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    with hone.start("tune", "dense.onnx", *lab.pool, "--trials", 2, "--json") as tuner:
        try:
            assert broken.wait(timeout=120) == 1
            lab.add_runner("sound")
            stdout, _ = tuner.communicate(timeout=120)
        finally:
            tuner.kill()
    assert json.loads(stdout)["trials"] == 2


def test_an_unlike_newcomer_is_named_and_left_out(hone, lab, dense):
    if hone.json("target")["threads"] < 2:
        pytest.skip("it takes two cores to make unlike runners")
    lab.add_runner("veteran")
    hone("tune", "dense.onnx", *lab.pool, "--trials", 1)
    lab.add_runner("newcomer", "--cpus", str(min(os.sched_getaffinity(0))))
    assert "leaving out newcomer" in hone("tune", "dense.onnx", *lab.pool, "--trials", 2).stderr
    hone("compile", "dense.onnx", *lab.pool, "--require-tuned", "-o", "dense.hmod")


def test_a_thin_runner_serves_the_team_and_its_results_compile_anywhere(hone, lab, dense):
    lab.add_runner("board", "--cpus", str(min(os.sched_getaffinity(0))), thin=True)
    assert hone.json("target", *lab.pool)["threads"] == 1
    hone("tune", "dense.onnx", *lab.pool, "--trials", 6, "--db", "mine.db")
    compile_tuned = ["compile", "dense.onnx", "--require-tuned", "-o"]
    hone(*compile_tuned, "pool.hmod", *lab.pool, "--db", "colleague.db")
    assert lab.states("--drain", "board") == {"board": "drained"}
    hone(*compile_tuned, "drained.hmod", *lab.pool, "--db", "colleague.db")
    lab.states("--resume", "board")
    shutil.copy("mine.db", "copy.db")
    hone(*compile_tuned, "offline.hmod", "--target", "pi", "--db", "copy.db")
    assert Path("pool.hmod").read_bytes() == Path("offline.hmod").read_bytes()

    hone("run", "pool.hmod", "x.npy", "shift.npy", "--output-dir", "out", *lab.pool)
    dense.check()
    hone("verify", "dense.onnx", *lab.pool)
    results = hone.json("bench", "pool.hmod", "dense.onnx", "--time", "20ms", *lab.pool)["results"]
    assert [0 < result["min_ms"] <= result["median_ms"] for result in results] == [True, True]
    wrong = hone("run", "pool.hmod", "shift.npy", "x.npy", "--output-dir", "o", *lab.pool, status=2)
    assert "board refuses" in wrong.stderr


def test_draining_memory_limits_and_mistakes_are_explained(hone, lab, make_dense):
    make_dense(rows=20000)
    lab.add_runner("board", "--memory", "1", thin=True)
    assert "MiB of memory" in hone("bench", "dense.onnx", *lab.pool, status=2).stderr
    hone.refuses("target", *lab.shared, "--key", "pie", saying="only for pi")
    assert lab.states("--drain", "board") == {"board": "drained"}
    assert lab.states("--resume", "board") == {"board": "idle"}
    hone.refuses("devices", *lab.shared, "--drain", "nobody", saying="nobody")
    Path("token").write_text("0" * 64)
    Path("token").chmod(0o600)
    hone.refuses("devices", *lab.shared, "--token-file", "token", saying="token")
    hone.refuses("runner", *lab.pool, "--token-file", "token", saying="token")
    lab.tracker.kill()
    absent = hone("compile", "dense.onnx", "-o", "m.hmod", *lab.shared, status=1)
    assert "cannot reach a tracker" in absent.stderr
    assert not Path("m.hmod").exists()


def test_the_database_commands(hone, dense):
    assert hone.json("db", "list") == {"tasks": []}
    hone.refuses("db", "list", "--db", "dense.onnx", saying="not a tuning database")
    hone("tune", "dense.onnx", "--trials", 6)
    listing = hone.json("db", "list")
    (task,) = listing["tasks"]
    assert task["records"] == 6
    assert hone.json("db", "show", task["id"][:8])["id"] == task["best_record"]
    assert hone.json("db", "replay", task["best_record"])["ms"] > 0
    Path("all.jsonl").write_text(hone("db", "export").stdout)
    assert hone.json("db", "import", "all.jsonl", "--db", "a.db")["added"] >= 6
    hone("db", "backup", "b.db")
    assert hone.json("db", "merge", "a.db", "--db", "b.db") == {"added": 0}
    assert hone.json("db", "list", "--db", "a.db") == listing
    hone.refuses("db", "merge", "missing.db", "--db", "a.db", saying="missing.db")
    assert hone.json("db", "prune")["removed"] >= 4
    assert hone.json("db", "list")["tasks"][0]["best_record"] == task["best_record"]
    assert hone.json("db", "check") == {"problems": []}
