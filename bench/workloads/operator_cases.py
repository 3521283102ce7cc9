"""Each supported ONNX operator as a model of one node, at sizes that published models use."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx

from bench.harness.tensors import Array, Inputs

OPSET = 24


@dataclass(frozen=True)
class Draw:
    """A tensor of uniform random numbers. An `is_weight` one is stored in the model."""

    shape: tuple[int, ...]
    low: float = -3
    high: float = 3
    dtype: str = "float32"
    is_weight: bool = False

    def array(self, random: np.random.Generator) -> Array:
        drawn = random.uniform(self.low, self.high, self.shape)
        if self.dtype == "bool":
            return drawn > 0
        return (drawn if "float" in self.dtype else np.floor(drawn)).astype(self.dtype)


@dataclass(frozen=True)
class Case:
    """`name` is the operator's, then perhaps a dot and what sets this case apart.

    `nodes` are in ONNX's text syntax, and the last one gives the outputs. An operand that is a
    `Draw` or an array is an input; numbers and lists are constants. `spelled_out` is what ONNX
    Runtime runs instead, where it lacks the operator.
    """

    name: str
    nodes: str
    operands: dict[str, Any] = field(default_factory=dict)
    opset: int = OPSET
    spelled_out: str = ""

    @property
    def operator(self) -> str:
        return self.name.split(".")[0]

    def model(self, for_peer: bool = False) -> tuple[onnx.ModelProto, Inputs]:
        nodes, opset = self.nodes, self.opset
        if for_peer and self.spelled_out:
            nodes, opset = self.spelled_out, min(opset, OPSET)
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
            f"case () => () {{ {nodes} }}"
        )
        graph = model.graph
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in graph.node[-1].output)
        random = np.random.default_rng(0)
        inputs: Inputs = {}
        for name, operand in self.operands.items():
            array = operand.array(random) if isinstance(operand, Draw) else np.asarray(operand)
            if isinstance(operand, np.ndarray) or not getattr(operand, "is_weight", True):
                element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
                inputs[name] = array
            else:
                stored = array.astype(np.float32) if array.dtype == np.float64 else array
                graph.initializer.append(onnx.numpy_helper.from_array(stored, name))
        return model, inputs


def case(
    name: str,
    attributes: str = "",
    *,
    results: str = "y",
    domain: str = "",
    opset: int = OPSET,
    spelled_out: str = "",
    **operands: Any,
) -> Case:
    """One node on `operands`, in their order. An operand that is `None` is left out."""
    names = ", ".join('""' if value is None else key for key, value in operands.items())
    settings = f"<{attributes}>" if attributes else ""
    node = f"{results} = {domain}{name.split('.')[0]}{settings}({names})"
    given = {key: value for key, value in operands.items() if value is not None}
    return Case(name, node, given, opset, spelled_out)


def real(*shape: int) -> Draw:
    return Draw(shape)


def weight(*shape: int, low: float = -0.1, high: float = 0.1, dtype: str = "float32") -> Draw:
    return Draw(shape, low, high, dtype, is_weight=True)


def index(below: int, *shape: int) -> Draw:
    return Draw(shape, 0, below, "int64")


def code(*shape: int) -> Draw:
    return Draw(shape, 0, 256, "uint8")


IMAGE = (1, 64, 56, 56)  # ResNet's first stage.
TOKENS = (1, 128, 768)  # BERT-base.
SCORES = (1, 12, 128, 128)
X = Draw(IMAGE)
T = Draw(TOKENS)
TRUTH = Draw(IMAGE, dtype="bool")
WHOLE = Draw(IMAGE, 1, 1000, "int32")
NEWEST = 29


def functions(dtype: str, suffix: str, names: str) -> list[Case]:
    domains = {"Acosh": (1.0, 9.0)}
    domains |= dict.fromkeys(["Acos", "Asin", "Atanh"], (-0.99, 0.99))
    domains |= dict.fromkeys(["Log", "Reciprocal", "Sqrt"], (0.01, 9.0))
    return [
        case(name + suffix, x=Draw(IMAGE, *domains.get(name, (-3, 3)), dtype))
        for name in names.split()
    ]


def element_wise() -> list[Case]:
    positive = Draw(IMAGE, 0.01, 9)
    arithmetic = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
    return [
        *functions("float32", "", "Abs Ceil Floor Neg Reciprocal Round Sign Sqrt IsInf IsNaN"),
        *functions("float32", "", "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Sin"),
        *functions("float32", "", "Sinh Tan Tanh Celu Elu Gelu HardSigmoid HardSwish LeakyRelu"),
        *functions("float32", "", "Mish Relu Selu Shrink Sigmoid Softplus Softsign Swish"),
        *functions("float32", "", "ThresholdedRelu Identity Dropout"),
        *functions("float64", ".f64", "Cos Exp Log Sigmoid Sin Sqrt Tanh"),
        *functions("float16", ".f16", "Exp Sigmoid Sin"),
        *(case(name, a=X, b=X) for name in arithmetic.split()),
        *(case(name, a=TRUTH, b=TRUTH) for name in ["And", "Or", "Xor"]),
        *(case(name, a=WHOLE, b=WHOLE) for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]),
        *(case(f"{name}.i32", a=WHOLE, b=WHOLE) for name in ["Div", "Mod"]),
        *(case(f"{name}.i64", a=index(30000, *IMAGE), b=7) for name in ["Div", "Mod"]),
        case("Add.bias", a=T, b=weight(768)),
        case("Not", x=TRUTH),
        case("BitwiseNot", x=WHOLE),
        case(
            "BitShift",
            'direction="LEFT"',
            a=Draw(IMAGE, 0, 999, "uint32"),
            b=Draw(IMAGE, 0, 16, "uint32"),
        ),
        case("Mod", "fmod=1", a=Draw(IMAGE, -99, 99), b=positive),
        case(
            "Mod.f64", "fmod=1", a=Draw(IMAGE, -99, 99, "float64"), b=Draw(IMAGE, 1, 9, "float64")
        ),
        case("Pow", a=positive, b=X),
        case("Pow.square", a=X, b=2.0),
        case("Pow.root", a=positive, b=0.5),
        case("Pow.gamma", a=positive, b=2.2),
        case("Pow.f64", a=Draw(IMAGE, 0.01, 9, "float64"), b=Draw(IMAGE, dtype="float64")),
        case("Pow.i32", a=Draw(IMAGE, -9, 9, "int32"), b=Draw(IMAGE, 0, 6, "int32")),
        case("Sin.far", x=Draw(IMAGE, -1e5, 1e5)),
        case("Gelu.tanh", 'approximate="tanh"', x=X),
        case("Expm1", x=X, opset=NEWEST, spelled_out=f"{ONE} e = Exp(x) y = Sub(e, one)"),
        case("Log1p", x=positive, opset=NEWEST, spelled_out=f"{ONE} s = Add(x, one) y = Log(s)"),
        case("GeGLU", a=X, b=X, opset=NEWEST, spelled_out="g = Gelu(a) y = Mul(g, b)"),
        case(
            "SwiGLU",
            a=X,
            b=X,
            opset=NEWEST,
            spelled_out="s = Sigmoid(a) g = Mul(a, s) y = Mul(g, b)",
        ),
        case("PRelu", x=X, slope=weight(64, 1, 1)),
        case("Clip", x=X, low=0.0, high=6.0),
        case("Where", condition=TRUTH, a=X, b=X),
        case("Cast", "to=10", x=X),
        case("Cast.to_i64", "to=7", x=X),
        case("Cast.from_u8", "to=1", x=code(*IMAGE)),
        case("CastLike", x=WHOLE, like=0.0),
        case("BitCast", "to=6", x=X, opset=26),
        case("Trilu", x=real(*SCORES)),
    ]


ONE = "one = Constant<value_float=1.0>()"


def sources() -> list[Case]:
    """Extents are inputs, since both engines would otherwise compute the result when loading."""
    windows = ["BlackmanWindow", "HammingWindow", "HannWindow"]
    branches = (
        "then_branch = a () => (float[1,64,56,56] p) { p = Relu(x) },"
        "else_branch = b () => (float[1,64,56,56] q) { q = Neg(x) }"
    )
    return [
        *(case(name, size=np.array(2048)) for name in windows),
        Case("Constant", f"{ONE} y = Add(x, one)", {"x": X}),
        Case("If", f"y = If<{branches}>(c)", {"c": np.array(True), "x": X}),
        case("ConstantOfShape", shape=np.array(IMAGE)),
        case("EyeLike", x=real(512, 512)),
        case("Range", start=np.array(0), limit=np.array(4096), step=1),
        case("Shape", x=X),
        case("Size", x=X),
    ]


def movement() -> list[Case]:
    pads = [0, 0, 1, 1, 0, 0, 1, 1]
    return [
        case("CenterCropPad", x=real(256, 256, 3), shape=[224, 224, 3]),
        case("Concat", "axis=1", a=X, b=X),
        case("Concat.last", "axis=-1", a=real(1, 12, 128, 32), b=real(1, 12, 128, 32)),
        case("DepthToSpace", "blocksize=2", x=X),
        case("DepthToSpace.crd", 'blocksize=2, mode="CRD"', x=X),
        case("SpaceToDepth", "blocksize=2", x=X),
        case("Expand", x=real(1, 1, 128, 128), shape=list(SCORES)),
        case("Flatten", x=X),
        case("Pad", x=X, pads=pads),
        case("Pad.reflect", 'mode="reflect"', x=X, pads=pads),
        case("Pad.edge", 'mode="edge"', x=X, pads=pads),
        case("Reshape", x=T, shape=[1, 128, 12, 64]),
        case("ReverseSequence", x=real(64, 8, 512), lengths=Draw((8,), 32, 65, "int64")),
        case("Slice", x=real(1, 128, 2304), starts=[768], ends=[1536], axes=[2]),
        case("Slice.strided", x=X, starts=[0, 0], ends=[56, 56], axes=[2, 3], steps=[2, 2]),
        case("Slice.backward", x=X, starts=[-1], ends=[-57], axes=[3], steps=[-1]),
        case("Split", "axis=2, num_outputs=3", results="q, k, v", x=real(1, 128, 2304)),
        case("Squeeze", x=X, axes=[0]),
        case("Unsqueeze", x=X, axes=[0]),
        case("Tile", x=real(1, 128, 256), repeats=[2, 1, 3]),
        case("Transpose", "perm=[0,2,3,1]", x=X),
        case("Transpose.heads", "perm=[0,2,1,3]", x=real(1, 128, 12, 64)),
        case("Transpose.pixels", "perm=[0,3,1,2]", x=real(1, 224, 224, 3)),
    ]


def indexing() -> list[Case]:
    random = np.random.default_rng(0)
    places = random.permuted(np.tile(np.arange(768), (128, 1)), axis=1)[:, :256].copy()
    scattered = {"x": real(128, 768), "places": places, "updates": real(128, 256)}
    rows = random.permutation(512)[:128, None]
    both = "y, places"
    return [
        case("Compress", "axis=0", x=real(1000, 256), keep=Draw((1000,), dtype="bool")),
        case("Gather", table=weight(8000, 768), ids=index(8000, 1, 128)),
        case("Gather.last", "axis=1", x=real(128, 768), places=index(768, 256)),
        case("GatherElements", "axis=1", x=real(128, 768), places=places),
        case("GatherND", x=real(64, 64, 256), places=index(64, 500, 2)),
        case("NonZero", x=Draw((256, 256), dtype="bool")),
        case("Unique", results="y, firsts, groups, counts", x=index(1000, 10000)),
        case("Det", x=real(1000, 4, 4)),
        case("OneHot", ids=index(1000, 128), depth=1000, values=[0.0, 1.0]),
        case("Scatter", "axis=1", opset=10, x=scattered["x"], at=places, new=scattered["updates"]),
        case("ScatterElements", "axis=1", x=scattered["x"], at=places, new=scattered["updates"]),
        case("ScatterND", x=real(512, 768), rows=rows, updates=real(128, 768)),
        case("TopK", results=both, x=real(256, 1000), k=[5]),
        case("TopK.one", results=both, x=real(256, 1000), k=[1]),
        case("TopK.vocabulary", results=both, x=real(1, 50257), k=[50]),
        case("TopK.proposals", results=both, x=real(1, 120000), k=[2000]),
        case("TopK.experts", results=both, x=real(2048, 8), k=[2]),
        case("TopK.all", results=both, x=real(16, 2048), k=[2048]),
        case("TopK.channels", "axis=1", results=both, x=X, k=[3]),
    ]


def reductions() -> list[Case]:
    positive = Draw(TOKENS, 0.9, 1.1)
    kinds = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    logits, labels = real(128, 1000), index(1000, 128)
    return [
        *(case(f"Reduce{kind}", x=positive, axes=[-1]) for kind in kinds.split()),
        *(case(f"Reduce{kind}.channels", x=X, axes=[1]) for kind in ["Max", "Sum"]),
        *(case(f"Reduce{kind}.all", x=positive) for kind in ["Max", "Sum"]),
        *(case(name, "axis=-1", x=logits) for name in ["ArgMax", "ArgMin"]),
        case("ArgMax.channels", "axis=1", x=real(1, 21, 128, 128)),
        case("CumSum", x=T, axis=-1),
        case("CumSum.rows", x=T, axis=1),
        case("CumProd", x=positive, axis=-1, opset=26),
        case("NegativeLogLikelihoodLoss", x=logits, labels=labels),
        case("SoftmaxCrossEntropyLoss", x=logits, labels=labels),
    ]


def normalisations() -> list[Case]:
    channel, feature = weight(64, low=0.5, high=2), weight(768)
    return [
        case("BatchNormalization", x=X, scale=channel, bias=channel, mean=channel, var=channel),
        case("GroupNormalization", "num_groups=32", x=X, scale=channel, bias=channel),
        case("InstanceNormalization", x=X, scale=channel, bias=channel),
        case("LayerNormalization", x=T, scale=feature, bias=feature),
        case("RMSNormalization", x=T, scale=feature),
        case("LpNormalization", x=T),
        case("LRN", "size=5", x=X),
        case("MeanVarianceNormalization", x=X),
        *(case(name, x=real(*SCORES)) for name in ["Hardmax", "LogSoftmax", "Softmax"]),
    ]


def products_and_windows() -> list[Case]:
    heads, small = real(1, 12, 128, 64), real(1, 64, 28, 28)
    halving = "kernel_shape=[2,2], strides=[2,2]"
    window = "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"
    corners = np.arange(np.prod(IMAGE)).reshape(IMAGE)[..., ::2, ::2].copy()
    return [
        case("Attention", q=heads, k=heads, v=heads),
        case("RotaryEmbedding", x=heads, cos=real(1, 128, 32), sin=real(1, 128, 32)),
        case("Einsum", 'equation="bhid,bhjd->bhij"', q=heads, k=heads),
        case("Gemm", "transB=1", x=real(32, 1024), w=weight(1000, 1024), b=weight(1000)),
        case("MatMul", x=T, w=weight(768, 768)),
        case("Conv", "pads=[1,1,1,1]", x=small, w=weight(64, 64, 3, 3), b=weight(64)),
        case("ConvTranspose", "strides=[2,2], pads=[1,1,1,1]", x=small, w=weight(64, 32, 4, 4)),
        case("Col2Im", "pads=[1,1,1,1]", x=real(1, 288, 784), image=[28, 28], block=[3, 3]),
        *(case(f"{kind}Pool", window, x=X) for kind in ["Average", "Lp", "Max"]),
        case("MaxPool.indices", halving, results="y, places", x=X),
        case("MaxUnpool", halving, x=small, places=corners),
        *(case(f"Global{kind}Pool", x=real(1, 2048, 7, 7)) for kind in ["Average", "Max"]),
        case("GlobalLpPool", x=real(1, 2048, 7, 7), opset=21),
    ]


def images() -> list[Case]:
    random = np.random.default_rng(0)

    def boxes(count: int, extent: float, largest: float) -> Array:
        corners = random.uniform(0, extent - largest, (count, 2))
        sides = random.uniform(largest / 8, largest, (count, 2))
        return np.concatenate([corners, corners + sides], 1).astype(np.float32)

    def align(name: str, attribute: str, x: Draw, regions: Array) -> Case:
        attributes = f"output_height=7, output_width=7, {attribute}"
        image = np.zeros(len(regions), np.int64)
        return case(name, attributes, opset=18, x=x, regions=regions, image=image)

    uneven = boxes(100, 200, 7)
    uneven[0] = [0, 0, 199, 199]
    regions, features = boxes(100, 50, 28), real(1, 256, 50, 50)
    small, twice = real(1, 64, 28, 28), [1.0, 1.0, 2.0, 2.0]
    return [
        case("DeformConv", "pads=[1,1,1,1]", x=X, w=weight(64, 64, 3, 3), o=real(1, 18, 56, 56)),
        case("AffineGrid", theta=real(4, 2, 3), size=[4, 3, 128, 128]),
        case("GridSample", x=X, grid=Draw((1, 56, 56, 2), -1, 1)),
        case(
            "NonMaxSuppression",
            boxes=boxes(2000, 640, 160)[None],
            scores=Draw((1, 4, 2000), 0, 1),
            most=[200],
            overlap=[0.5],
            score=[0.25],
        ),
        case("Resize", x=small, roi=None, scales=twice),
        case("Resize.linear", 'mode="linear"', x=small, roi=None, scales=twice),
        case("Resize.cubic", 'mode="cubic"', x=small, roi=None, scales=twice),
        case(
            "Resize.shrink",
            'mode="linear"',
            x=real(1, 3, 480, 640),
            roi=None,
            scales=None,
            sizes=[1, 3, 224, 224],
        ),
        case("Upsample", x=small, scales=twice, opset=9),
        align("RoiAlign", "sampling_ratio=2", features, regions),
        align("RoiAlign.adaptive", "sampling_ratio=0", features, regions),
        align("RoiAlign.few", "sampling_ratio=2", real(1, 64, 100, 136), regions[:8]),
        align("RoiAlign.uneven", "sampling_ratio=0", real(1, 32, 200, 200), uneven),
        align("RoiAlign.max", 'mode="max"', features, regions),
    ]


def quantised() -> list[Case]:
    def codes(name: str, value: Draw | None, scale: float) -> dict[str, Any]:
        zero = np.int8(0) if value and value.is_weight else np.uint8(128)
        return ({name: value} if value else {}) | {f"{name}_scale": scale, f"{name}_zero": zero}

    # ONNX Runtime saturates on a CPU without VNNI, unless weights have only seven bits.
    matrix = weight(768, 768, low=-64, high=64, dtype="int8")
    filters = weight(64, 64, 3, 3, low=-64, high=64, dtype="int8")
    rows, image, result = code(128, 768), code(1, 64, 28, 28), codes("r", None, 0.1)
    product = codes("a", rows, 0.02) | codes("b", matrix, 0.002)
    pair = codes("a", code(*IMAGE), 0.02) | codes("b", code(*IMAGE), 0.03) | result
    pads, theirs = "pads=[1,1,1,1]", "com.microsoft."
    single = codes("x", code(*IMAGE), 0.02) | codes("r", None, 0.02)
    pooled = codes("x", code(1, 2048, 7, 7), 0.2) | result
    encoded: dict[str, Any] = {
        "x": Draw((128, 768)),
        "w": Draw((768, 24, 16), 0, 256, "uint8", is_weight=True),
        "scales": Draw((768, 24), 0.005, 0.01, is_weight=True),
    }
    return [
        case("QuantizeLinear", x=X, scale=0.03, zero=np.uint8(128)),
        case("DequantizeLinear", **codes("x", code(*IMAGE), 0.03)),
        case("DynamicQuantizeLinear", results="y, scale, zero", x=T),
        case("MatMulInteger", a=rows, b=matrix, zero=np.uint8(128)),
        case("ConvInteger", pads, x=image, w=filters, zero=np.uint8(128)),
        case("QLinearMatMul", opset=20, **product, **result),
        case(
            "QLinearConv", pads, **codes("x", image, 0.02), **codes("w", filters, 0.002), **result
        ),
        case("QGemm", domain=theirs, **product, bias=None, **result),
        *(
            case(
                name,
                f"K=768, N=768, block_size=32, accuracy_level={level}",
                domain=theirs,
                **encoded,
            )
            for name, level in [("MatMulNBits", 0), ("MatMulNBits.bytes", 4)]
        ),
        case("QLinearAdd", domain=theirs, **pair),
        case("QLinearMul", domain=theirs, **pair),
        case("QLinearGlobalAveragePool", domain=theirs, **pooled),
        case("QLinearAveragePool", "kernel_shape=[3,3]", domain=theirs, **single),
        case("QLinearSigmoid", domain=theirs, **single),
        case("QLinearLeakyRelu", domain=theirs, **single),
        case("QLinearSoftmax", "opset=13", domain=theirs, **single),
        case("QLinearConcat", "axis=1", domain=theirs, **result | pair),
        case("QLinearWhere", domain=theirs, c=Draw(IMAGE, dtype="bool"), **pair),
        case("DynamicQuantizeMatMul", domain=theirs, a=T, b=matrix, scale=0.002),
        case("MatMulIntegerToFloat", domain=theirs, a=rows, b=matrix, a_scale=0.02, b_scale=0.002),
    ]


def loops() -> list[Case]:
    def layer(name: str, gates: int, attributes: str = "") -> Case:
        w = weight(1, gates * 256, 256)
        return case(name, f"hidden_size=256{attributes}", x=real(100, 1, 256), w=w, r=w)

    step = "p = MatMul(s, w) t = Tanh(p)"
    loop = "b (int64 i, bool c, float[8,256] s) => (bool d, float[8,256] t)"
    loop += f" {{ d = Identity(c) {step} }}"
    scan = f"b (float[8,256] u, float[8,256] r) => (float[8,256] t) {{ s = Add(u, r) {step} }}"
    state = {"h": real(8, 256), "w": weight(256, 256)}
    codes = weight(1, 256, 1024, low=-64, high=64, dtype="int8")
    scales = {"s": [0.002], "z": Draw((1,), 0, 0, "int8", is_weight=True)}
    quantised = "y = com.microsoft.DynamicQuantizeLSTM<hidden_size=256>"
    quantised += '(x, w, w, "", "", "", "", "", s, z, s, z)'
    sequences = (
        "a = SequenceEmpty() b = SequenceInsert(a, x) c = SequenceConstruct(x, x)"
        " d = SequenceErase(c) e = SplitToSequence<axis=1>(x) n = SequenceLength(d)"
        " f = SequenceAt(e, n) g = ConcatFromSequence<axis=0>(b) y = Add(f, g)"
    )
    names = "SequenceEmpty SequenceInsert SequenceConstruct SequenceErase SplitToSequence"
    names += " SequenceLength SequenceAt ConcatFromSequence"
    return [
        *(layer("RNN", 1), layer("GRU", 3, ", linear_before_reset=1"), layer("LSTM", 4)),
        Case("DynamicQuantizeLSTM", quantised, {"x": real(100, 1, 256), "w": codes, **scales}),
        Case("Loop", f'y = Loop<body={loop}>(n, "", h)', {"n": np.array(50), **state}),
        Case(
            "Scan",
            f"y = Scan<num_scan_inputs=1, body={scan}>(h, x)",
            {"x": real(50, 8, 256), **state},
        ),
        *(Case(name, sequences, {"x": X}) for name in names.split()),
        *(case(name, x=X) for name in ["OptionalGetElement", "OptionalHasElement"]),
    ]


def signals() -> list[Case]:
    """Noise is drawn where it cannot show, so that the engines' outputs can be compared."""
    shape = f"shape={list(IMAGE)}"
    below = "r = RandomUniformLike(x) b = Less(r, x) y = Cast<to=1>(b)"  # Its own has Greater.
    certain = np.where(np.eye(128, 1000, dtype=bool), 0, -1e4).astype(np.float32)
    return [
        case("DFT", "onesided=1", x=real(256, 512, 1)),
        case("STFT", x=real(1, 48000, 1), step=160, window=weight(512)),
        case("MelWeightMatrix", bins=np.array(80), length=400, rate=16000, low=0.0, high=8000.0),
        case("RandomNormal", f"{shape}, mean=1.0, scale=1e-9", opset=21),
        case("RandomNormalLike", "mean=1.0, scale=1e-9", opset=21, x=X),
        case("RandomUniform", f"{shape}, low=1.0, high=1.000001", opset=21),
        case("RandomUniformLike", "low=1.0, high=1.000001", opset=21, x=X),
        case("Bernoulli", opset=21, spelled_out=below, x=np.zeros(IMAGE, np.float32)),
        case("Multinomial", opset=21, x=certain),
    ]


def transformers() -> list[Case]:
    """What ONNX Runtime's optimiser and model builder write."""
    theirs = partial(case, domain="com.microsoft.")
    feature, square, angles = weight(768), weight(768, 768), weight(512, 32, low=-1, high=1)
    cache, segments = real(1, 4, 0, 64), Draw((1, 128), 0, 2, "int32")
    return [
        *(theirs(name, x=T, bias=feature) for name in ["BiasGelu", "FastGelu"]),
        *(theirs(name, x=T) for name in ["Gelu.microsoft", "QuickGelu"]),
        theirs("FusedMatMul", "transB=1, alpha=0.125", x=T, w=square),
        case("SimplifiedLayerNormalization", x=T, scale=feature),
        theirs("SkipLayerNormalization", x=T, skip=T, scale=feature, bias=feature),
        theirs("SkipSimplifiedLayerNormalization", x=T, skip=T, scale=feature),
        theirs(
            "EmbedLayerNormalization",
            results="y, lengths",
            ids=Draw((1, 128), 0, 768, "int32"),
            segments=segments,
            of_word=square,
            of_position=weight(512, 768),
            of_segment=weight(2, 768),
            scale=feature,
            bias=feature,
        ),
        theirs("Attention.microsoft", "num_heads=12", x=T, w=weight(768, 2304), bias=weight(2304)),
        theirs("MultiHeadAttention", "num_heads=12", q=T, k=T, v=T),
        theirs("RotaryEmbedding.microsoft", x=T, ids=index(512, 1, 128), cos=angles, sin=angles),
        theirs(
            "GroupQueryAttention",
            "num_heads=12, kv_num_heads=4, do_rotary=1",
            results="y, keys, values",
            qkv=real(1, 128, 1280),
            k=None,
            v=None,
            past_keys=cache,
            past_values=cache,
            last=np.array([127], np.int32),
            total=np.int32(128),
            cos=angles,
            sin=angles,
        ),
        theirs(
            "GatherBlockQuantized",
            "block_size=32",
            codes=Draw((8192, 384), 0, 256, "uint8", is_weight=True),
            ids=index(8192, 1, 128),
            scales=weight(8192, 24),
        ),
    ]


def all_cases() -> list[Case]:
    families = [element_wise, sources, movement, indexing, reductions, normalisations]
    families += [products_and_windows, images, quantised, loops, signals, transformers]
    return [each for family in families for each in family()]
