"""Runs models and single operators through the `hone` program."""

import numpy as np
import onnx.parser
import pytest


def type_text(array):
    if isinstance(array, str):
        return array
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    return ("bool" if kind == "b" else f"{kind}{bits}") + str(list(array.shape))


def assert_same(actual, expected, tolerance=1e-5):
    """Types and shapes are equal, integers are exact, and floats agree relative to their size."""
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert type_text(got) == type_text(wanted)
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted)
            continue
        finite = wanted[np.isfinite(wanted)].astype(np.float64)
        size = np.sqrt(np.mean(finite**2)) if finite.size else 0
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * size)


class Compiler:
    assert_same = staticmethod(assert_same)

    def __init__(self, hone):
        self.command = hone
        self.folder = hone.folder
        self.flags = []

    def compile(self, model):
        self.command("compile", model, *self.flags, "-o", self.folder / "model.hmod")
        return self.folder / "model.hmod"

    def start(self, module, inputs, status):
        files = [self.folder / f"input_{n}.npy" for n in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        return self.command("run", module, *files, "--output-dir", self.folder, status=status)

    def run(self, module, *inputs):
        self.start(module, inputs, status=0)
        return [np.load(file) for file in sorted(self.folder.glob("output_*.npy"))]

    def refusal(self, module, *inputs):
        return self.start(module, inputs, status=2).stderr

    def program(self, body, inputs, results):
        """A `main` of a, b, c and so on. Types are given as text, or by arrays that have them."""
        parameters = ", ".join(f"{chr(ord('a') + n)}: {type_text(x)}" for n, x in enumerate(inputs))
        signature = f"({parameters}) -> ({', '.join(map(type_text, results))})"
        file = self.folder / "model.hone"
        file.write_text(f"fn main{signature} {{\n{body}\n}}\n")
        return file

    def check(self, expression, inputs, *expected, tolerance=1e-5):
        program = self.program(f"return {expression}", inputs, expected)
        assert_same(self.run(program, *inputs), expected, tolerance)

    def onnx(self, graph, opset=17, **initializers):
        """A model from ONNX's text syntax. It may use the domains "local" and "com.microsoft"."""
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]>'
        model = onnx.parser.parse_model(f"{header}\nmodel {graph}")
        for name, array in initializers.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        onnx.save(model, self.folder / "model.onnx")
        return self.folder / "model.onnx"


@pytest.fixture
def compiler(hone):
    return Compiler(hone)


@pytest.fixture
def floats():
    generator = np.random.default_rng(0)
    return lambda *shape: np.asarray(generator.standard_normal(shape, np.float32))
