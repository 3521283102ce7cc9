"""The Python package, as a wheel lays it out."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.fixtures import tiny_decoder

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
dense (float[batch, 24] x, float[24, 19] w) => (float[batch, 19] y) {
  product = MatMul(x, w)
  y = Relu(product)
}
"""
MODEL = onnx.parser.parse_model(TEXT)
X = np.random.default_rng(0).standard_normal((5, 24), np.float32)
W = np.random.default_rng(1).standard_normal((24, 19), np.float32)


def check(y, x=X):
    np.testing.assert_allclose(y, np.maximum(x.astype(np.float64) @ W, 0), atol=1e-4)


def load_program(package, text):
    Path("program.hone").write_text(text)
    return package.load("program.hone")


def test_tunes_compiles_runs_and_times_a_model(package, hone):
    with pytest.raises(package.Error, match="not tuned"):
        package.compile(MODEL, "dense.hmod", require_tuned=True)
    seen = []
    result = package.tune(MODEL, trials=4, dims={"batch": 5}, on_progress=seen.append)
    assert result.trials == 4 and seen[0].trials == 0
    assert 0 < result.tasks[0].best_ms <= result.tasks[0].default_ms

    module = package.compile(MODEL, "dense.hmod", require_tuned=True)
    assert [kernel.schedule for kernel in module.kernels] == ["tuned"]
    check(module(X, W))
    (task,) = package.tasks()
    assert task.best.record == hone.json("db", "list")["tasks"][0]["best_record"]
    timings = package.bench(module, "dense.hmod", time="20ms", dims={"batch": [1, np.int64(2)]})
    assert [timing.dims["batch"] for timing in timings] == [1, 2, 1, 2]
    assert all(0 < each.low_ms <= each.median_ms <= each.high_ms for each in timings)
    assert hone("--version").stdout.split() == ["hone", package.__version__]


def test_takes_linked_sizes_and_a_sample(package):
    Path("outer.hone").write_text(
        "fn main(a: f32[m, 8], b: f32[8, n]) -> f32[m, n] { return matmul(a, b) }"
    )
    linked = [{"m": 1, "n": 40}, {"m": 16, "n": 3}]
    assert [each.dims for each in package.bench("outer.hone", time="10ms", dims=linked)] == linked

    sample = {"a": np.ones((7, 8), np.float32), "b": np.ones((8, 9), np.float32)}
    (task,) = package.tune("outer.hone", trials=1, inputs=sample).tasks
    assert "=7" in task.name and "=9" in task.name


def test_takes_inputs_by_name_and_in_any_layout(package):
    module = package.load(MODEL)
    assert module.inputs[0] == package.TensorInfo("x", "f32", ("batch", 24))
    check(module(W, x=np.asfortranarray(X)))
    check(module.run({"w": W.astype(">f4"), "x": X[::-2]})[0], X[::-2])
    check(module(np.broadcast_to(X, X.shape), W))  # Read-only.
    assert module(X[:0], W).shape == (0, 19)
    out = np.empty((5, 19), np.float32)
    assert module.run([X, W], out=[out])[0] is out
    check(out)


def test_a_call_may_leave_out_an_input_that_has_an_initializer(package):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 17]>
        g (float[1] a, float[1] x, float[1] b) => (float y) <float[1] a = {2}, float[1] b = {3}> {
            s = Mul(x, a) y = Add(s, b) }""")
    onnx.save(model, "scale.onnx")
    module, five = package.load("scale.onnx"), np.float32([5])
    assert [(each.name, each.optional) for each in module.inputs] == [
        ("x", False),
        ("a", True),
        ("b", True),
    ]
    assert [module(five), module(five, five), module(five, b=five)] == [13, 28, 15]


def test_gives_scalars_booleans_and_bf16(package):
    module = load_program(
        package,
        """
kernel each(x: f16[], keep: bool[3]) -> (y: bf16[], other: bool[3]) {
  y[] = bf16(x[])
  other[i] = not keep[i]
}
fn main(x: f16, keep: bool[3]) -> (bf16, bool[3]) { return each(x, keep) }""",
    )
    y, other = module(np.float16(1.5), [True, False, True])
    assert (y.dtype, y.shape, y) == (np.float32, (), 1.5)
    assert other.dtype == bool and other.tolist() == [False, True, False]


def test_takes_and_gives_pytorch_tensors(package):
    torch = pytest.importorskip("torch")
    y = package.load(MODEL)(torch.tensor(X, requires_grad=True), torch.tensor(W.T.copy()).T)
    assert isinstance(y, torch.Tensor)
    check(y.numpy())
    double = load_program(package, "fn main(x: bf16[2]) -> bf16[2] { return x + x }")
    x = torch.tensor([1.5, -3], dtype=torch.bfloat16)
    assert torch.equal(double(x), 2 * x)
    assert torch.equal(double.run([x], out=[torch.empty_like(x)])[0], 2 * x)


def test_threads_share_a_module(package):
    module = package.load(MODEL, threads=2)
    with ThreadPoolExecutor(4) as pool:
        for i, y in enumerate(pool.map(lambda i: module(X + i, W), range(100))):
            np.testing.assert_array_equal(y, module(X + i, W))


def test_a_call_lets_other_threads_run(package):
    """With switching on a timer turned off, the other thread runs only if the GIL is released."""
    module = package.load(MODEL)
    x, out = np.ones((20000, 24), np.float32), [np.empty((20000, 19), np.float32)]
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(module.run([x, W], out) and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_mistakes_are_exceptions_that_name_the_cause(package):
    module = package.load(MODEL)
    Path("notes.txt").write_text("mine")
    mistakes = {
        "must be f32": lambda: module(X.astype(np.float64), W),
        "1 inputs are given": lambda: module(X),
        'no input "z"': lambda: module(X, z=W),
        "not an array of numbers": lambda: module("x", W),
        "row-major": lambda: module.run([X, W], [np.empty((19, 5), np.float32).T]),
        "missing.hmod": lambda: package.load("missing.hmod"),
        r"\\xff.onnx": lambda: package.load("\udcff.onnx"),
        "dimension batch is symbolic": lambda: package.tune(MODEL),
        "not a time": lambda: package.tune(MODEL, time="soon"),
        "no time": lambda: package.bench(module, time=-1),
        "unknown precision f8": lambda: package.compile(MODEL, precision="f8"),
        "left alone": lambda: package.compile(MODEL, "notes.txt"),
        "not a tuning database": lambda: package.tasks(db=Path("notes.txt")),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(package.InputError, match=cause):
            mistake()
    with pytest.raises(TypeError, match="thread"):
        package.compile(MODEL, thread=1)
    with pytest.raises(ZeroDivisionError):
        package.tune(MODEL, dims={"batch": 5}, on_progress=lambda _: 1 / 0)
    assert Path("notes.txt").read_text() == "mine"


def test_a_forked_process_can_call_a_module(package):
    onnx.save(MODEL, "dense.onnx")
    script = """if True:
        import os, time, hone, numpy as np
        module = hone.load("dense.onnx", threads=2)
        x, w = np.ones((500, 24), "f"), np.ones((24, 19), "f")
        module(x, w)
        time.sleep(0.05)  # Its workers fall asleep.
        if os.fork() == 0:
            os._exit(int(module(x, w)[0, 0]))
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b"24\n"


def test_compiles_for_another_machine(package):
    other = "x86_64" if os.uname().machine == "aarch64" else "aarch64"
    module = package.compile(MODEL, "other.hmod", target=f"{other}-linux-gnu:generic")
    with pytest.raises(package.InputError, match=f"compiled for {other}"):
        module(X, W)


@pytest.mark.parametrize(
    "work",
    [
        "hone.tune(model, time='1h', on_progress=lambda now: now.trials > 1 and ready(), **sizes)",
        "m = hone.load(model); Timer(0.2, ready).start(); hone.bench(m, time='1h', **sizes)",
    ],
    ids=["tune", "bench"],
)
def test_ctrl_c_stops_it_and_keeps_the_work(package, work):
    onnx.save(MODEL, "dense.onnx")
    script = f"""
        import hone, signal
        from threading import Timer
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        model, sizes = "dense.onnx", dict(dims=dict(batch=range(100, 130)))
        def ready(): print(flush=True)
        try:
            {work}
        except KeyboardInterrupt:
            raise SystemExit(130)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            process.stdout.readline()
            os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert bool(package.tasks()) == ("tune" in work)


def test_code_that_calls_the_system_libraries_loads(package):
    program = "fn main(x: f16[3]) { return sin(x) }"
    Path("sine.hone").write_text(program)
    # Without F16C, converting a 16-bit float is a call to libgcc.
    target = "x86_64-linux-gnu:x86-64-v2" if os.uname().machine == "x86_64" else "cpu"
    package.compile("sine.hone", "sine.hmod", target=target)
    x = np.float16([0, 1, 2])
    np.testing.assert_allclose(package.load("sine.hmod")(x), np.sin(x), rtol=2e-3)


@pytest.mark.parametrize("keyword", ["db", "tracker", "token_file"])
def test_a_keyword_beats_the_environment(package, monkeypatch, keyword):
    for name in ("from:the:keyword", "from:the:variable"):  # No database, address or token.
        Path(name).write_text("nonsense")
    monkeypatch.setenv(f"HONE_{keyword.upper()}", "from:the:variable")
    others = {"tracker": "127.0.0.1:1"} if keyword == "token_file" else {}
    onnx.save(MODEL, "m.onnx")
    calls = [
        lambda **options: package.tune("m.onnx", trials=1, dims={"batch": 2}, **options),
        lambda **options: package.compile("m.onnx", **options),
        lambda **options: package.load("m.onnx", **options),
        lambda **options: package.bench("m.onnx", dims={"batch": 2}, **options),
        lambda **options: package.report("report.html", "m.onnx", **options),
    ]
    for call in calls + ([package.tasks] if keyword == "db" else [package.push, package.pull]):
        with pytest.raises(package.InputError, match="from:the:variable"):
            call(**others)
        with pytest.raises(package.InputError, match="from:the:keyword"):
            call(**others, **{keyword: "from:the:keyword"})


def test_an_empty_tracker_means_none(package, monkeypatch):
    monkeypatch.setenv("HONE_TRACKER", "not:an:address")
    check(package.compile(MODEL, tracker="")(X, W))


def test_a_session_carries_a_decoders_cache(package):
    tiny_decoder.save("decoder.onnx")
    module = package.load("decoder.onnx")
    session = module.session(capacity=300)
    assert [info.name for info in session.inputs + session.outputs] == ["input_ids", "logits"]
    ids = tiny_decoder.tokens(2, 300)
    expected = tiny_decoder.logits(ids)

    def check_next(begin, end):
        np.testing.assert_allclose(session(ids[:, begin:end]), expected[:, begin:end], atol=2e-3)

    check_next(0, 5)
    bad = ids[:, 5:290].copy()
    bad[1, -1] = tiny_decoder.WORDS  # In the second piece.
    with pytest.raises(package.InputError, match="out of range"):
        session.feed(bad)
    session.feed(input_ids=ids[:, 5:290])
    with pytest.raises(package.InputError, match="grow to 301, past the session's capacity of 300"):
        session(ids[:, :11])
    check_next(290, 291)
    check_next(291, 300)
    session.truncate(7)
    check_next(7, 9)

    past = {info.name: session.get(info.name) for info in module.inputs[3:]}
    given = {"attention_mask": np.ones((2, 10), np.int64), "position_ids": np.full((2, 1), 9)}
    plain, *_ = module(ids[:, 9:10], **given, **past)
    np.testing.assert_allclose(plain, expected[:, 9:10], atol=2e-3)
    session.reset()
    assert session.length == 0
    for name, value in past.items():
        session.set(name, value)
    (out,) = session.run([ids[:, 9:10]], out=[np.empty_like(plain)])
    np.testing.assert_array_equal(out, plain)

    (timing,) = package.bench(module, time="1ms", generate=(3, 2))
    assert timing.new_tokens_per_second > 2000 / timing.median_ms

    session.reset()  # A padded prompt has a mask and positions of its own.
    session.set("attention_mask", np.array([[0, 0, 1, 1, 1]]))
    session.set("position_ids", np.array([[0, 0, 0, 1, 2]]))
    padded = session(np.concatenate([[[0, 0]], ids[:1, :3]], axis=1))
    np.testing.assert_allclose(padded[:, 2:], expected[:1, :3], atol=2e-3)


def test_a_failed_feed_keeps_an_empty_cache_that_was_set(package):
    tiny_decoder.save("decoder.onnx")
    module = package.load("decoder.onnx")
    session = module.session()
    session.feed(tiny_decoder.tokens(2, 1))
    name = module.inputs[3].name
    empty = session.get(name)[:, :, :0]
    session.reset()
    session.set(name, empty)
    bad = tiny_decoder.tokens(2, 290)
    bad[1, -1] = tiny_decoder.WORDS
    with pytest.raises(package.InputError, match="out of range"):
        session.feed(bad)
    assert session.get(name).shape == empty.shape


def test_a_state_does_not_grow_along_an_axis_that_is_broadcast(package):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        cell (float[b] x, float[c] h) => (next) { next = Add(h, x) }"""
    onnx.save(onnx.parser.parse_model(text), "cell.onnx")
    session = package.load("cell.onnx").session(state={"h": "next"}, capacity=2)
    x = np.ones(3, np.float32)
    with pytest.raises(package.InputError, match="set it first"):
        session(x)
    session.set("h", x)
    session(x)
    np.testing.assert_array_equal(session.get("h"), 2 * x)


def test_a_session_carries_the_pairs_that_it_is_given(package):
    module = load_program(
        package, "fn main(x: f32[n], h: f32[n]) -> (y: f32, next: f32[n]) { return sum(h), h + x }"
    )
    with pytest.raises(package.InputError, match="no state by the usual names"):
        module.session()
    session = module.session(state={"h": "next"})
    assert [session(np.ones(3, np.float32)) for _ in range(3)] == [0, 3, 6]


def test_a_models_own_seed_keeps_its_default(package):
    text = '<ir_version: 8, opset_import: ["" : 17]>'
    text += "g (int64 x, int64 random_seed = {7}) => (int64 y) { y = Add(x, random_seed) }"
    assert package.load(onnx.parser.parse_model(text))(np.array(1)) == 8


def test_a_call_that_gives_no_seed_gets_new_noise(package):
    text = '<ir_version: 8, opset_import: ["" : 17]>'
    text += "g () => (float y) { y = RandomNormal <shape=[4]> () }"
    noise = package.load(onnx.parser.parse_model(text))
    assert np.unique([noise(), noise()]).size == 8
    np.testing.assert_array_equal(noise(random_seed=np.array(5)), noise(random_seed=np.array(5)))
