"""Checks Hone on this machine's GPU, tunes it, and compares its speed with PyTorch's.

Both sides compute in f32 with TF32 off, replay a graph of about a millisecond of calls, and are
timed by the device's events. Exits with 1 if a test fails, a result differs from PyTorch's in f64,
or time runs out before every operator is measured. It says whether each goal for speed is met.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from bench.harness.command import BUILD, HONE, hone
from bench.harness.tensors import TOLERANCE, relative_error, run_model, save_inputs
from bench.harness.timing import bench_module
from bench.workloads.gpu_operators import LARGE_MATMUL, OPERATORS, Workload

MOST_SECONDS_OF_TESTS = 150
LARGE_MATMUL_SECONDS = 60
# Kept back from each operator's share of the time, for compiling, checking and timing it.
SECONDS_BESIDES_TUNING = 7


def seconds_until(deadline: float) -> float:
    return max(1, deadline - time.monotonic())


def gpu_timer(call: Callable[[], object], calls: int) -> Callable[[], float]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def milliseconds() -> float:
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / calls

    return milliseconds


def torch_ms(call: Callable[[], object], device: str) -> float:
    for _ in range(3):  # cuDNN picks its algorithm in these.
        call()
    if device == "cpu":
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)
    torch.cuda.synchronize()
    once = gpu_timer(call, 1)
    timer = gpu_timer(call, min(max(int(1 / min(once(), once())), 1), 100))
    return statistics.median(timer() for _ in range(50))


def measure(name: str, workload: Workload, seconds: float, options: argparse.Namespace) -> float:
    """Prints a row, and returns PyTorch's time over Hone's. Raises if the results differ."""
    left = partial(seconds_until, options.deadline)
    inputs, weights = workload.tensors()
    tensors = [each.to(options.torch_device) for each in inputs + weights]
    expected = workload.reference(*(each.double() for each in tensors)).cpu().numpy()
    with tempfile.TemporaryDirectory() as folder:
        model, module = Path(folder, f"{name}.hone"), Path(folder, "model.hmod")
        model.write_text(workload.program(weights, expected.shape))
        named = {letter: each.numpy() for letter, each in zip("abc", inputs, strict=False)}
        saved = save_inputs(named, Path(folder))
        target = ["--target", options.device, "--db", options.db]
        report = hone("tune", model, "--time", f"{seconds:.1f}s", *target, timeout=left())
        hone("compile", model, "-o", module, *target, timeout=left())
        actual = run_model(module, saved, Path(folder), timeout=left())
        ours: float = bench_module(module, saved, "--time", "300ms", timeout=left())["median_ms"]
    error = relative_error(actual, [expected])
    faults = {cause: n for cause, n in report["failed"].items() if n and cause != "interrupted"}
    theirs = torch_ms(lambda: workload.reference(*tensors), options.torch_device)
    row = f"{name:16} {report['trials']:6} {error:8.1e} {ours:10.4f} {theirs:10.4f}"
    print(f"{row} {theirs / ours:7.2f}x", flush=True)
    if error > TOLERANCE or set(faults) - {"timeout"}:
        raise RuntimeError(f"its error is {error:.1e}, and its failed trials are {faults}")
    return theirs / ours


def passes_tests(program: Path, options: argparse.Namespace) -> bool:
    settings = {"HONE_TEST_DEVICE": options.device, "HONE_SEEDS": str(options.seeds)}
    command = [str(program), "--gtest_brief=1", "--gtest_filter=GpuKernels.*:RandomGpuSchedules.*"]
    limit = min(seconds_until(options.deadline), MOST_SECONDS_OF_TESTS)
    try:
        subprocess.run(command, env=os.environ | settings, timeout=limit, check=True)
    except subprocess.SubprocessError as error:
        print(f"The tests FAILED: {error}", flush=True)
        return False
    return True


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", default="cuda", choices=["cuda", "opencl"], help="Hone's back end (cuda)")
    add("--torch-device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's (cuda)")
    add("--minutes", type=float, default=8, help="the time to take, once PyTorch has loaded (8)")
    add("--seeds", type=int, default=100, help="random schedules to test (100)")
    add("--match", default="", help="measure only the workloads whose names match this regex")
    add("--db", type=Path, help="the tuning database; by default, a new one in this folder")
    return parser.parse_args()


def main(tests: Path = BUILD / "tests/test_compiler_backends_gpu") -> int:
    options = parse_options()
    deadline = options.deadline = time.monotonic() + 60 * options.minutes
    options.db = options.db or Path(time.strftime("gpu_check_%Y%m%d_%H%M%S.db"))
    if options.torch_device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; --torch-device cpu checks results against its CPU")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    if subprocess.run([HONE, "target", "--target", options.device], check=False).returncode != 0:
        return 1
    print(f"PyTorch {torch.__version__} on {options.torch_device}", flush=True)
    failed = not passes_tests(tests, options)

    everything = {"matmul_4096": LARGE_MATMUL} | OPERATORS
    names = [name for name in everything if re.search(options.match, name)]
    ratios: dict[str, float] = {}
    print(f"{'workload':16} trials    error    hone ms   torch ms speed-up")
    for done, name in enumerate(names):
        left = deadline - time.monotonic() - SECONDS_BESIDES_TUNING * (len(names) - done)
        seconds = left / (len(names) - done)
        if everything[name] is LARGE_MATMUL:
            seconds = min(LARGE_MATMUL_SECONDS, left)
        try:
            if time.monotonic() + SECONDS_BESIDES_TUNING > deadline:
                raise RuntimeError("time ran out")
            ratios[name] = measure(name, everything[name], max(seconds, 1), options)
        except RuntimeError as error:
            print(f"{name:16} FAILED: {error}", flush=True)
            failed = True
    if operators := [ratio for name, ratio in ratios.items() if name in OPERATORS]:
        mean = statistics.geometric_mean(operators)
        print(f"{len(operators)} operators: {mean:.2f}x PyTorch's speed in the geometric mean")
        print("The goal of 1.00x for the operators is", "met" if mean >= 1 else "MISSED")
    if ratio := ratios.get("matmul_4096"):
        print("The goal of 0.90x for matmul_4096 is", "met" if ratio >= 0.9 else "MISSED")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
