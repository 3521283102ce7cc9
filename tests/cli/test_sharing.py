"""What commands exchange with a tracker's database."""

import json
import shutil
from pathlib import Path

import pytest
from lab import wait_for

TRACKERS = "../tracker.db"
COMPILE = ["compile", "dense.onnx", "-o", "dense.hmod"]


def contents(hone, database):
    return hone("db", "export", "--db", database).stdout


def entries(hone, database):
    return [json.loads(line) for line in contents(hone, database).splitlines()[1:-1]]


@pytest.fixture
def secret(hone, make_dense):
    """A database of a model whose kernel is a neighbour of dense.onnx's, with a pool."""
    make_dense("secret.onnx", rows=4321)
    make_dense()
    hone("tune", "secret.onnx", "--trials", 2, "--db", "secret.db")
    pool = {"type": "fact", "kind": "pool", "name": "secret", "revision": 1}
    lines = [
        {"type": "hone-export", "version": 1},
        pool | {"value": hone("target", "--json").stdout},
    ]
    Path("pool.jsonl").write_text("\n".join(map(json.dumps, lines)))
    hone("db", "import", "pool.jsonl", "--db", "secret.db")
    return "secret.db"


def use_every_command(hone, lab, database):
    lab.add_runner("board")
    pool, shared = [*lab.pool, "--db", database], [*lab.shared, "--db", database]
    for flags in (shared, pool):
        hone("tune", "dense.onnx", "--trials", 1, *flags)
        hone(*COMPILE, *flags)
        hone("bench", "dense.hmod", "dense.onnx", "--time", "1ms", *flags)
    hone("run", "dense.onnx", "x.npy", "shift.npy", "--output-dir", "out", *shared)
    hone("verify", "dense.onnx", *shared)
    hone("show", "dense.onnx", *shared)
    hone("target", "--target", "nowhere", *shared, status=2)
    hone("report", "dense.onnx", "-o", "report.html", *shared)
    hone("report", "-o", "report.html", *shared)
    assert "hone db pull" in hone("db", "list", *shared).stderr
    hone("db", "show", "0123456789", *shared, status=2)
    hone("db", "export", "-o", "all.jsonl", *shared)
    hone("db", "import", "all.jsonl", *shared)
    hone("db", "backup", "copy.db", *shared)
    hone("db", "merge", "copy.db", *shared)


def test_a_tracker_does_not_share_its_owners_database(hone, lab, make_dense):
    make_dense("secret.onnx")
    hone("tune", "secret.onnx", "--trials", 1)
    lab.restart_tracker(None)
    assert hone.json("db", "pull", *lab.shared, "--db", "colleague.db")["added"] == 0


def assert_holds_only_dense(text):
    assert "dense.onnx" in text and '"trial"' in text
    assert "secret" not in text and "f32[4321" not in text


def test_no_command_sends_another_models_results(hone, lab, secret):
    assert "f32[4321" in contents(hone, secret)
    use_every_command(hone, lab, secret)
    assert_holds_only_dense(contents(hone, TRACKERS))


def test_no_command_fetches_another_models_results(hone, lab, secret):
    hone("db", "push", *lab.shared, "--db", secret)
    use_every_command(hone, lab, "mine.db")
    assert_holds_only_dense(contents(hone, "mine.db"))


def test_a_shared_kernel_travels_without_the_other_models_names(hone, lab):
    for name in ("hidden", "public"):
        Path(f"{name}.hone").write_text(
            f"""kernel {name}(x: f32[64]) -> (y: f32[64]) {{ y[i < 64] = x[i] * x[i] }}
            fn main(x: f32[64]) -> f32[64] {{ return {name}(x) }}"""
        )
    hone("tune", "hidden.hone", "--trials", 1)
    hone("compile", "public.hone", "-o", "m.hmod", "--require-tuned", *lab.shared)
    assert "public" in contents(hone, TRACKERS) and "hidden" not in contents(hone, TRACKERS)


def test_a_colleague_gets_what_was_tuned_alone_once_its_model_is_shared(hone, lab, dense):
    hone("tune", "dense.onnx", "--trials", 2)
    hone(*COMPILE, *lab.shared)
    hone(*COMPILE, *lab.shared, "--db", "compiles.db", "--require-tuned")
    report = ["report", "dense.onnx", "-o", "report.html"]
    assert hone.json(*report, *lab.shared, "--db", "reports.db")["models"] == 1
    best = hone.json("db", "list")["tasks"][0]["best_record"]
    assert hone.json("db", "show", best[:8], *lab.shared, "--db", "shows.db")["id"] == best


def test_push_and_pull_move_everything(hone, lab, secret):
    count = len(lab.trials(secret))
    for command, database in (("push", secret), ("pull", "mine.db")):
        for added in (count, 0):
            assert hone.json("db", command, *lab.shared, "--db", database) == {"added": added}
        hone.refuses("db", command, "--db", database, saying="--tracker")
    assert entries(hone, "mine.db") == entries(hone, secret)
    hone.refuses("db", "push", *lab.shared, "--db", "missing.db", saying="missing.db")


def test_pruned_records_stay_away(hone, lab, dense):
    hone("tune", "dense.onnx", "--trials", 6, *lab.shared, "--db", "mine.db")
    assert hone.json("db", "prune", "--db", "mine.db")["removed"] > 0
    kept = lab.trials("mine.db")
    hone(*COMPILE, *lab.shared, "--db", "mine.db", "--require-tuned")
    assert lab.trials("mine.db") == kept


@pytest.mark.parametrize("mishap", ["deleted", "replaced"])
def test_a_tracker_that_loses_its_file_says_so_and_keeps_its_results(hone, lab, secret, mishap):
    hone("tune", "dense.onnx", "--trials", 2, *lab.shared, "--db", "mine.db")
    if mishap == "deleted":
        Path(TRACKERS).unlink()
    else:
        Path(shutil.copy(secret, "restored.db")).replace(TRACKERS)
    wait_for(lambda: "deleted or replaced" in lab.log.read_text())
    hone("tune", "dense.onnx", "--trials", 2, *lab.shared, "--db", "mine.db")
    lab.tracker.kill()
    others = lab.trials(secret) if mishap == "replaced" else []
    assert lab.trials(TRACKERS) == sorted(lab.trials("mine.db") + others)
    hone("db", "check", "--db", TRACKERS)
