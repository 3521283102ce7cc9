"""The engines that Hone is compared with, each in a process of its own.

An engine's idle threads spin, and would slow whichever engine is timed next. So its process is
frozen whenever it is not its turn.
"""

import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Array]
# A call with its inputs and outputs already in place, and what it computes.
Prepared = tuple[Callable[[], object], list[Array]]
Prepare = Callable[[Path, Inputs, int], Prepared]


def median_ms(call: Callable[[], object], seconds: float) -> float:
    """Warms up, then calls at least six times, as `hone bench` does."""
    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 6 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as Hone's tensors do and NumPy's need not."""
    line = 64
    memory = np.empty(array.nbytes + line, np.uint8)
    start = -memory.ctypes.data % line
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def prepare_onnxruntime(model: Path, inputs: Inputs, threads: int) -> Prepared:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)  # Errors only.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = [aligned(output) for output in session.run(None, inputs)]
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, aligned(array))
    for output, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    return lambda: session.run_with_iobinding(binding), outputs


def prepare_openvino(model: Path, inputs: Inputs, threads: int) -> Prepared:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Its import now fails.
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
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


def prepare_tvm(logs: Path, seconds: float, model: Path, inputs: Inputs, threads: int) -> Prepared:
    """With what it had found after tuning for `seconds`. It tunes only if `logs` lacks that."""
    import tvm_peer

    main = tvm_peer.compile_model(model, threads, seconds, logs)["main"]
    import tvm

    tensors = [tvm.runtime.tensor(array) for array in inputs.values()]
    result = main(*tensors)
    outputs = [result] if isinstance(result, tvm.runtime.Tensor) else result
    return lambda: main(*tensors), [output.numpy() for output in outputs]


ENGINES = {"onnxruntime": prepare_onnxruntime, "openvino": prepare_openvino, "torch": prepare_torch}


def serve(pipe: Connection) -> None:
    """A request is the seconds of a turn, or a model to load in place of the last."""
    call: Callable[[], object] = object
    while True:
        request = pipe.recv()
        if not isinstance(request, tuple):
            pipe.send(median_ms(call, request))
            continue
        prepare, model, inputs, threads = request
        try:
            call, outputs = prepare(model, inputs, threads)
            pipe.send([np.array(output) for output in outputs])
        except Exception as error:  # Each engine has its own types.
            pipe.send(str(error))


class Peer:
    """One engine, with one model at a time. Close it: a frozen process never ends by itself."""

    def __init__(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._name = name
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self.outputs: list[Array] = []

    def load(self, prepare: Prepare, model: Path, inputs: Inputs, threads: int) -> None:
        """Runs the model once, which sets `outputs`."""
        answer = self._ask((prepare, model, inputs, threads))
        if isinstance(answer, str):
            raise RuntimeError(f"{self._name} cannot run {model}: {answer}")
        self.outputs = answer

    def median_ms(self, seconds: float) -> float:
        milliseconds: float = self._ask(seconds)
        return milliseconds

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, request: object) -> Any:
        self._signal(signal.SIGCONT)
        try:
            self._pipe.send(request)
            answer = self._pipe.recv()
        except (EOFError, BrokenPipeError):
            raise RuntimeError(f"{self._name} has crashed") from None
        self._signal(signal.SIGSTOP)
        return answer

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)
