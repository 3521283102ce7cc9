"""Symbolic shapes, functions, branches and operators' harder cases, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from oracle import check

parametrize = pytest.mark.parametrize


def single(values):
    return np.asarray(values, np.float32)


def test_shape_chains_fold_into_symbolic_dimensions(compiler, floats):
    graph = """(float[batch,seq,12] x) => (float y) {
        shape = Shape(x)
        b = Gather(shape, zero)
        s = Gather(shape, one)
        b1 = Unsqueeze(b, first)
        s1 = Unsqueeze(s, first)
        heads = Concat <axis=0> (b1, s1, tail)
        h = Reshape(x, heads)
        t = Transpose <perm=[0,2,1,3]> (h)
        places = Slice(table, first, s1, first)
        y = Add(t, places) }"""
    model = compiler.onnx(graph, zero=0, one=1, first=[0], tail=[3, -1], table=floats(16, 4))
    check(compiler, model, [floats(2, 5, 12)], [floats(1, 16, 12)], [floats(3, 1, 12)])
    shown = compiler.command("show", model, "--stage", "graph").stdout
    assert "f32[batch, 3, seq, 4]" in shown
    assert "i64" not in shown
    assert compiler.refusal(model, floats(1, 17, 12))


def test_divided_and_scaled_extents_stay_symbolic(compiler, floats):
    """PyTorch's exporters restate a convolution's extents by integer and by float arithmetic."""
    graph = """(float[1,1,n] x) => (float y, float z, float cut) {
        once = Conv <strides=[2], pads=[1,1]> (x, w)
        twice = Conv <strides=[2], pads=[1,1]> (once, w)
        length = Shape <start=2> (x)
        less = Sub(length, one)
        quarter = Div(less, four)
        extent = Add(quarter, one)
        again = Reshape(twice, extent)
        y = Add(twice, again)
        z = Resize(x, "", scales)
        real = Cast <to=1> (length)
        shifted = Sub(real, seven)
        third = Div(shifted, three)
        end = Cast <to=7> (third)
        cut = Slice(x, one, end, two) }"""
    numbers = {"one": [1], "two": [2], "four": [4], "three": single(3), "seven": single(7)}
    model = compiler.onnx(graph, w=floats(1, 1, 3), scales=single([1, 1, 0.75]), **numbers)
    check(compiler, model, *[[floats(1, 1, n)] for n in (3, 5, 8, 9, 21)])
    shown = compiler.command("show", model, "--stage", "graph").stdout
    assert "y: f32[1, 1, (n + 3) / 4]" in shown
    assert " size " not in shown


def test_dimensions_of_different_names_broadcast_at_run_time(compiler, floats):
    model = compiler.onnx("(float[n,?] a, float[m,3] b) => (float y) { y = Mul(a, b) }")
    shapes = [[(4, 3), (4, 3)], [(1, 3), (5, 3)], [(5, 1), (1, 3)], [(0, 3), (1, 3)]]
    check(compiler, model, *[[floats(*shape) for shape in pair] for pair in shapes])
    assert compiler.refusal(model, floats(2, 3), floats(4, 3))
    assert compiler.refusal(model, floats(2, 4), floats(2, 3))


def test_dimension_names_need_not_be_identifiers(compiler, floats):
    model = compiler.onnx("(float[a,b,c,d] x) => (float y) { y = Softmax <axis=1> (x) }")
    proto = onnx.load(model)
    names = ["past + 1", "past_1", "i0", "2 × größe"]
    for dimension, name in zip(proto.graph.input[0].type.tensor_type.shape.dim, names, strict=True):
        dimension.dim_param = name
    onnx.save(proto, model)
    check(compiler, model, [floats(2, 3, 4, 5)])


def test_shapes_and_axes_given_at_run_time(compiler, floats):
    model = compiler.onnx("""(float[2,3,4] x, int64[2] shape, int64[1] axis)
        => (float r, float s, float u) {
        r = Reshape(x, shape)
        s = ReduceSum <keepdims=0> (x, axis)
        u = Unsqueeze(s, axis) }""")
    x = floats(2, 3, 4)
    settings = [([0, -1], [0]), ([-1, 6], [-2]), ([24, 1], [2])]
    check(compiler, model, *[[x, np.array(shape), np.array(axis)] for shape, axis in settings])
    assert compiler.refusal(model, x, np.array([5, -1]), np.array([0]))
    assert compiler.refusal(model, x, np.array([2, 12]), np.array([3]))


def test_branches_see_outer_values_and_may_differ_in_extent(compiler, floats):
    model = compiler.onnx("""(float[n] x, bool c) => (float y) {
        twice = Add(x, x)
        chosen = If <then_branch = a () => (float[?] t) { t = Concat <axis=0> (x, twice) },
                     else_branch = b () => (float[?] e) { e = Neg(twice) }> (c)
        y = Relu(chosen) }""")
    check(compiler, model, *[[floats(5), np.array(c)] for c in (True, False)])


def test_functions_take_attributes_defaults_and_optional_inputs(compiler, floats):
    graph = """(float[7] x) => (float y) {
        a = local.Leak <slope=0.5> (x, top)
        y = local.Twice(a) }
        <domain: "local", opset_import: ["" : 17]>
        Leak <slope: float = 0.125> (x, most) => (y) {
            a = LeakyRelu <alpha: float = @slope> (x)
            y = Clip(a, "", most) }
        <domain: "local", opset_import: ["" : 17, "local" : 1]>
        Twice (x) => (y) {
            a = local.Leak(x)
            y = Add(a, a) }"""
    x = 3 * floats(7)
    expected = 2 * np.where(x < 0, x / 16, x.clip(None, 1))
    compiler.assert_same(compiler.run(compiler.onnx(graph, top=single(1)), x), [expected])


def test_a_detection_head_with_many_boxes_and_with_none(compiler, floats):
    graph = """(float[1,8,h,w] x, float threshold) => (float kept_boxes, int64 labels) {
        head = Conv <pads=[1,1,1,1]> (x, weights)
        flat = Reshape(head, shape)
        odds = Sigmoid(flat)
        geometry, scores = Split <axis=1> (odds, parts)
        boxes = Transpose <perm=[0,2,1]> (geometry)
        kept = NonMaxSuppression <center_point_box=1> (boxes, scores, most, overlap, threshold)
        places = Gather <axis=1> (kept, two)
        labels = Gather <axis=1> (kept, one)
        kept_boxes = Gather <axis=1> (boxes, places) }"""
    settings = {"shape": [1, 7, -1], "parts": [4, 3], "most": [500], "one": 1, "two": 2}
    model = compiler.onnx(graph, weights=floats(7, 8, 3, 3) / 6, overlap=single([0.5]), **settings)
    many, none = [floats(1, 8, 20, 15), single(0.5)], [floats(1, 8, 4, 4), single(2)]
    check(compiler, model, many, none)
    assert [len(compiler.run(model, *inputs)[1]) > 50 for inputs in (many, none)] == [True, False]


@parametrize(
    "node",
    [
        'Conv <auto_pad="SAME_LOWER", strides=[2,3], group=2> (x, w)',
        'ConvTranspose <auto_pad="SAME_UPPER", strides=[2,2], group=2> (x, w)',
        "ConvTranspose <strides=[3,2], dilations=[2,1], pads=[1,0,2,1], group=4> (x, w)",
        "MaxPool <kernel_shape=[3,2], strides=[2,3], pads=[1,1,0,1], ceil_mode=1> (x)",
        'AveragePool <kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER"> (x)',
        'Resize <mode="linear"> (x, "", scales)',
        'Resize <mode="nearest"> (x, "", scales)',
        "InstanceNormalization(x, v, v)",
    ],
)
def test_images_of_symbolic_size(compiler, floats, node):
    constants = {"w": floats(4, 2, 3, 3), "v": floats(4), "scales": single([1, 1, 2, 1.5])}
    used = {name: value for name, value in constants.items() if f" {name})" in node}
    model = compiler.onnx(f"(float[n,4,h,u] x) => (float y) {{ y = {node} }}", **used)
    check(compiler, model, [floats(2, 4, 7, 10)], [floats(1, 4, 12, 5)])


@parametrize(
    ("taps", "strides"), [((11,), [4]), ((5, 2), [3, 3]), ((4, 7), [2, 5]), ((3, 3, 5), [2, 2, 3])]
)
def test_transposed_convolutions_whose_phases_differ_in_taps(compiler, floats, taps, strides):
    shape, points = (2, 3, *(4, 3, 2)[: len(taps)]), (1,) * len(taps)
    graph = f"""(float{list(shape)} x) => (float y, float lone) {{
        lone = ConvTranspose <strides={strides}> (x, w)
        wide = Conv(x, first)
        large = ConvTranspose <strides={strides}, pads={[*points, *points]}> (wide, w)
        y = Conv(large, last) }}"""
    weights = {"first": (3, 3, *points), "w": (3, 5, *taps), "last": (2, 5, *points)}
    model = compiler.onnx(graph, **{name: floats(*each) for name, each in weights.items()})
    check(compiler, model, [floats(*shape)])


@parametrize(
    ("equation", "shapes"),
    [
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij,jk,k->i", [(3, 3, 4), (4, 5), (5,)]),
        ("bi,bj,oij,bo->ob", [(2, 3), (1, 4), (5, 3, 4), (2, 5)]),
        # 3e13 products, unless it goes a pair at a time.
        ("ij,kl,jk,lm->im", [(500, 500)] * 4),
    ],
)
def test_einsum(compiler, floats, equation, shapes):
    names = ["a", "b", "c", "d"][: len(shapes)]
    inputs = ", ".join(f"float{list(s)} {name}" for name, s in zip(names, shapes, strict=True))
    node = f'y = Einsum <equation="{equation}"> ({", ".join(names)})'
    arrays = [floats(*shape) for shape in shapes]
    actual = compiler.run(compiler.onnx(f"({inputs}) => (float y) {{ {node} }}"), *arrays)
    compiler.assert_same(actual, [np.einsum(equation, *arrays, optimize=True)])


def test_a_slice_that_may_be_empty_broadcasts(compiler, floats):
    graph = """(float[n] a, float[m] b) => (float y) {
        end = Shape(a)
        part = Slice(b, start, end)
        y = Add(a, part) }"""
    calls = [[floats(n), floats(m)] for n, m in [(1, 0), (1, 4), (3, 1), (3, 4), (0, 2)]]
    check(compiler, compiler.onnx(graph, start=np.array([0])), *calls)


def test_attention_sees_the_indices_that_a_shared_mask_was_made_of(compiler, floats):
    layer = (
        "s{0} = MatMul({1}, keys) m{0} = Add(s{0}, mask) p{0} = Softmax(m{0}) {0} = MatMul(p{0}, x)"
    )
    graph = f"""(float[2, n, 8] x, bool[n] given) => (float z) {{
        shape = Shape(given)
        n = Squeeze(shape)
        columns = Range(zero, n, one)
        rows = Unsqueeze(columns, second)
        causal = LessOrEqual(columns, rows)
        seen = And(causal, given)
        mask = Where(seen, open, shut)
        keys = Transpose <perm=[0, 2, 1]> (x)
        {layer.format("y", "x")} {layer.format("z", "y")} }}"""
    numbers = {
        "zero": 0,
        "one": 1,
        "second": [1],
        "open": np.float32(0),
        "shut": np.float32("-inf"),
    }
    model = compiler.onnx(graph, **numbers)
    check(compiler, model, [floats(2, 70, 8), np.arange(70) % 3 != 1])
    show = ["show", model, "--stage", "loops", "--pass", "build_loops"]
    assert "squares." in compiler.command(*show).stdout


def test_attention_with_shared_heads_a_cache_and_a_mask(compiler, floats):
    graph = """(float[1,q,16] x, float[1,q,8] k, bool[q,t] mask, float[1,2,p,4] past)
        => (float y, float keys, float values) {
        turned = RotaryEmbedding <num_heads=4, rotary_embedding_dim=2> (x, angle, angle)
        y, keys, values = Attention <q_num_heads=4, kv_num_heads=2, is_causal=1, softcap=3.0>
            (turned, k, k, mask, past, past) }"""
    mask = floats(3, 8) < 0.5
    mask[1] = False
    inputs = [floats(1, 3, 16), floats(1, 3, 8), mask, floats(1, 2, 5, 4)]
    check(compiler, compiler.onnx(graph, 23, angle=floats(1, 3, 1)), inputs, by_reference=True)


@parametrize("style", ["QDQ", "QOperator"])
def test_a_model_quantised_by_onnx_runtime(compiler, floats, style):
    from onnxruntime import quantization

    graph = """(float[1,8,6,6] x) => (float[1,5] y) {
        a = Conv <pads=[1,1,1,1]> (x, w, b)
        r = Add(a, x)
        p = GlobalAveragePool(r)
        f = Flatten(p)
        g = Gemm <transB=1> (f, m, b)
        y = MatMul(g, last) }"""
    weights = {"w": floats(8, 8, 3, 3), "b": floats(8), "m": floats(8, 8), "last": floats(8, 5)}
    model, x = compiler.onnx(graph, **weights), floats(1, 8, 6, 6)

    class Samples(quantization.CalibrationDataReader):
        remaining = iter([{"x": x}])

        def get_next(self):
            return next(self.remaining, None)

    quantised = model.with_name("quantised.onnx")
    style = quantization.QuantFormat[style]
    quantization.quantize_static(
        model, quantised, Samples(), style, per_channel=True, reduce_range=True
    )
    check(compiler, quantised, [x])
