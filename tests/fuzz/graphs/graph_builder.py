"""Grows an ONNX graph one node at a time, running each node in ONNX Runtime as it is added.

A node is kept only if it runs at every set of sizes and rounding cannot change its result much.
So a move may propose almost anything, and any difference from the kept values is a fault.
"""

import json
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 21
MOST_ELEMENTS = 6000
# The noise that stands for one rounding, and the error allowed, as shares of a tensor's magnitude.
SINGLE, HALF = (1e-6, 2e-4), (1e-3, 3e-2)
# What a graph's float inputs hold, besides or in place of uniform numbers.
FLAVOURS = ["plain", "plain", "outliers", "nans", "zeros", "integers"]
# Elements this large are left out of a tensor's typical one, so they excuse no other's error.
LEAST_OUTLIER = 100
# These give an exact zero or small integer wherever their inputs do, in any order of summing.
EXACT = """Abs Add Cast Ceil Clip Concat Conv ConvTranspose CumSum DepthToSpace Expand Flatten Floor
    Gather Gemm Identity MatMul Max MaxPool Min Mul Neg Pad ReduceMax ReduceMin ReduceSum Relu
    Reshape Round Sign Slice Split Squeeze Sub Tile Transpose Trilu Unsqueeze Where"""
# ONNX does not say what these make of a NaN, and ONNX Runtime's answer depends on its place.
NOT_FOR_NAN = "ArgMax MaxPool QuantizeLinear ReduceLogSumExp ReduceMax ReduceMin TopK"


class Rejected(Exception):
    """The node is invalid, too large, or too sensitive to rounding."""


@dataclass(eq=False)
class Value:
    name: str
    runs: list  # For each call: the array, and two copies with opposite rounding errors.
    precision: tuple = SINGLE  # The coarsest that it was computed from.

    @property
    def dtype(self):
        return self.runs[0][0].dtype

    @property
    def rank(self):
        return self.runs[0][0].ndim

    @property
    def extents(self):
        """For each axis, its extent in each call."""
        return list(zip(*(run[0].shape for run in self.runs), strict=True))

    @property
    def shape(self):
        """None stands for an extent that varies."""
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in self.extents]


def typical(array):
    sizes = np.abs(array.astype(np.float64))
    sizes = sizes[sizes < LEAST_OUTLIER]
    return max(float(np.sqrt(np.mean(sizes**2))) if sizes.size else LEAST_OUTLIER, 0.01)


def magnitude(array):
    return np.abs(array.astype(np.float64)) + typical(array)


def info(value, shape):
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, element, shape)


def model_of(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


def run_node(node, operands):
    """The node's outputs, by call, by copy and by output."""
    operands = list(dict.fromkeys(operands))
    inputs = [info(value, None) for value in operands]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = model_of(helper.make_graph([node], "node", inputs, outputs))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [
            [session.run(None, {v.name: v.runs[call][copy] for v in operands}) for copy in range(3)]
            for call in range(len(operands[0].runs))
        ]
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise Rejected from error


class GraphBuilder:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.sizes = {
            name: self.random.choice([1, 2, 3, 5, 8, 17], 2, replace=False) for name in "nmk"
        }
        self.nodes, self.inputs, self.weights = [], [], []
        self.values = []  # What a move may pick from.
        self.count = 0
        self.flavour = self.choose(FLAVOURS)

    def choose(self, options):
        return options[self.random.integers(len(options))]

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def draw(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "f" and self.flavour == "integers":
            return np.asarray(self.random.integers(-2, 3, shape), dtype)
        if dtype.kind == "f":
            return np.asarray(self.random.uniform(-2, 2, shape), dtype)
        ranges = {"bool": (0, 2), "uint8": (0, 256), "int8": (-128, 128)}
        return np.asarray(self.random.integers(*ranges.get(dtype.name, (-9, 10)), shape), dtype)

    def draw_input(self, shape, dtype):
        """The three copies of one."""
        array = self.draw(shape, dtype)
        if array.dtype.kind != "f" or self.flavour in ("plain", "integers"):
            return [array] * 3
        if self.flavour == "zeros":  # A block, as in a mask.
            array[tuple(slice(self.between(0, extent // 3), None) for extent in shape)] = 0
            return [array] * 3
        places = self.random.integers(array.size, size=self.between(1, 2))
        if self.flavour == "nans":
            array.flat[places] = np.nan
            return [array] * 3
        is_half = array.dtype == np.float16
        array.flat[places] = self.choose([-200, 300] if is_half else [-9999, 1e5, 1e8])
        return self.blur([array] * 3, HALF if is_half else SINGLE)

    def input(self, shape, dtype):
        """`shape` holds numbers and the names of sizes."""
        shapes = [
            [self.sizes[d][call] if d in self.sizes else d for d in shape] for call in range(2)
        ]
        value = Value(self.name(), [self.draw_input(each, dtype) for each in shapes])
        self.inputs.append((value, shape))
        self.values.append(value)
        return value

    def constant(self, data, dtype=np.int64):
        array = np.asarray(data, dtype)
        value = Value(self.name(), [[array] * 3] * 2)
        self.weights.append(numpy_helper.from_array(array, value.name))
        return value

    def weight(self, shape, dtype, scale=1):
        if None in shape:
            raise Rejected
        array = self.draw(shape, dtype)
        is_scaled = array.dtype.kind == "f" and self.flavour != "integers"
        return self.constant(array * scale if is_scaled else array, dtype)

    def pick(self, kinds="fiub", ranks=range(7), where=lambda _: True):
        """Mostly the newest value that fits, so that chains form."""
        fitting = [v for v in self.values if v.dtype.kind in kinds and v.rank in ranks and where(v)]
        if not fitting:
            raise Rejected
        return fitting[-1] if self.chance(0.75) else self.choose(fitting)

    def node(self, operator, *operands, results=1, offered=True, **attributes):
        """Adds a node, or raises `Rejected`. None is an operand that is left out."""
        names = [self.name() for _ in range(results)]
        inputs = [value.name if value else "" for value in operands]
        node = helper.make_node(operator, inputs, names, **attributes)
        operands = [value for value in operands if value]
        outputs = run_node(node, operands)
        if any(np.isnan(run[0]).any() for value in operands for run in value.runs) and (
            operator in NOT_FOR_NAN.split()
            or (operator == "Cast" and outputs[0][0][0].dtype.kind != "f")
        ):
            raise Rejected
        precision = max(value.precision for value in operands)
        if np.float16 in [value.dtype for value in operands] + [a.dtype for a in outputs[0][0]]:
            precision = HALF
        values = [
            Value(
                name,
                [
                    self.blur([c[i] for c in call], precision, operator in EXACT.split())
                    for call in outputs
                ],
                precision,
            )
            for i, name in enumerate(names)
        ]
        if any(len({run[0].ndim for run in value.runs}) > 1 for value in values):
            raise Rejected
        self.nodes.append(node)
        if offered:
            self.values += values
        return values[0] if results == 1 else values

    def blur(self, copies, precision, is_exact=False):
        """Checks that the three copies still agree, and rounds two of them once more."""
        exact, above, below = copies
        if not 0 < exact.size <= MOST_ELEMENTS or not exact.shape == above.shape == below.shape:
            raise Rejected
        most = 1e20 if exact.dtype in (np.float32, np.float64) else 1e4
        if np.any(np.abs(exact.astype(np.float64)) >= most):
            raise Rejected
        noise, tolerance = precision
        limit = tolerance / 5 * magnitude(exact) if exact.dtype.kind == "f" else 0
        for copy in (above, below):
            is_near = np.abs(copy.astype(np.float64) - exact) <= limit
            if not np.all(is_near | (np.isnan(copy) & np.isnan(exact))):
                raise Rejected
        if exact.dtype.kind != "f":
            return copies
        error = noise * magnitude(exact) * self.random.uniform(-1, 1, exact.shape)
        if is_exact:
            is_whole = np.all((exact == np.round(exact)) & (np.abs(exact) < LEAST_OUTLIER))
            error = np.where((above == below) & (is_whole | (exact == 0)), 0, error)
        return [
            exact,
            np.asarray(above + error, exact.dtype),
            np.asarray(below - error, exact.dtype),
        ]

    def save(self, folder):
        """Writes model.onnx, each call's tensors, and case.json, which lists them."""
        used = {name for node in self.nodes for name in node.input}
        outputs = [v for v in self.values if self.chance(0.05 if v.name in used else 0.9)]
        outputs = outputs or self.values[-1:]
        inputs = [info(value, shape) for value, shape in self.inputs]
        results = [info(value, [None] * value.rank) for value in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, results, self.weights)
        onnx.save(model_of(graph), folder / "model.onnx")

        def files(values, call):
            names = [f"{value.name}_{call}.npy" for value in values]
            for name, value in zip(names, values, strict=True):
                np.save(folder / name, value.runs[call][0])
            return names

        sources = [value for value, _ in self.inputs]
        case = {
            "calls": [
                {
                    "inputs": files(sources, c),
                    "outputs": files(outputs, c),
                    "typical": [typical(value.runs[c][0]) for value in outputs],
                }
                for c in range(2)
            ],
            "tolerances": [value.precision[1] for value in outputs],
        }
        (folder / "case.json").write_text(json.dumps(case))
