"""Whole programs on OpenCL's first device, and on the fake CUDA driver's interpreted GPUs."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

ON_GPU = ["--target", "opencl"]


def outputs():
    return [np.load(file) for file in sorted(Path("out").glob("output_*.npy"))]


def test_a_symbolic_model_tunes_compiles_runs_and_is_timed(hone, make_dense):
    dense = make_dense(rows="batch")
    flags = [*ON_GPU, "--dim", "batch=16", "--db", "tuning.db"]
    report = hone.json("tune", "dense.onnx", *flags, "--trials", 3)
    assert (report["trials"], sum(report["failed"].values())) == (3, 0)
    hone("compile", "dense.onnx", *flags, "--require-tuned", "-o", "dense.hmod")
    hone("run", "dense.hmod", "x.npy", "shift.npy", "--output-dir", "out")
    dense.check()
    result = hone.json("bench", "dense.hmod", "--dim", "batch=16", "--time", "1ms")["results"][0]
    assert 0 < result["min_ms"] <= result["median_ms"]
    for_cpu = hone.json("compile", "dense.onnx", "-o", "cpu.hmod", *flags[len(ON_GPU) :])
    assert for_cpu["kernels"][0]["schedule"] != "tuned"
    with closing(sqlite3.connect("tuning.db")) as database:
        gpus = database.execute("SELECT gpu FROM best UNION SELECT gpu FROM trials").fetchall()
    assert gpus == [(hone.json("target", *ON_GPU)["gpu"]["name"],)]


@pytest.mark.parametrize("target", ["opencl", "cuda"])
def test_the_host_steers_and_sorts_between_kernels(hone, fake_cuda, target):
    Path("m.hone").write_text("""
        fn main(x: f32[n], to: i64[2]) -> (f32[3], i64[3], f32[n], f32[2], i64) {
          fn halve(v: f32[n]) -> f32[n] { return if max(v) < 1.0 { v } else { halve(v / 2.0) } }
          small = halve(x)
          best: f32[3], places: i64[3] = host_sort(small, axis=0, descending=true)
          size count = sum(i64(x > 0.0))
          return (best, places, x, take(x, to), i64(count))
        }""")
    x = np.array([3, -1, 7, 0.5, -4], np.float32)
    np.save("x.npy", x)
    np.save("to.npy", [4, 0])
    hone("compile", "m.hone", "--target", target, "-o", "m.hmod")
    hone("run", "m.hmod", "x.npy", "to.npy", "--output-dir", "out")
    expected = [[7 / 8, 3 / 8, 1 / 16], [2, 0, 3], x.tolist(), [-4, 3], 3]
    assert [each.tolist() for each in outputs()] == expected
    np.save("to.npy", [4, 5])
    hone.refuses("run", "m.hmod", "x.npy", "to.npy", "--output-dir", "out", saying="out of range")


def test_a_missing_device_is_named(hone, dense):
    hone.refuses("target", "--target", "opencl:99", saying="there is no opencl:99")
    hone.refuses("target", "--target", "cuda:x", saying="unknown device cuda:x")
    hone.refuses("target", *ON_GPU, "--threads", 2, saying="--threads is for a CPU")
    hone.env["OCL_ICD_VENDORS"] = str(hone.folder)
    hone.refuses("tune", "dense.onnx", *ON_GPU, saying="OpenCL finds 0 here")


@pytest.fixture
def fake_cuda(hone):
    """Returns a function that counts the driver's calls since it was last asked."""
    log = hone.folder.parent / "cuda.log"
    hone.env["LD_LIBRARY_PATH"] = str(hone.program.parent.parent / "tests/fake_cuda")
    hone.env["FAKE_CUDA_LOG"] = str(log)

    def calls():
        counts = Counter(log.read_text().split())
        log.unlink()
        return counts

    return calls


def test_cuda_makes_a_graph_only_of_what_recurs(hone, fake_cuda):
    Path("m.hone").write_text("""
        fn main(x: f32[64, 64]) -> f32[64, 64] {
          return softmax(matmul(matmul(x, x), x), axis=0)
        }""")
    np.save("x.npy", np.zeros((64, 64), np.float32))
    assert hone.json("target", "--target", "cuda")["gpu"]["ptx"] == 87
    assert fake_cuda()["cuDevicePrimaryCtxRetain"] == 0
    hone("compile", "m.hone", "--target", "x86_64-linux-gnu:sm_80", "-o", "m.hmod")
    hone("run", "m.hmod", "x.npy", "--output-dir", "out")
    calls = fake_cuda()
    assert calls["cuLaunchKernel"] >= 3
    assert (calls["cuGraphCreate"], calls["cuMemcpyDtoHAsync_v2"]) == (0, 1)
    assert calls["cuMemAlloc_v2"] == calls["cuMemFree_v2"]
    assert calls["cuModuleLoadDataEx"] == calls["cuModuleUnload"]

    result = hone.json("bench", "m.hmod", "--time", "20ms")["results"][0]
    calls = fake_cuda()
    assert result["median_ms"] == 2  # What the fake events say.
    assert calls["cuGraphLaunch"] > result["runs"]
    assert (calls["cuGraphInstantiateWithFlags"], calls["cuMemcpyDtoHAsync_v2"]) == (1, 1)


def run_on_cuda(hone, source, *inputs):
    Path("m.hone").write_text(source)
    files = [f"{number}.npy" for number in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    hone("compile", "m.hone", "--target", "cuda", "-o", "m.hmod")
    hone("run", "m.hmod", *files, "--output-dir", "out")
    return outputs()[0]


@pytest.mark.parametrize("gpu", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_120"])
def test_each_cuda_gpu_runs_a_classifier_in_f16(hone, fake_cuda, gpu):
    hone.env["FAKE_CUDA_GPUS"] = gpu
    source = """
        fn main(x: f16[batch, 136], v: f16[136, 200], w: f16[200, 72]) -> f16[batch, 72] {
          return softmax(matmul(relu(matmul(x, v)), w), axis=-1)
        }"""
    random = np.random.default_rng(0)
    shapes = [(75, 136), (136, 200), (200, 72)]
    x, v, w = (random.normal(0, 0.2, shape).astype(np.float16) for shape in shapes)
    weights = np.exp(np.maximum(x.astype(float) @ v, 0) @ w)
    expected = weights / weights.sum(-1, keepdims=True)
    np.testing.assert_allclose(run_on_cuda(hone, source, x, v, w), expected, rtol=1e-2)


def test_cuda_runs_a_residual_block(hone, fake_cuda):
    source = """
        fn main(x: f32[2, 8, 9, 11], w: f32[8, 8, 3, 3]) -> f32[2, 8, 9, 11] {
          return relu(conv2d(relu(conv2d(x, w, padding=1)), w, padding=1) + x)
        }"""
    random = np.random.default_rng(0)
    x, w = (random.standard_normal(shape, np.float32) for shape in [(2, 8, 9, 11), (8, 8, 3, 3)])

    def convolve(image):
        padded = np.pad(image.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        return np.einsum("nchwrs,ocrs->nohw", windows, w)

    expected = np.maximum(convolve(np.maximum(convolve(x), 0)) + x, 0)
    np.testing.assert_allclose(run_on_cuda(hone, source, x, w), expected, atol=1e-3)


def test_cuda_reports_what_fails_and_what_is_missing(hone, fake_cuda, dense):
    run = ["run", "m.hmod", "x.npy", "shift.npy", "--output-dir", "out"]
    hone("compile", "dense.onnx", "--target", "x86_64-linux-gnu:sm_90", "-o", "m.hmod")
    hone.refuses(*run, saying="capability: 90, and here 80")
    Path("gpu.json").write_text(json.dumps(hone.json("target", "--target", "cuda")))
    hone("compile", "dense.onnx", "--target", "gpu.json", "-o", "m.hmod")
    hone(*run)
    dense.check()
    for call in (name for name in fake_cuda() if not any(w in name for w in ["Destroy", "Free"])):
        if call != "cuModuleUnload":
            hone.env["FAKE_CUDA_FAULT"] = call
            assert "CUDA error 700" in hone(*run, status=2 if call == "cuInit" else 1).stderr, call
