"""The check of matrix instructions before their first use, and --precision, on a fake driver."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

# It is large enough for the analytic model to choose tensor cores.
PRODUCT = "fn main(a: {0}[128, 64], b: {0}[64, 128]) {{ return matmul(a, b) }}"
LARGE_PRODUCT = "fn main(a: f16[1024, 1024]) { return matmul(a, a) }"
ON_GPU = ["--target", "cuda"]
DESCRIBED = ["--target", "x86_64-linux-gnu:sm_80"]
# Each is what a flawed GPU reads in place of some PTX.
WRONG_MMA = r"(m16n8k16.row.col.f32).f16.f16>$1.bf16.bf16"
WRONG_TRANSPOSE = r"\.trans\.>."
LOST_ARRIVAL = r"@%p\d+ mbarrier\.arrive\.shared[^;]*;>"


class Product:
    """m.hone, and its inputs."""

    def __init__(self, dtype="f16"):
        Path("m.hone").write_text(PRODUCT.format(dtype))
        random = np.random.default_rng(0)
        self.a, self.b = (
            random.standard_normal(shape).astype(f"float{dtype[1:]}")
            for shape in [(128, 64), (64, 128)]
        )
        np.save("a.npy", self.a)
        np.save("b.npy", self.b)
        self.run = ["run", "m.hone", "a.npy", "b.npy", "--output-dir", "out"]

    def error(self):
        expected = self.a.astype(np.float64) @ self.b
        return np.linalg.norm(np.load("out/output_0.npy") - expected) / np.linalg.norm(expected)


@pytest.fixture
def gpu(hone):
    """A fake sm_80. Returns a function that counts the modules loaded since its last call."""
    log = hone.folder.parent / "cuda.log"
    hone.env["LD_LIBRARY_PATH"] = str(hone.program.parent.parent / "tests/fake_cuda")
    hone.env["FAKE_CUDA_GPUS"] = "sm_80"
    hone.env["FAKE_CUDA_LOG"] = str(log)

    def loads():
        count = log.read_text().count("cuModuleLoadDataEx")
        log.write_text("")
        return count

    return loads


def instructions(hone, *flags):
    """Those that the default or tuned schedule of m.hone names, and the messages."""
    shown = hone("show", "m.hone", "--stage", "schedule", *flags)
    return re.findall(r"using (\w+)", shown.stdout), shown.stderr


def findings(hone):
    files = Path(hone.env["XDG_DATA_HOME"]).glob("hone/instructions/*")
    return [json.loads(file.read_text())["problems"] for file in files]


def conditions(hone):
    lines = map(json.loads, hone("db", "export").stdout.splitlines())
    return sorted(line.get("conditions", "") for line in lines if line["type"] == "task")


def test_an_instruction_is_checked_once_for_each_driver_and_only_if_it_could_be_used(hone, gpu):
    Product("f32")
    assert hone("compile", "m.hone", *ON_GPU, "-o", "m.hmod").stderr.count("\n") == 1
    assert (gpu(), findings(hone)) == (0, [])
    product = Product()
    assert hone(*product.run, *ON_GPU).stderr == ""
    assert product.error() < 1e-3
    assert gpu() > 1
    assert findings(hone) == [{"mma_f16": ""}]
    assert instructions(hone, *ON_GPU) == (["mma_f16"], "")
    assert gpu() == 0
    hone.env["FAKE_CUDA_VERSION"] = "12040"
    hone("compile", "m.hone", *ON_GPU, "-o", "m.hmod")
    hone("bench", "m.hmod", "m.hone", *ON_GPU, "--time", "1ms")
    assert findings(hone) == [{"mma_f16": ""}] * 2


@pytest.mark.parametrize(
    ("name", "flaw", "failure", "rest"),
    [
        ("sm_80", WRONG_MMA, "mma_f16 .*wrong_result: threads\\[", ["mma_f16_k8"]),
        ("sm_75", WRONG_TRANSPOSE, "mma_f16_k8 .*wrong_result: threads_transposed", []),
        ("sm_90", LOST_ARRIVAL, "wgmma_f16 .*crash", ["mma_f16"]),
    ],
)
def test_a_flaw_costs_only_its_instruction(hone, gpu, name, flaw, failure, rest):
    hone.env |= {"FAKE_CUDA_GPUS": name, "FAKE_CUDA_MISREAD": flaw}
    product = Product()
    # A driver's own message may go on in indented lines.
    assert re.fullmatch(f"{failure}.*(\n  .*)*\n", hone(*product.run, *ON_GPU).stderr)
    assert product.error() < 1e-3
    gpu()
    used, messages = instructions(hone, *ON_GPU)
    assert (used, gpu()) == (rest, 0)
    del hone.env["FAKE_CUDA_MISREAD"]
    Path(messages.split("delete ")[1].strip()).unlink()
    assert instructions(hone, *ON_GPU)[1] == ""


def test_records_do_not_cross_between_a_sound_gpu_and_a_flawed_one(hone, gpu):
    Product()
    compile_ = ["compile", "m.hone", *ON_GPU, "-o", "m.hmod"]
    hone("tune", "m.hone", *ON_GPU, "--trials", 1, "--db", "sound.db")
    assert hone.json(*compile_, "--db", "sound.db")["kernels"][0]["schedule"] == "tuned"
    sound = hone.env.copy()
    hone.env |= {"XDG_DATA_HOME": str(hone.folder / "flawed"), "FAKE_CUDA_MISREAD": WRONG_MMA}
    report = hone.json("tune", "m.hone", *ON_GPU, "--trials", 1)
    assert (report["trials"], sum(report["failed"].values())) == (1, 0)
    assert conditions(hone) == ["failed_mma_f16"]
    assert instructions(hone, *ON_GPU, "--db", "sound.db")[0] == ["mma_f16_k8"]
    hone.env = sound
    flawed = ["--db", "flawed/hone/tuning.db"]
    assert "had failed" in hone.json(*compile_, *flawed)["kernels"][0]["reason"]


def test_a_check_that_cannot_run_is_not_remembered(hone, gpu):
    Product()
    hone.env["FAKE_CUDA_FAULT"] = "cuMemAlloc_v2"
    used, messages = instructions(hone, *ON_GPU)
    assert (used, findings(hone)) == ([], [])
    assert "mma_f16 is not used this time" in messages


def test_a_pool_is_checked_on_its_runner(hone, gpu, lab):
    Product()
    hone.env["FAKE_CUDA_MISREAD"] = WRONG_MMA
    runner = lab.add_runner("board", "--device", "cuda", thin=True)
    del hone.env["LD_LIBRARY_PATH"]
    used, messages = instructions(hone, *lab.pool)
    assert used == ["mma_f16_k8"]
    assert "mma_f16 is not used" in messages
    runner.kill()
    assert instructions(hone, "--target", "pi")[0] == ["mma_f16_k8"]


def test_a_described_target_is_said_to_be_unchecked(hone):
    compile_ = ["compile", "m.hone", *DESCRIBED, "-o", "m.hmod"]
    Path("m.hone").write_text(LARGE_PRODUCT)
    assert re.match("no device .* mma_f16, .*`hone verify`.*\nWrote", hone(*compile_).stderr)
    Product("f32")
    assert hone(*compile_).stderr.startswith("Wrote")


def test_tf32_narrows_only_with_the_flag(hone, gpu):
    product = Product("f32")
    narrow = [*ON_GPU, "--precision", "tf32"]
    report = hone.json("tune", "m.hone", *narrow, "--trials", 1)
    assert (report["trials"], sum(report["failed"].values())) == (1, 0)
    assert conditions(hone) == ["tf32"]
    hone(*product.run, *narrow)
    assert 1e-4 < product.error() < 2e-3
    hone(*product.run, *ON_GPU)
    assert product.error() < 1e-6
    reason = hone.json("compile", "m.hone", *ON_GPU, "-o", "m.hmod")["kernels"][0]["reason"]
    assert "pass --precision tf32" in reason
    Path("tf32").write_text(hone("show", "m.hone", "--stage", "schedule", *narrow).stdout)
    hone.refuses("tune", "m.hone", *ON_GPU, "--schedule", "tf32", saying="needs --precision tf32")
    hone.refuses("bench", "m.hmod", *narrow, saying="--precision needs an .onnx")


def test_verify_allows_for_the_truncation_of_each_product(hone, gpu):
    body = "  a = matmul(a, b)\n" * 16
    Path("m.hone").write_text(f"fn main(a: f32[256, 64], b: f32[64, 64]) {{\n{body}  return a\n}}")
    random = np.random.default_rng(0)
    np.save("a.npy", random.random((256, 64), np.float32))
    np.save("b.npy", random.random((64, 64), np.float32) / 32)
    checked = hone.json("verify", "m.hone", "a.npy", "b.npy", *ON_GPU, "--precision", "tf32")
    assert checked["outputs"][0]["relative_error"] > 2 * 2**-8


def test_tf32_leaves_alone_what_it_cannot_help(hone, gpu, dense):
    hone("tune", "dense.onnx", "--trials", 1, "--precision", "tf32")
    Product()
    hone("tune", "m.hone", *ON_GPU, "--trials", 1, "--precision", "tf32")
    assert conditions(hone) == ["", ""]
    weights = np.random.default_rng(0).standard_normal((32, 32, 3, 3), np.float32).tobytes().hex()
    Path("m.hone").write_text(f"""
        fn main(x: f32[1, 32, 28, 28]) {{
          w: f32[32, 32, 3, 3] = constant("{weights}")
          return conv2d(x, w, padding=1)
        }}""")
    flags = [*DESCRIBED, "--precision", "tf32"]
    families = re.findall("family (.*)", hone("show", "m.hone", "--stage", "space", *flags).stdout)
    kinds = {(family.startswith("mma"), "winograd" in family) for family in families}
    assert kinds == {(False, False), (True, False), (False, True)}


def test_an_unknown_precision_is_refused(hone, dense):
    for command in (["tune"], ["compile", "-o", "m.hmod"]):
        hone.refuses(*command, "dense.onnx", "--precision", "f8", saying=["f8", "unknown"])


def test_show_takes_a_schedule(hone):
    Path("m.hone").write_text(LARGE_PRODUCT)
    show = ["show", "m.hone", *DESCRIBED]
    schedule = hone(*show, "--stage", "schedule").stdout
    Path("k8").write_text(schedule.replace("mma_f16", "mma_f16_k8"))
    assert "m16n8k8" in hone(*show, "--stage", "asm", "--schedule", "k8").stdout
    hone.refuses(*show, "--schedule", "k8", saying="shows the whole program")
    Path("m.hone").write_text("fn main(a: f32[4, 4]) { return matmul(a, a), cumsum(a, axis=0) }")
    hone.refuses(*show, "--stage", "asm", "--schedule", "k8", saying="with --kernel")
