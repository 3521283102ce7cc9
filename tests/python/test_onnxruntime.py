"""Hone as a provider of ONNX Runtime."""

import importlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

onnxruntime.disable_telemetry_events()
RANDOM = np.random.default_rng(0)
HONE, CPU = "HoneExecutionProvider", "CPUExecutionProvider"
# Hone has no Inverse. The Reshape's target is computed before it, and needed after it.
SPLIT = """(float[n,48,48] x) => (float[n,?] y) <float[n,48,48] inverted> {
    batch = Shape <end=1> (x)
    target = Concat <axis=0> (batch, rest)
    a = MatMul(x, w)
    regular = Add(a, eye)
    inverted = com.microsoft.Inverse(regular)
    b = MatMul(inverted, w)
    c = Add(b, a)
    y = Reshape(c, target) }"""


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def save(graph, **constants):
    header = '<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} model {graph}")
    for name, array in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, "model.onnx")


def save_split():
    save(SPLIT, w=floats(48, 48) / 20, eye=np.eye(48, dtype=np.float32) * 4, rest=[-1])


@pytest.fixture
def start(package):
    """Makes a session of model.onnx."""
    provider = importlib.import_module("hone.onnxruntime")
    if not (Path(package.__file__).parent / "lib/libhone-onnxruntime.so").exists():
        pytest.skip("Hone was built without ONNX Runtime's headers")

    def session(threads=2, **more):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_profiling = True
        provider.enable(options, **{"cache": "cache"} | more)
        return onnxruntime.InferenceSession("model.onnx", options)

    return session


def check(session, **inputs):
    alone = onnxruntime.InferenceSession("model.onnx", providers=[CPU])
    for ours, theirs in zip(session.run(None, inputs), alone.run(None, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)


def providers_of(session):
    """Of the nodes that have run, in order."""
    events = json.loads(Path(session.end_profiling()).read_text())
    return [event["args"]["provider"] for event in events if "provider" in event.get("args", {})]


def cached():
    return {path.name: path.stat().st_ino for path in Path("cache").iterdir()}


@pytest.mark.parametrize("threads", [1, 3])
def test_leaves_only_what_hone_lacks(start, threads):
    save_split()
    session = start(threads)
    check(session, x=floats(3, 48, 48))
    assert providers_of(session) == [HONE, CPU, HONE]
    check(session, x=floats(1, 48, 48))


def test_starts_no_thread_and_serves_calls_at_once(start):
    save_split()
    session = start()
    before = set(Path("/proc/self/task").iterdir())
    session.run(None, {"x": floats(9, 48, 48)})
    assert set(Path("/proc/self/task").iterdir()) <= before
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: check(session, x=x), [floats(n, 48, 48) for n in range(1, 17)]))


def test_takes_branches_loops_and_sizes_that_depend_on_data(start):
    graph = """(float[t,1,64] x, bool c) => (int64[?,?] places, float[?,?,?,?] y) {
        h = GRU <hidden_size=32> (x, w, r)
        y = If <then_branch = t () => (float u) { u = Relu(h) },
                else_branch = e () => (float v) { v = Neg(h) }> (c)
        places = NonZero(y) }"""
    save(graph, w=floats(1, 96, 64) / 8, r=floats(1, 96, 32) / 8)
    session = start()
    for c in (True, False):
        check(session, x=floats(5, 1, 64), c=np.array(c))
    assert set(providers_of(session)) == {HONE}


def test_leaves_small_work_and_noise(start):
    save("(float[4,4] x) => (float[4,4] y) { y = MatMul(x, x) }")
    session = start()
    check(session, x=floats(4, 4))
    assert providers_of(session) == [CPU]
    save("(float[64,64] x) => (float[64,64] y) { n = RandomNormalLike(x) y = MatMul(x, n) }")
    session, inputs = start(), {"x": floats(64, 64)}
    assert not np.allclose(session.run(None, inputs), session.run(None, inputs))
    assert providers_of(session) == [CPU, HONE] * 2


def test_leaves_only_the_nodes_of_a_sequence_that_crosses(start):
    graph = "(float[64,64] x) => (seq(float[?,64]) y) { a = MatMul(x, x) y = SplitToSequence(a) }"
    save(graph)
    session = start()
    check(session, x=floats(64, 64))
    assert providers_of(session) == [HONE, CPU]


def test_takes_a_batch_that_was_made_symbolic_after_the_export(start):
    graph = """(float[n,48,48] x) => (float[n,48,48] y) <float[1,48,48] inverted> {
        inverted = com.microsoft.Inverse(x) y = MatMul(inverted, w) }"""
    save(graph, w=floats(48, 48))
    session = start()
    check(session, x=floats(3, 48, 48) / 20 + np.eye(48, dtype=np.float32))
    assert providers_of(session) == [CPU, HONE]


def test_broadcasts_a_dimension_of_1_that_has_the_name_of_a_longer_one(start):
    graph = """(float[n,512] x, float[n,1024] mask) => (float[n,1024] y) {
        product = MatMul(x, w) y = Add(product, mask) }"""
    save(graph, w=floats(512, 1024) / 20)
    session = start()
    for rows, masks in [(3, 3), (3, 1), (5, 1)]:
        check(session, x=floats(rows, 512), mask=floats(masks, 1024))
    assert set(providers_of(session)) == {HONE}
    with pytest.raises(Exception, match="Hone"):
        session.run(None, {"x": floats(3, 512), "mask": floats(2, 1024)})

    (weights,) = Path("cache").glob("*.weights.*")
    with weights.open("r+b") as file:
        file.write(b"damage")
    session = start()
    session.disable_fallback()
    with pytest.raises(Exception, match="was damaged"):
        session.run(None, {"x": floats(3, 512), "mask": floats(1, 1024)})
    check(start(), x=floats(3, 512), mask=floats(1, 1024))


def test_a_failed_call_raises_and_the_session_goes_on(start):
    graph = "(int64[64] at) => (float[64,64] y) { rows = Gather(w, at) y = MatMul(rows, w) }"
    save(graph, w=floats(64, 64))
    session = start()
    with pytest.raises(Exception, match="out of range"):
        session.run(None, {"at": np.full(64, 64)})
    check(session, at=np.arange(64))


def test_the_cache_follows_the_weights_and_outlives_damage(start):
    save_split()
    start()
    first = cached()
    start()
    assert cached() == first and len(first) == 2
    for name in first:
        Path("cache", name).unlink()
        Path("cache", name).write_text("damaged")
    check(start(), x=floats(2, 48, 48))
    save_split()
    check(start(), x=floats(2, 48, 48))
    check(start(cache="model.onnx/no folder"), x=floats(2, 48, 48))


def test_uses_what_hone_tune_found_for_its_parts(start, hone):
    save_split()
    start(threads=1)
    tuned = hone("tune", "model.onnx", "--dim", "n=7", "--threads", 1, "--trials", 12)
    assert "2 parts" in tuned.stderr
    check(start(threads=1), x=floats(7, 48, 48))
    assert len(cached()) == 2
    for module in Path("cache").iterdir():
        assert "= 7\n" in hone("show", module, "--stage", "schedule").stdout


def test_the_sizes_of_parts_follow_from_the_models(hone):
    graph = """(float[n,48,48] x) => (float[?,48] y) <float[n,48,48] inverted> {
        a = MatMul(x, w) rows = Reshape(a, flat) inverted = com.microsoft.Inverse(a)
        more = Reshape(inverted, flat) sum = Add(more, rows) y = MatMul(sum, w) }"""
    save(graph, w=floats(48, 48), flat=[-1, 48])
    tasks = hone.json("tune", "model.onnx", "--dim", "n=2", "--trials", 4)["tasks"]
    assert any("=96" in task["name"] for task in tasks)
    hone.refuses("tune", "model.onnx", "--dim", "typo=2", saying="dimensions are n")
    hone.refuses("tune", "model.onnx", saying="--dim n=N")


def test_a_model_that_is_wrong_is_not_tuned_in_parts(hone):
    graph = "(float[64,64] x) => (float[64,64] y) { a = MatMul(x, x) y = MatMul(a, w) }"
    save(graph, w=floats(63, 64))
    hone.refuses("tune", "model.onnx", "--trials", 1, saying="63")


def test_refuses_a_bad_option(start):
    save_split()
    with pytest.raises(Exception, match="precision"):
        start(precision="f7")
