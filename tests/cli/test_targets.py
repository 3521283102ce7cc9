"""Which records count for a target, and which devices may time one."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from lab import running, wait_for
from onnx import helper, numpy_helper

CPUS = sorted(os.sched_getaffinity(0))


def save(name, target):
    Path(name).write_text(json.dumps(target, indent=2))
    return ["--target", name]


def reasons(hone, *flags):
    kernels = hone.json("compile", *flags, "-o", "m.hmod")["kernels"]
    return " ".join(kernel.get("reason", "") for kernel in kernels).strip()


def stored_targets(hone, *flags):
    return [task["target_details"] for task in hone.json("db", "list", *flags)["tasks"]]


@pytest.fixture
def two_threads(hone):
    if hone.json("target")["threads"] < 2:
        pytest.skip("this needs two cores")


def test_tuning_goes_on_where_another_l3_or_feature_left_off(hone, dense):
    here = hone.json("target")
    features = [name for name in here["features"] if name not in ("popcnt", "rdm")]
    other = save("other.json", here | {"l3_bytes": 1 << 30, "features": features, "later": 1})
    assert "timed on" not in hone("tune", "dense.onnx", *other, "--trials", 3).stderr
    assert reasons(hone, "dense.onnx") == ""
    [task] = hone.json("tune", "dense.onnx", "--trials", 2)["tasks"]
    assert task["earlier_trials"] == 3
    assert len(stored_targets(hone)) == 1
    hone("db", "replay", hone.json("db", "list")["tasks"][0]["id"])


def test_an_l3_that_holds_the_weights_orphans_nothing(hone):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, 512]) for name in "xy")
    weight = numpy_helper.from_array(np.ones((512, 512), np.float32), "w")
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    onnx.save(helper.make_model(helper.make_graph([product], "m", [x], [y], [weight])), "m.onnx")
    here = hone.json("target", "--threads", 1)
    if here["cpu"] in ("generic", "alderlake", "raptorlake", "meteorlake"):
        pytest.skip("this CPU is known by its L2")
    here["l2_bytes"] = 1 << 18
    hone("tune", "m.onnx", *save("small.json", here | {"l3_bytes": 1 << 20}), "--trials", 2)
    assert hone.json("db", "list")["tasks"][0]["conditions"] == "cold_constants"
    assert reasons(hone, "m.onnx", *save("large.json", here | {"l3_bytes": 1 << 25})) == ""


def test_timings_are_never_filed_under_another_target(hone, dense):
    here = hone.json("target")
    tune = ["tune", "dense.onnx", "--trials", 2]
    hone.refuses(*tune, "--threads", len(CPUS) + 1, saying=["at once", "--threads"])
    hone.refuses(*tune, *save("wide.json", here | {"threads": len(CPUS) + 1}), saying="at once")
    model = "cortex-a53" if here["triple"].startswith("aarch64") else "nehalem"
    hone.refuses(*tune, *save("old.json", here | {"cpu": model}), saying=["would not hold", model])


def test_a_target_that_is_not_json_gets_a_place_and_a_cause(hone):
    text = json.dumps(hone.json("target"), indent=2)
    Path("t.json").write_text(text.removesuffix("\n}") + ",\n}")
    line = text.count("\n")
    hone.refuses("target", "--target", "t.json", saying=["t.json", f"line {line},", "comma"])


@pytest.mark.usefixtures("two_threads")
def test_a_pool_times_on_the_runner_that_has_the_threads(hone, lab, dense):
    for name in ("one", "another"):
        lab.add_runner(name, "--cpus", str(CPUS[0]))
    tune = ["tune", "dense.onnx", *lab.pool, "--trials", 2, "--threads", 2]
    assert "at most 1 at once" in hone(*tune, status=2).stderr
    large = lab.add_runner("large")
    hone(*tune)
    assert reasons(hone, "dense.onnx", *lab.pool, "--threads", 2) == ""
    hone("bench", "m.hmod", *lab.pool, "--threads", 2, "--time", "1ms")
    devices = hone.json("devices", *lab.shared)["devices"]
    assert {device["name"] for device in devices if device["jobs"] > 0} == {"large"}

    large.terminate()
    wait_for(lambda: "large" not in lab.states())
    hone("db", "replay", hone.json("db", "list")["tasks"][0]["id"], *lab.pool)
    assert len(stored_targets(hone, "--db", "../tracker.db")) == 1


@pytest.mark.usefixtures("two_threads")
def test_big_and_little_cores_give_a_local_tuner_the_runners_target(hone, lab, dense):
    if hone.is_sanitized:
        pytest.skip("a sanitizer must be the first library")
    little, big = CPUS[:-1], CPUS[-1]
    system = hone.folder.parent / "root/sys/devices"
    for file, text in [
        ("cpu_atom/cpus", ",".join(map(str, little))),
        (f"system/cpu/cpu{big}/cache/index0/size", "80K"),
    ]:
        (system / file).parent.mkdir(parents=True)
        (system / file).write_text(text)
    hone.env["FAKE_ROOT"] = str(hone.folder.parent / "root")
    hone.env["LD_PRELOAD"] = str(hone.program.parent.parent / "tests/libfake_sysfs.so")

    lab.add_runner("board")
    target = hone.json("target")
    assert target == hone.json("target", *lab.pool)
    assert target["threads"] == 1
    if Path(f"/sys/devices/system/cpu/cpu{big}/cache/index0").exists():
        assert target["l1_bytes"] == 80 << 10
    with running(hone, "tune", "dense.onnx", "--trials", 100000) as tuner:
        children = Path(f"/proc/{tuner.pid}/task/{tuner.pid}/children")
        worker = int(wait_for(children.read_text).split()[0])
        assert os.sched_getaffinity(worker) == {big}
    with running(hone, "bench", "dense.onnx", "--time", "10m") as bench:
        wait_for(lambda: os.sched_getaffinity(bench.pid) == {big})


def test_a_saved_target_may_carry_prices(hone):
    target = hone.json("target") | {"prices": {"multiply_add_latency": 6}}
    shown = hone("target", *save("board.json", target)).stdout
    assert "measured" in shown and "multiply_add_latency 6" in " ".join(shown.split())
    target["prices"]["multiply_add_latency"] = 600
    hone.refuses("target", *save("board.json", target), saying="between 2 and 12")
