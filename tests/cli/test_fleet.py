"""A real tracker and real runners on loopback."""

import json
import os
import select
import shutil
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from lab import Tunnel, holding, running, wait_for


def test_tuning_outlives_dead_and_frozen_runners_and_a_restarted_tracker(hone, lab, dense):
    killed, frozen = lab.add_runner("killed"), lab.add_runner("frozen")
    tune = ["tune", "dense.onnx", *lab.pool, "--db", "mine.db", "--strategy", "random"]
    with running(hone, *tune, "--trials", 60, "--json") as tuner:
        wait_for(lambda: "busy" in lab.states().values())
        killed.kill()
        frozen.send_signal(signal.SIGSTOP)
        wait_for(lambda: set(lab.states().values()) == {"lost"})
        lab.restart_tracker()
        lab.add_runner("late", thin=True)
        frozen.send_signal(signal.SIGCONT)
        stdout, stderr = tuner.communicate(timeout=240)
    assert tuner.returncode == 0, stderr
    trials = lab.trials("mine.db")
    assert json.loads(stdout)["trials"] == len({record for record, _, _ in trials}) == 60
    assert trials == lab.trials("../tracker.db")
    screened = [record for record, confirmed, _ in trials if not confirmed]
    assert len(set(screened)) == len(screened) > 0


def test_a_pool_is_a_target_whether_or_not_its_boards_are_on(hone, lab, dense):
    runner = lab.add_runner("board", key="pi5")
    pool = [*lab.shared, "--key", "pi5"]
    target = hone.json("target", *lab.shared, "--target", "pi5")
    hone("compile", "dense.onnx", "--threads", 512, "-o", "wide.hmod")
    (result,) = hone.json("bench", "wide.hmod", *pool, "--time", "10ms")["results"]
    assert result["threads"] == target["threads"]
    hone("tune", "dense.onnx", *pool, "--trials", 2)
    runner.terminate()
    wait_for(lambda: "idle" not in lab.states().values())
    hone("report", *pool, "-o", "report.html")


def test_a_killed_tuner_frees_its_device_within_a_lease(hone, lab, dense):
    lab.add_runner("board")
    with lab.stalling("board"):
        with running(hone, "tune", "dense.onnx", *lab.pool, "--trials", 100000):
            wait_for(lambda: lab.states() == {"board": "busy"} and lab.queued() > 0)
        # The witness falls silent later, so its lease measures the tuner's on the tracker's clock.
        lab.add_runner("witness", key="other").kill()
        wait_for(lambda: lab.states()["witness"] == "lost")
        assert lab.queued() == 0
        wait_for(lambda: lab.states()["board"] == "idle")


def test_a_higher_priority_goes_ahead_of_jobs_that_came_first(hone, lab, dense):
    lab.add_runner("board")
    hone("compile", "dense.onnx", "-o", "m.hmod")
    endless = ["bench", "m.hmod", *lab.pool, "--time", "10m", "--threads", 1]
    urgent = ["run", "m.hmod", "x.npy", "shift.npy", "--output-dir", "out", *lab.pool]
    with ExitStack() as clients:
        with lab.stalling("board"):
            first = clients.enter_context(running(hone, *endless))
            wait_for(lambda: lab.states() == {"board": "busy"})
            for _ in range(7):
                clients.enter_context(running(hone, *endless))
            wait_for(lambda: lab.queued() == 7)
            last = clients.enter_context(running(hone, *urgent, "--priority", 1))
            wait_for(lambda: lab.queued() == 8)
        first.kill()
        assert last.wait(timeout=120) == 0
    dense.check()


def test_a_batch_that_kills_runners_is_split_and_only_one_trial_fails(hone, lab, dense):
    tune = ["tune", "dense.onnx", *lab.pool, "--db", "mine.db", "--trials", 2, "--json"]
    with lab.stalling("doomed"):
        runner = lab.add_runner("doomed")
        with running(hone, *tune) as tuner:
            for death in range(4):  # Two with the batch, and two with its first trial.
                runner = runner if death == 0 else lab.add_runner("doomed")
                wait_for(lambda: lab.states() == {"doomed": "busy"})
                runner.kill()
                wait_for(lambda: lab.states() == {"doomed": "lost"})
            lab.add_runner("sound")
            stdout, stderr = tuner.communicate(timeout=120)
    assert json.loads(stdout)["failed"]["runner_lost"] == 1, stderr
    lines = map(json.loads, hone("db", "export", "--db", "mine.db").stdout.splitlines())
    outcomes = {(each["device"], each["failure"]) for each in lines if each["type"] == "trial"}
    assert outcomes == {("doomed", "runner_lost"), ("sound", "none")}


def test_a_thin_runner_can_share_the_tuners_host(hone, lab, dense):
    lab.shares_lock = True
    lab.add_runner("board", thin=True)
    assert hone.json("tune", "dense.onnx", *lab.pool, "--trials", 40)["trials"] == 40


def test_tuning_ends_though_its_tracker_stays_away(hone, lab, dense):
    lab.add_runner("board")
    tune = ["tune", "dense.onnx", *lab.pool, "--time", "3s", "--db", "mine.db"]
    with lab.stalling("board"), running(hone, *tune) as tuner:
        wait_for(lambda: Path("mine.db").exists())
        lab.tracker.kill()
        _, stderr = tuner.communicate(timeout=120)  # Without the limit, it waits 5 minutes.
    assert "time ran out while catching up" in stderr


@pytest.mark.parametrize("key", [[], ["--key", "pi"]])
def test_ctrl_c_ends_the_wait_for_a_tracker(hone, lab, dense, key):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        with running(hone, "tune", "dense.onnx", "--tracker", address, *key, "--json") as tuner:
            mute.settimeout(120)
            with mute.accept()[0]:
                tuner.send_signal(signal.SIGINT)
                stdout, stderr = tuner.communicate(timeout=120)
    assert tuner.returncode == 130, stderr
    assert json.loads(stdout)["interrupted"]


def test_a_long_wait_for_the_hosts_lock_is_explained(hone, dense):
    lock = hone.env["HONE_LOCK_FILE"]
    with ExitStack() as stack:
        with holding(lock):
            process = stack.enter_context(running(hone, "compile", "dense.onnx", "-o", "m.hmod"))
            assert select.select([process.stderr], [], [], 120)[0]
            assert lock in process.stderr.readline()
        assert process.wait(timeout=120) == 0


def test_a_stop_ends_the_wait_for_the_hosts_lock(hone, dense):
    lock = hone.env["HONE_LOCK_FILE"]
    with holding(lock), running(hone, "tune", "dense.onnx", "--time", "1h") as tuner:
        assert lock in tuner.stderr.readline()
        tuner.terminate()
        assert tuner.wait(timeout=120) == 130


def test_a_runner_that_cannot_start_workers_leaves_its_job_to_another(hone, lab, dense):
    broken = lab.add_runner("broken")
    for child in Path(f"/proc/{broken.pid}/task/{broken.pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    with running(hone, "tune", "dense.onnx", *lab.pool, "--trials", 2, "--json") as tuner:
        assert broken.wait(timeout=120) == 1
        lab.add_runner("sound")
        stdout, _ = tuner.communicate(timeout=120)
    assert json.loads(stdout)["trials"] == 2


def test_intermediate_tensors_count_towards_a_runners_memory(hone, lab):
    if hone.json("target")["threads"] > 16:
        pytest.skip("the allowance for threads' stacks would hold the tensor")
    Path("wide.hone").write_text(
        """kernel wide(x: f32[n]) -> (y: f32[n]) {
          t[i < n, j < n] = sum(x[i] * x[j] * x[r] for r < 3)
          y[i < n] = max(t[i, j] * t[j, i] for j < n)
        }
        fn main(x: f32[7000]) -> f32[7000] { return wide(x) }"""
    )
    np.save("x.npy", np.zeros(7000, np.float32))
    run = ["run", "wide.hone", "x.npy", "--output-dir", "out", *lab.pool]
    lab.add_runner("small", "--memory", "16", thin=True)
    assert "small refuses: the job needs more than its 16 MiB" in hone(*run, status=2).stderr
    lab.add_runner("large", thin=True)
    hone(*run)


def test_a_profile_and_a_roofline_come_from_the_pool(hone, lab, dense):
    lab.add_runner("board", thin=True)
    bench = ["bench", "dense.onnx", "--profile", "--time", "10ms"]
    (remote,) = hone.json(*bench, *lab.pool)["results"]
    (kernel,) = remote["kernels"]
    assert kernel["ms"] > 0 and kernel["calls"] == 1 and kernel["flops"] >= 2 * 5 * 24 * 19
    jobs = hone.json("devices", *lab.shared)["devices"][0]["jobs"]
    assert jobs == 2 + len(remote["roofline"]["gbytes_per_second"])
    assert hone.json("target", "--measure", *lab.pool)["roofline"]["gflops"] > 0
    assert hone.json("devices", *lab.shared)["devices"][0]["jobs"] == 2 * jobs - 1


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
    for command in ("target", "devices"):
        hone.refuses(command, *lab.shared, "--key", "pie", saying="only for pi")
    assert lab.states("--drain", "board") == {"board": "drained"}
    assert lab.states("--resume", "board") == {"board": "idle"}
    hone.refuses("devices", *lab.shared, "--drain", "nobody", saying="nobody")
    Path("token").write_text("0" * 64)
    Path("token").chmod(0o600)
    hone.refuses("devices", *lab.shared, "--token-file", "token", saying="token")
    hone.refuses("runner", *lab.pool, "--token-file", "token", saying="token")
    lab.tracker.kill()
    with running(hone, "tune", "dense.onnx", "--time", "1s", *lab.shared) as hurried:
        absent = hone("compile", "dense.onnx", "-o", "m.hmod", *lab.shared, status=1)
        assert hurried.wait(timeout=120) == 1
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


def test_a_thin_runner_serves_a_gpu(hone, lab):
    Path("m.hone").write_text("""
        fn main(a: f32[33, 40], x: f32[1, 8, 9, 9], w: f32[12, 8, 3, 3])
            -> (f32[33, 33], f32[1, 12, 9, 9]) {
          return (dense(a, a), relu(conv2d(x, w, padding=1)))
        }""")
    lab.add_runner("gpu", "--device", "opencl:0", thin=True)
    report = hone.json("tune", "m.hone", *lab.pool, "--trials", 6)
    assert sum(report["failed"].values()) == 0
    assert [task["trials"] > 0 for task in report["tasks"]] == [True, True]
    assert hone.json("target", "--target", "pi")["gpu"]["api"] == "opencl"
    hone("compile", "m.hone", "--target", "pi", "--require-tuned", "-o", "m.hmod")
    hone("verify", "m.hone", *lab.pool)


def test_a_runner_behind_a_tunnel_waits_for_its_tracker(hone, lab):
    lab.tracker.kill()
    lab.tracker.wait()
    with Tunnel(lab.address) as tunnel:
        flags = ["--tracker", tunnel.address, "--key", "pi", "--name", "board"]
        with running(hone, "runner", *flags) as runner:
            wait_for(lambda: tunnel.dropped > 10 or runner.poll() is not None)
            assert runner.poll() is None, runner.stderr.read()
            lab.start_tracker()
            wait_for(lambda: lab.states() == {"board": "idle"})
        Path("token").write_text("0" * 64)
        Path("token").chmod(0o600)
        hone.refuses("runner", *flags, "--token-file", "token", saying="token")


def test_drains_and_counts_outlast_the_tracker_and_the_runner(hone, lab, dense):
    runner = lab.add_runner("board")
    hone("tune", "dense.onnx", *lab.pool, "--trials", 2)
    before = hone.json("devices", *lab.shared, "--drain", "board")
    assert before["devices"][0]["jobs"] > 0
    runner.kill()
    lab.restart_tracker()
    lab.add_runner("board")
    after = hone.json("devices", *lab.shared)
    for listing in (before, after):
        del listing["devices"][0]["last_contact_seconds"]
    assert after == before


def test_tuning_waits_for_runners_that_have_yet_to_start(hone, lab, dense):
    with running(hone, "tune", "dense.onnx", *lab.pool, "--trials", 2, "--json") as tuner:
        assert "waiting for one" in tuner.stderr.readline()
        lab.add_runner("board")
        assert json.loads(tuner.communicate(timeout=120)[0])["trials"] == 2
    mistyped = [*lab.shared, "--key", "pie"]
    hone.refuses("tune", "dense.onnx", *mistyped, "--time", "100ms", saying="only for pi")
    hone.refuses("tune", "missing.onnx", *mistyped, "--time", "1h", saying="missing.onnx")


def test_two_runners_of_one_name_on_one_machine_have_their_own_states(hone, lab):
    first = lab.add_runner("twin")
    lab.add_runner("twin")
    states = lab.states("--drain", "twin")
    assert list(states.values()) == ["drained", "idle"]
    first.kill()
    first.wait()
    lab.add_runner("twin")
    wait_for(lambda: len(hone.json("devices", *lab.shared)["devices"]) == 2)
    assert lab.states() == states
