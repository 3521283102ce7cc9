"""Past a limit, Hone refuses by name. Within them, nothing takes exponential time or memory."""

import resource
import subprocess
from pathlib import Path

import onnx
import onnx.parser
import pytest

HEADING = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>\n'


@pytest.fixture
def capped(hone):
    """Runs a command with 1 GiB of data and a minute of CPU time, past which it is killed."""

    def cap():
        if not hone.is_sanitized:
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def run(*arguments, status):
        result = subprocess.run(
            [hone.program, *arguments], env=hone.env, preexec_fn=cap, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr[:2000]
        return result.stderr

    return run


def chain(step, count):
    """`step` defines v{n} from v{p}, the one before."""
    return "\n".join(step.format(n=n + 1, p=n) for n in range(count))


def kernel(step, count, first="x[i]", value="{last}", dtype="f32"):
    lets = chain(f"let v{{n}} = {step};", count)
    return f"""kernel k(x: {dtype}[n]) -> (y: {dtype}[n]) {{
      y[i] = let v0 = {first}; {lets} {value.format(last=f"v{count}")}
    }}
    fn main(x: {dtype}[n]) -> {dtype}[n] {{ return k(x) }}"""


def function(lines, result, shape="n"):
    return f"fn main(v0: f32[{shape}]) -> f32[{shape}] {{\n{lines}\nreturn {result} }}"


def onnx_chain(step, count, value="float[n]", constants=""):
    graph = f"g ({value} v0) => ({value} v{count}) {constants} {{ {chain(step, count)} }}"
    return onnx.parser.parse_model(HEADING + graph)


def onnx_functions(body, count):
    """Each function is `body`, in which f{p} is the one before."""
    text = HEADING + f"g (float[2] x) => (float[2] y) {{ y = local.f{count}(x) }}\n"
    start = '<domain: "local", opset_import: ["" : 21, "local" : 1]> '
    text += start + "f0(x) => (y) { y = Neg(x) }\n"
    return onnx.parser.parse_model(text + chain(start + "f{n}(x) => (y) {{" + body + "}}", count))


def save(model):
    if isinstance(model, str):
        Path("model.hone").write_text(model)
        return "model.hone"
    onnx.save(model, "model.onnx")
    return "model.onnx"


ONES = ", ".join(["1"] * 33)
CALLS = "fn g0(x: f32) -> f32 { return x }\n{}\nfn main(x: f32) -> f32 { return g{}(x) }"
SHUFFLE = """a{n} = Reshape(v{p}, wide)
    b{n} = Transpose(a{n})
    v{n} = Reshape(b{n}, flat)"""


def calls(body, count):
    functions = chain("fn g{n}(x: f32) -> f32 {{ return " + body + " }}", count)
    return CALLS.replace("{}", functions, 1).replace("{}", str(count))


def joined(count):
    return onnx_chain("v{n} = Concat<axis=0>(" + ", ".join(["v0"] * count) + ")", 1)


PAST_A_LIMIT = {
    "rank": (lambda: function("", "v0", ONES), "33 axes, and the limit is 32"),
    "onnx rank": (lambda: onnx_chain("v{n} = Neg(v{p})", 1, f"float[{ONES}]"), "the limit is 32"),
    "axes known late": (
        lambda: onnx_chain("v{n} = Unsqueeze(v{p}, v{p})", 1, "int64[4000]"),
        "4001 axes, and the limit is 32",
    ),
    "shape known late": (
        lambda: onnx_chain("v{n} = Reshape(v{p}, v{p})", 1, "int64[4000]"),
        "4000 axes, and the limit is 32",
    ),
    "inputs": (
        lambda: onnx_chain(
            "i = ArgMax<axis=1, keepdims=0>(v0) v1 = SoftmaxCrossEntropyLoss(v0, i, , v0)",
            1,
            "float[2, 3]",
        ),
        "input 3 ('v0') is not supported",
    ),
    "bytes": (lambda: function("", "v0", "4294967296, 4294967296"), "no tensor can have"),
    "made bytes": (
        lambda: onnx_chain("v{n} = Concat<axis=0>(v{p}, v{p})", 70, "float[2]"),
        "no tensor can have",
    ),
    "brackets": (lambda: function("", "(" * 9999 + "v0" + ")" * 9999), "past 500 levels"),
    "lets": (lambda: kernel("v{p} + 1", 50_000), "more than 2000 operations deep"),
    "extent": (
        lambda: (
            "kernel grow(x: f32[n]) -> (y: f32[n + n / 3]) { y[i] = 1 }\n"
            + function(chain("v{n} = grow(v{p})", 60), "v60")
        ),
        "than 10000 operations",
    ),
    "comparisons": (
        lambda: function("", "f32(0 < " * 60 + "v0" + " < 2)" * 60),
        "repeats more than 10000 operations",
    ),
    "functions": (lambda: calls("g{p}(x)", 10_000), "at most 2000 functions"),
    "onnx functions": (lambda: onnx_functions("y = local.f{p}(x)", 5000), "more than 500 deep"),
    "onnx nodes": (
        lambda: onnx_functions("t = local.f{p}(x) y = local.f{p}(t)", 60),
        "more than 200000 nodes",
    ),
}

WITHIN_THE_LIMITS = {
    "deep lets": lambda: kernel("v{p} + 1", 1900),
    "squared floats": lambda: kernel("v{p} * v{p} + v{p}", 80),
    "squared integers": lambda: kernel("v{p} * v{p} + v{p}", 80, dtype="i64"),
    "squared axis": lambda: kernel("v{p} * v{p} + v{p}", 80, "i", dtype="i64"),
    "guards": lambda: kernel("select(v{p} < 0, v{p} + 1, v{p} * x[i])", 80),
    "comparisons": lambda: kernel("f32(0 < v{p} < 2)", 80),
    "index": lambda: kernel("v{p} / 2 + v{p} % 3", 60, "i", "x[{last}]"),
    "long chain of calls": lambda: calls("g{p}(x)", 1000),
    "many operands": lambda: joined(2500),
    "doubling calls": lambda: calls("g{p}(x) + g{p}(-x)", 40),
    "long fused chain": lambda: onnx_chain("v{n} = Neg(v{p})", 2100),
    "fused squares": lambda: onnx_chain("v{n} = Mul(v{p}, v{p})", 80, "int64[n]"),
    "doubled codes": lambda: kernel(
        "v{p} + v{p}", 80, "f32(x[i])", "u8(round({last} * 0.5))", dtype="u8"
    ),
    "fused shuffles": lambda: onnx_chain(
        SHUFFLE, 40, "float[210]", "<int64[2] wide = {14, 15}, int64[1] flat = {210}>"
    ),
    "fused pads": lambda: onnx_chain(
        'v{n} = Pad<mode="reflect">(v{p}, pads)', 40, "float[9]", "<int64[2] pads = {1, 1}>"
    ),
    "large constant": lambda: onnx_chain(
        "c = ConstantOfShape(shape) s = ReduceSum(c) v{n} = Add(v{p}, s)",
        1,
        constants="<int64[1] shape = {1000000000}>",
    ),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused(capped, case):
    model, message = PAST_A_LIMIT[case]
    assert message in capped("compile", save(model()), "-o", "model.hmod", status=2)


@pytest.mark.parametrize("case", WITHIN_THE_LIMITS)
def test_an_extreme_model_compiles_and_loads(capped, case):
    capped("compile", save(WITHIN_THE_LIMITS[case]()), "-o", "model.hmod", status=0)
    capped("show", "model.hmod", status=0)


@pytest.mark.parametrize("case", ["squared axis", "index", "guards", "fused squares"])
def test_an_extreme_model_compiles_for_a_gpu(capped, case):
    model = save(WITHIN_THE_LIMITS[case]())
    capped("compile", model, "-o", "model.hmod", "--target", "opencl", status=0)


def test_endless_and_huge_files_are_refused(capped):
    model = save(function("", "v0 + 1", "4"))
    Path("endless.json").symlink_to("/dev/zero")
    assert "larger than 16 MiB" in capped("show", model, "--target", "endless.json", status=2)
    with Path("huge.hone").open("wb") as file:
        file.truncate(3 << 30)
    assert "larger than 2048 MiB" in capped("show", "huge.hone", status=2)


def test_deep_json_is_refused(capped):
    deep = "[" * 10**6 + "]" * 10**6
    Path("deep.jsonl").write_text(
        '{"type": "hone-export", "version": 1}\n'
        f'{{"type": "task", "name": "", "kernel": "", "sizes": {{}}, "target": {deep}}}'
    )
    assert "deep.jsonl:2: the JSON is nested" in capped("db", "import", "deep.jsonl", status=2)


def test_too_many_combinations_of_sizes_are_refused(capped):
    model = save(function("", "v0 + 1", "a, b, c, d, e, f"))
    sizes = ",".join(map(str, range(1, 40)))
    flags = [word for name in "abcdef" for word in ("--dim", f"{name}={sizes}")]
    assert "more than 10000 combinations" in capped("tune", model, *flags, status=2)
