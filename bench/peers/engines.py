"""Sets each engine up at its best. Imports are late, so only those in use need be installed."""

import os
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness.tensors import Array, Inputs
from bench.peers.process import Prepare, Prepared, median_ms


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as Hone's tensors do and NumPy's need not."""
    line = 64
    memory = np.empty(array.nbytes + line, np.uint8)
    start = -memory.ctypes.data % line
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def onnxruntime_session(model: Path, threads: int = 0, hone_cache: Path | None = None) -> Any:
    """With 0 threads, it chooses their number. With a cache, it has Hone's provider, untuned."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)  # Errors only.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if hone_cache:
        from hone.onnxruntime import enable

        enable(options, untuned=True, cache=hone_cache)
        return onnxruntime.InferenceSession(model, options)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def prepare_onnxruntime(
    model: Path, inputs: Inputs, threads: int, hone_cache: Path | None = None
) -> Prepared:
    import onnxruntime

    session = onnxruntime_session(model, threads, hone_cache)
    outputs = [aligned(output) for output in session.run(None, inputs)]
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, aligned(array))
    for output, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    return lambda: session.run_with_iobinding(binding), outputs


def prepare_openvino(model: Path, inputs: Inputs, threads: int, in_f32: bool = True) -> Prepared:
    """Unless it is held to f32, it computes in bf16 on a CPU that has instructions for that."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Its import now fails.
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if in_f32:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    outputs = list(request.infer(inputs).to_tuple())
    return lambda: request.infer(share_outputs=True), outputs


def fix_shapes(module: Any) -> Any:
    """Gives reshapes their constant shapes as numbers, since `torch.compile` fails on tensors."""
    import torch

    for node in module.graph.nodes:
        if node.op != "call_module" or "Reshape" not in str(module.get_submodule(node.target)):
            continue
        if (
            node.args[1].op == "get_attr"
            and (shape := module.get_buffer(node.args[1].target)).all()
        ):
            node.op, node.target = "call_function", torch.reshape
            node.args = (node.args[0], shape.tolist())
    module.recompile()
    return module


def prepare_torch(model: Path, inputs: Inputs, threads: int) -> Prepared:
    """Takes the faster of eager mode and `torch.compile` with its weights frozen."""
    os.environ["TORCHINDUCTOR_FREEZING"] = "1"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Its helpers would outlive this process.
    import warnings

    import onnx
    import onnx2torch
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    eager = fix_shapes(onnx2torch.convert(onnx.load(model)).eval())
    tensors = tuple(torch.from_numpy(array) for array in inputs.values())
    compiled = torch.compile(eager)
    fastest = min((eager, compiled), key=lambda each: median_ms(lambda: each(*tensors), 0.2))
    result = fastest(*tensors)
    outputs = [result] if isinstance(result, torch.Tensor) else result
    return lambda: fastest(*tensors), [output.numpy() for output in outputs]


@dataclass(frozen=True)
class Engine:
    title: str
    package: str


ENGINES = {
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime"),
    "openvino": Engine("OpenVINO", "openvino"),
    "torch": Engine("PyTorch", "torch"),
    "tvm": Engine("Apache TVM", "apache-tvm"),
}
REFERENCE = "onnxruntime"  # The engine whose outputs count as right.

# TVM must be tuned first, which `metaschedule.prepare_tvm` does.
READY_TO_RUN: dict[str, Prepare] = {
    "onnxruntime": prepare_onnxruntime,
    "openvino": prepare_openvino,
    "torch": prepare_torch,
}


def title_and_version(name: str) -> str:
    return f"{ENGINES[name].title} {metadata.version(ENGINES[name].package)}"
