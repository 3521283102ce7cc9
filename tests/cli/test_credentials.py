"""Boards with credentials of their own, at a real tracker."""

import shutil
from pathlib import Path

from lab import running, wait_for


def issue(hone, lab, name):
    file = hone.json("credential", "add", name, *lab.pool)["file"]
    return ["--token-file", str(Path(file).resolve())]


def test_a_board_serves_jobs_until_it_alone_is_revoked(hone, lab, dense):
    stolen, kept = issue(hone, lab, "stolen"), issue(hone, lab, "kept")
    lab.restart_tracker()
    run = ["run", "dense.onnx", "x.npy", "shift.npy", "--output-dir", "out", *lab.pool]
    with lab.stalling("stolen"):
        thief = lab.add_runner("stolen", *stolen, thin=True)
        with running(hone, *run) as client:
            wait_for(lambda: lab.states() == {"stolen": "busy"})
            lab.add_runner("kept", *kept, thin=True)
            hone("credential", "revoke", "stolen", *lab.shared)
            assert client.wait(timeout=120) == 0
    dense.check()
    assert thief.wait(timeout=120) == 2
    assert "credential is revoked" in Path("../stolen.log").read_text()
    (device,) = hone.json("devices", *lab.shared)["devices"]
    assert (device["name"], device["credential"], device["jobs"]) == ("kept", "kept", 1)
    assert (device["address"], device["version"]) == (
        "127.0.0.1",
        hone("--version").stdout.split()[1],
    )
    (listed,) = hone.json("credential", "list", *lab.shared)["credentials"]
    assert (listed["name"], listed["keys"], listed["runners"]) == ("kept", ["pi"], 1)
    lab.restart_tracker()
    hone.refuses("runner", *lab.pool, *stolen, saying="refused the credential of stolen")


def test_a_credential_does_nothing_else(hone, lab):
    own = issue(hone, lab, "board")
    assert Path("board.credential").stat().st_mode & 0o777 == 0o600
    lab.start("board", hone.program, "runner", *lab.pool, *own)
    wait_for(lambda: lab.states() == {"board": "idle"})
    for command in (
        ["devices", "--drain", "board"],
        ["db", "pull"],
        ["credential", "add", "friend", "--key", "pi"],
    ):
        hone.refuses(*command, *lab.shared, *own, saying="only serves jobs")
    hone.refuses("runner", *lab.pool, *own, "--name", "other", saying="only the names board")
    hone.refuses("runner", *lab.shared, *own, "--key", "other", saying="only --key pi")
    hone.refuses("tracker", "--listen", "127.0.0.1:0", *own, saying="needs the fleet's token")
    assert lab.states() == {"board": "idle"}

    add = ["credential", "add", *lab.pool]
    hone.refuses(*add, "board", saying="board.credential exists")
    shutil.move("board.credential", "moved")
    hone.refuses(*add, "board", saying="first run `hone credential revoke board`")
    hone.refuses(*add, "../board", saying="a credential's name")
    hone.refuses("credential", "revoke", "nobody", *lab.shared, saying="no credential named nobody")
