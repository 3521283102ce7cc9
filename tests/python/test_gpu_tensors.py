"""Tensors on a GPU, against the fake driver. That does work only when the host waits for it."""

import ctypes
import gc
import importlib
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

TARGET = "x86_64-linux-gnu:sm_80"
MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 17]>
    g (float[n, 4] x, float[1] scale, float[4, 4] w) => (float[n, 4] y) <float[1] scale = {2}> {
        product = MatMul(x, w)
        y = Mul(product, scale) }""")
X = np.arange(12, dtype=np.float32).reshape(3, 4)
W = np.arange(16, dtype=np.float32).reshape(4, 4) - 5


class Managed(ctypes.Structure):
    """DLPack's DLManagedTensor."""


Deleter = ctypes.CFUNCTYPE(None, POINTER(Managed))
Managed._fields_ = [
    *[("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32)],
    *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
    *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)],
    *[("context", c_void_p), ("deleter", Deleter)],
]
NAME, USED = b"dltensor", b"used_dltensor"


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_function(
    "PyCapsule_New", ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p
)
open_capsule = python_function(
    "PyCapsule_GetPointer", POINTER(Managed), ctypes.py_object, ctypes.c_char_p
)
rename_capsule = python_function("PyCapsule_SetName", c_int32, ctypes.py_object, ctypes.c_char_p)


def peek(address, shape):
    """The fake's memory is the host's."""
    return np.ctypeslib.as_array(ctypes.cast(address, POINTER(ctypes.c_float)), shape)


class Driver:
    def __init__(self, path, log):
        self.library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
        self.log = log
        self.exports = []  # What capsules point to.

    def __call__(self, name, *arguments):
        context = c_void_p()
        self.library.cuDevicePrimaryCtxRetain(byref(context), 0)
        self.library.cuCtxPushCurrent_v2(context)
        assert getattr(self.library, name)(*arguments) == 0, name
        self.library.cuCtxPopCurrent_v2(byref(context))

    def make(self, name, argument):
        made = c_void_p()
        self(name, byref(made), argument)
        return made.value

    def stream(self):
        return self.make("cuStreamCreate", 1)

    def copy(self, to, source, size, stream):
        self(
            "cuMemcpyDtoDAsync_v2", c_void_p(to), c_void_p(source), c_size_t(size), c_void_p(stream)
        )

    def read(self, tensor, stream):
        """A consumer. It waits for nothing but its own stream."""
        capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
        managed = open_capsule(capsule, NAME)
        rename_capsule(capsule, USED)
        view = managed.contents
        assert (tuple(view.device), view.code, view.bits) == (tensor.__dlpack_device__(), 2, 32)
        self("cuStreamSynchronize", c_void_p(stream))
        elements = peek(view.data + view.byte_offset, tuple(view.shape[: view.ndim])).copy()
        view.deleter(managed)
        return elements

    def calls(self):
        counts = Counter(self.log.read_text().split())
        self.log.unlink()
        return counts


class Produced:
    """Work on its own stream fills it. Once dropped, it is overwritten at once."""

    def __init__(self, cuda, array, stream, gpu=0):
        self.cuda, self.shape, self.stream, self.gpu = cuda, array.shape, stream, gpu
        self.source = cuda.make("cuMemAlloc_v2", c_size_t(array.nbytes))
        self.data = cuda.make("cuMemAlloc_v2", c_size_t(array.nbytes))
        peek(self.source, array.shape)[...] = array
        cuda.copy(self.data, self.source, array.nbytes, stream)

    def __del__(self):
        for address in (self.source, self.data):
            peek(address, self.shape)[...] = np.nan

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream, max_version=None):
        assert stream != 0
        if stream != -1:
            event = c_void_p(self.cuda.make("cuEventCreate", 0))
            self.cuda("cuEventRecord", event, c_void_p(self.stream))
            self.cuda("cuStreamWaitEvent", c_void_p(stream), event, 0)
            self.cuda("cuEventDestroy_v2", event)
        owners = [self]
        shape = (c_int64 * len(self.shape))(*self.shape)
        managed = Managed(self.data, (2, self.gpu), len(shape), 2, 32, 1, shape)
        managed.deleter = Deleter(lambda _: owners.clear())
        self.cuda.exports.append(managed)
        return new_capsule(ctypes.addressof(managed), NAME, None)


@pytest.fixture
def package(hone, site_packages, monkeypatch):
    monkeypatch.syspath_prepend(site_packages)
    return importlib.import_module("hone")


@pytest.fixture
def cuda(hone, monkeypatch):
    log = hone.folder / "cuda.log"
    monkeypatch.setenv("FAKE_CUDA_LOG", str(log))
    driver = Driver(hone.program.parent.parent / "tests/fake_cuda/libcuda.so.1", log)
    yield driver
    gc.collect()  # Executors may still hold its exports.


@pytest.fixture
def compiled(hone):
    onnx.save(MODEL, "m.onnx")
    hone("compile", "m.onnx", "--target", TARGET, "-o", "m.hmod")
    return "m.hmod"


def test_tensors_stay_on_the_gpu_and_streams_wait_for_each_other(package, cuda, compiled):
    module = package.load(compiled)
    producer, caller, consumer = cuda.stream(), cuda.stream(), cuda.stream()
    w = Produced(cuda, W, producer)
    ways = [None, 0, caller, SimpleNamespace(ptr=caller)]
    for stream in [*ways, SimpleNamespace(__cuda_stream__=lambda: (0, caller))]:
        x = Produced(cuda, X, producer)
        cuda.calls()
        (y,) = module.run([x, w], stream=stream)
        del x
        (z,) = module.run([y, w], stream=consumer)
        assert [name for name in cuda.calls() if "cpy" in name or "Synchronize" in name] == []
        assert (z.shape, z.dtype) == ((3, 4), "f32")
        np.testing.assert_array_equal(cuda.read(y, cuda.stream()), 2 * X @ W)
        np.testing.assert_array_equal(cuda.read(z, consumer), 4 * X @ W @ W)
    assert repr(y) == "hone.GpuTensor(f32[3, 4] on cuda:0)"
    y.__dlpack__()  # A capsule that nobody takes lets go of the tensor.
    del module, y, z
    assert cuda.calls()["cuMemFree_v2"] >= 2


def test_takes_host_tensors_beside_them_and_writes_into_either(package, cuda, compiled):
    module, stream = package.load(compiled), cuda.stream()
    np.testing.assert_array_equal(module(X, W), 2 * X @ W)
    y = module(Produced(cuda, X, stream), w=W, scale=np.float32([3]))
    np.testing.assert_array_equal(cuda.read(y, stream), 3 * X @ W)
    out = Produced(cuda, 0 * X, cuda.stream())
    assert module.run([X, W], [out], stream=stream) == [out]
    np.testing.assert_array_equal(cuda.read(out, stream), 2 * X @ W)
    (on_host,) = module.run([out, W], [np.zeros_like(X)])
    np.testing.assert_array_equal(on_host, 4 * X @ W @ W)


def test_a_graph_outlives_the_thread_that_captured_it(package, cuda, compiled):
    module, stream = package.load(compiled), cuda.stream()
    x, w = module.run([X, W], stream=stream)[0], module.run([W, W], stream=cuda.stream())[0]
    graph, executable = c_void_p(), c_void_p()
    cuda("cuStreamBeginCapture_v2", c_void_p(stream), 0)
    with ThreadPoolExecutor(1) as thread:
        (y,) = thread.submit(module.run, [x, w], stream=stream).result()
    cuda("cuStreamEndCapture", c_void_p(stream), byref(graph))
    cuda("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
    cuda("cuGraphLaunch", executable, c_void_p(stream))
    np.testing.assert_array_equal(cuda.read(y, stream), 8 * X @ W @ W @ W)


def test_follows_pytorchs_current_stream(package, cuda, compiled, monkeypatch):
    class Tensor(Produced):
        is_cuda, device = True, "cuda:0"
        detach = resolve_neg = contiguous = lambda self: self

    current = cuda.stream()
    torch = SimpleNamespace(
        Tensor=Tensor,
        from_dlpack=lambda tensor: cuda.read(tensor, current),
        cuda=SimpleNamespace(
            current_stream=lambda _: SimpleNamespace(cuda_stream=current), device=nullcontext
        ),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    module = package.load(compiled)
    x, w = Tensor(cuda, X, current), Tensor(cuda, W, current)
    cuda.calls()
    np.testing.assert_array_equal(module(x, w), 2 * X @ W)
    assert cuda.calls()["cuStreamWaitEvent"] == 0
    (y,) = module.run([Tensor(cuda, X + 1, current), w], stream=cuda.stream())
    np.testing.assert_array_equal(y, 2 * (X + 1) @ W)


def test_mistakes_name_their_cause(package, cuda, compiled, hone):
    Path("pick.hone").write_text("""
        kernel pick(x: f32[3, 4], row: i64[]) -> (y: f32[4]) { y[j < 4] = x[row[], j] }
        fn main(x: f32[3, 4], row: i64[]) { return pick(x, row) }""")
    hone("compile", "pick.hone", "--target", TARGET, "-o", "pick.hmod")
    pick, x = package.load("pick.hmod"), Produced(cuda, X, cuda.stream())
    y = pick(x, np.int64(3))
    mistakes = {
        "out of range in the kernel pick": pick.wait,
        "not a CUDA stream": lambda: pick.run([x, np.int64(0)], stream="default"),
        "the module is on cuda:4": lambda: package.load(compiled, device="cuda:4")(x, W),
        "there is no cuda:9": lambda: package.load(compiled, device="cuda:9"),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(package.InputError, match=cause):
            mistake()
    with pytest.raises(BufferError):
        y.__dlpack__(dl_device=(1, 0))
