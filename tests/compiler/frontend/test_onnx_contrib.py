"""The operators that ONNX Runtime's optimiser and model builder write, against ONNX Runtime."""

import numpy as np
import pytest
from oracle import check, expected_of

parametrize = pytest.mark.parametrize
HEADS, SHARED, DEPTH = 4, 2, 16
WIDTH, SHARED_WIDTH = HEADS * DEPTH, SHARED * DEPTH
NAMED = ("batch", "length", "past")


def i32(value):
    return np.array(value, np.int32)


def angles(pairs, positions=12):
    table = np.outer(np.arange(positions), 0.7 ** np.arange(pairs)).astype(np.float32)
    return {"cosines": np.cos(table), "sines": np.sin(table)}


def grouped(compiler, settings, sizes=NAMED, packed=True, more=("", ""), dtype="float32"):
    """`more` is the declarations and the names of the inputs after the rotary tables."""
    batch, length, past = sizes
    element = dtype.removesuffix("32")
    widths = {"q": WIDTH, "k": SHARED_WIDTH, "v": SHARED_WIDTH}
    if packed:
        widths = {"qkv": sum(widths.values())}
    new = ", ".join(
        f"{element}[{batch}, {length}, {width}] {name}" for name, width in widths.items()
    )
    names = 'qkv, "", ""' if packed else "q, k, v"
    cache = f"{element}[{batch}, {SHARED}, {past}, {DEPTH}]"
    graph = f"""({new}, {cache} pk, {cache} pv, int32[{batch}] lasts, int32 total {more[0]})
        => (float y, float keys, float values) {{
        y, keys, values = com.microsoft.GroupQueryAttention
            <num_heads={HEADS}, kv_num_heads={SHARED}, {settings}>
            ({names}, pk, pv, lasts, total, cosines, sines {more[1]})
    }}"""
    tables = {name: x.astype(dtype) for name, x in angles(DEPTH // 2).items()}
    return compiler.onnx(graph, **tables)


def step(floats, length, past, lengths, packed=True):
    """The inputs of a call after which the batch's rows have `lengths`."""
    batch = len(lengths)
    widths = [WIDTH + 2 * SHARED_WIDTH] if packed else [WIDTH, SHARED_WIDTH, SHARED_WIDTH]
    caches = [floats(batch, SHARED, past, DEPTH) for _ in range(2)]
    new = [floats(batch, length, width) for width in widths]
    return [*new, *caches, i32(lengths) - 1, i32(max(lengths))]


@parametrize(
    ("settings", "packed"),
    [
        ("do_rotary=1, softcap=1.5", True),
        ("do_rotary=1, rotary_interleaved=1, local_window_size=3, scale=0.4", False),
    ],
)
def test_grouped_attention_on_prompts_and_tokens(compiler, floats, settings, packed):
    steps = [(5, 0, [5, 5]), (3, 5, [8]), (1, 8, [9, 9]), (1, 0, [1])]
    model = grouped(compiler, settings, packed=packed)
    check(compiler, model, *(step(floats, *sizes, packed) for sizes in steps))


@parametrize("more", [("", ""), (f", float[{HEADS}] sinks", ', "", "", sinks')])
def test_grouped_attention_with_sinks(compiler, floats, more):
    model = grouped(compiler, "do_rotary=1, smooth_softmax=1", (2, "length", 9), more=more)
    sinks = [3 * floats(HEADS)] if more[0] else []
    check(compiler, model, [*step(floats, 5, 9, [5, 5]), *sinks])


def test_grouped_attention_normalises_heads_before_it_rotates_them(compiler, floats):
    q, k, *rest = step(floats, 3, 4, [7], packed=False)
    gains = [floats(DEPTH), floats(DEPTH)]

    def normalised(x, gain, epsilon):
        heads = x.reshape(1, 3, -1, DEPTH)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * gain).reshape(
            x.shape
        )

    sizes = (1, 3, "past")
    plain = [normalised(q, gains[0], 0.5), normalised(k, gains[1], 2), *rest]
    [expected] = expected_of(grouped(compiler, "do_rotary=1", sizes, packed=False), [plain])
    more = (f", float[{DEPTH}] qg, float[{DEPTH}] kg", ', "", "", "", "", "", qg, kg')
    settings = "do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=2.0"
    model = grouped(compiler, settings, sizes, packed=False, more=more)
    compiler.assert_same(compiler.run(model, q, k, *rest, *gains), expected)


@parametrize("interleaved", [0, 1])
def test_grouped_attention_that_rotates_half_of_a_head(compiler, floats, interleaved):
    graph = f"""(float[1, 3, 128] x, float[1, 1, 2, 32] pk, float[1, 1, 2, 32] pv)
        => (float y, float keys, float values) {{
        y, keys, values = com.microsoft.GroupQueryAttention
            <num_heads=2, kv_num_heads=1, do_rotary=1, rotary_interleaved={interleaved}>
            (x, "", "", pk, pv, last, total, cosines, sines) }}"""
    model = compiler.onnx(graph, last=i32([4]), total=i32(5), **angles(8))
    check(compiler, model, [floats(1, 3, 128), floats(1, 1, 2, 32), floats(1, 1, 2, 32)])


@parametrize(
    ("sizes", "steps"),
    [
        ((2, "length", "past"), [(3, 0, [3, 3]), (1, 5, [6, 6])]),
        ((2, 1, 6), [(1, 6, [5, 3])]),
    ],
)
def test_grouped_attention_with_positions_and_a_bias(compiler, floats, sizes, steps):
    more = (f", int64[2, {sizes[1]}] ids, float[1, 4, {sizes[1]}, all] bias", ", ids, bias")
    model = grouped(compiler, "do_rotary=1, softcap=2.0", sizes, more=more)
    calls = []
    for length, past, lengths in steps:
        ids = np.arange(2 * length).reshape(2, length) * 3 % 7 + 1
        bias = floats(1, HEADS, length, lengths[0])
        calls.append([*step(floats, length, past, lengths), ids, bias])
    check(compiler, model, *calls)


def test_a_past_of_a_fixed_length_is_a_buffer_whose_rows_may_differ(compiler, floats):
    model = grouped(compiler, "do_rotary=1, local_window_size=4", (2, "length", 7))
    steps = [(5, [5, 5]), (5, [5, 2]), (1, [6, 3]), (1, [8, 4])]
    check(compiler, model, *(step(floats, length, 7, lengths) for length, lengths in steps))
    too_long = step(floats, 1, 7, [10, 3])
    assert "seqlens_k does not fit" in compiler.refusal(compiler.folder / "model.hmod", *too_long)


def test_a_growing_past_takes_padding_only_in_the_first_prompt(compiler, floats):
    model = grouped(compiler, "do_rotary=1", (2, "length", "past"))
    module = compiler.compile(model)
    padded = step(floats, 5, 0, [5, 2])
    got, [wanted] = compiler.run(module, *padded), expected_of(model, [padded])
    for y in got[0], wanted[0]:
        y[1, 2:] = 0
    compiler.assert_same(got, wanted)
    for sizes, message in [
        ((1, 5, [6, 3]), "rows have unequal lengths"),
        ((1, 8, [6, 6]), "give only the valid part of the past"),
        ((1, 12, [13, 13]), "beyond the model's table of positions"),
    ]:
        assert message in compiler.refusal(module, *step(floats, *sizes))


def test_layers_share_their_lengths_and_fix_the_depth_of_their_pasts(compiler, floats):
    pasts = ", ".join(f"float[1, 2, past, depth] {name}" for name in ["k0", "v0", "k1", "v1"])
    node = "com.microsoft.GroupQueryAttention <num_heads=4, kv_num_heads=2>"
    graph = f"""(float[1, 1, 128] x, {pasts}, int32[1] lasts, int32 total)
        => (float y, float z) {{
        y, k2, v2 = {node} (x, "", "", k0, v0, lasts, total)
        z, k3, v3 = {node} (x, "", "", k1, v1, lasts, total) }}"""
    model = compiler.onnx(graph)
    text = compiler.command("show", model, "--stage", "graph").stdout
    assert text.count(": f32[1, 2, past, 16]") >= 4
    assert "depth" not in text
    assert text.count("unequal lengths") == 1
    x, keys, values, *lengths = step(floats, 1, 3, [4])
    check(compiler, model, [x, keys, values, values, keys, *lengths])


def test_grouped_attention_in_float16(compiler, floats):
    model = grouped(compiler, "do_rotary=1", (1, 3, 0), dtype="float16")
    inputs = [x.astype(np.float16) if x.ndim > 1 else x for x in step(floats, 3, 0, [3])]
    check(compiler, model, inputs, tolerance=5e-3)


@parametrize(
    ("settings", "more", "message"),
    [
        ("qk_output=1", ("", ""), "qk_output=1 is not supported"),
        ("sliding_window_cache=1", ("", ""), "sliding_window_cache=1 is not supported"),
        ("do_rotary=1", (", float[1] scale", ', "", "", "", scale'), "input 12 ('scale')"),
    ],
)
def test_what_grouped_attention_lacks_is_refused(compiler, settings, more, message):
    model = grouped(compiler, settings, more=more)
    assert message in compiler.command("show", model, status=2).stderr


def test_attention_with_its_own_projections_and_each_kind_of_mask(compiler, floats):
    node = "com.microsoft.Attention <num_heads=2, mask_filter_value=-3.0"
    graph = f"""(float[2, 3, 8] x, float[2, 2, 2, 2, 4] past, int32[2] ends, int32[4] bounds,
                 int32[2, 5] keys, int32[2, 3, 5] pairs)
        => (float a, float b, float c, float d, float present) {{
        a, present = {node}, unidirectional=1> (x, w, bias, ends, past)
        b, p1 = {node}> (x, w, bias, bounds, past)
        c, p2 = {node}> (x, w, bias, keys, past)
        d, p3 = {node}> (x, w, bias, pairs, past) }}"""
    masks = [[5, 2], [5, 4, 0, 2], [[1, 0, 1, 1, 0], [0, 0, 0, 1, 1]], floats(2, 3, 5) > 0]
    inputs = [floats(2, 3, 8), floats(2, 2, 2, 2, 4), *map(i32, masks)]
    check(compiler, compiler.onnx(graph, w=floats(8, 24) / 3, bias=floats(24)), inputs)


def test_attention_whose_values_are_wider(compiler, floats):
    graph = """(float[2, 7, 8] x, int32[2] ends, float[1, 2, 7, 7] terms) => (float y) {
        y = com.microsoft.Attention <num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.3>
            (x, w, b, ends, "", terms) }"""
    model = compiler.onnx(graph, w=floats(8, 28) / 3, b=floats(28))
    check(compiler, model, [floats(2, 7, 8), i32([7, 3]), floats(1, 2, 7, 7)])


def test_multi_head_attention_with_a_past(compiler, floats):
    new, past = "float[2, 3, 8]", "float[2, 2, 2, 4]"
    graph = f"""({new} q, {new} k, {new} v, int32[2, 5] mask, {past} pk, {past} pv)
        => (float y, float keys, float values) {{
        y, keys, values = com.microsoft.MultiHeadAttention <num_heads=2, unidirectional=1>
            (q, k, v, bias, mask, "", pk, pv) }}"""
    inputs = [*floats(3, 2, 3, 8), i32([[1, 0, 1, 1, 0], [1] * 5]), *floats(2, 2, 2, 2, 4)]
    check(compiler, compiler.onnx(graph, bias=floats(24)), inputs)


@parametrize("shape", [(2, 5, 8), (2, 2, 5, 4)])
def test_multi_head_attention_across_sequences(compiler, floats, shape):
    graph = f"""(float[2, 3, 8] q, float{list(shape)} k, float{list(shape)} v,
                 float[2, 1, 3, 5] terms) => (float y) {{
        y = com.microsoft.MultiHeadAttention <num_heads=2> (q, k, v, bias, "", terms) }}"""
    inputs = [floats(2, 3, 8), floats(*shape), floats(*shape), floats(2, 1, 3, 5)]
    check(compiler, compiler.onnx(graph, bias=floats(24)), inputs)


def test_packed_multi_head_attention_equals_the_unpacked(compiler, floats):
    """ONNX Runtime has the packed forms only on GPUs."""
    node, plain = "com.microsoft.MultiHeadAttention <num_heads=2>", "float[1, 5, 8]"
    qkv = floats(1, 5, 2, 3, 4)
    q, k, v = (qkv[:, :, :, n].reshape(1, 5, 8) for n in range(3))
    graph = f"({plain} q, {plain} k, {plain} v) => (float y) {{ y = {node} (q, k, v) }}"
    [[y]] = expected_of(compiler.onnx(graph), [[q, k, v]])
    graph = f"""(float[1, 5, 2, 3, 4] qkv, {plain} q, float[1, 5, 2, 2, 4] kv)
        => (float y, float z) {{ y = {node} (qkv) z = {node} (q, kv) }}"""
    compiler.assert_same(compiler.run(compiler.onnx(graph), qkv, q, qkv[:, :, :, 1:]), [y, y])


def test_rotary_embeddings(compiler, floats):
    graph = """(float[2, 3, 16] x, float[2, 2, 3, 8] heads, float[2, 3, 24] wide, int64[2, 3] ids,
                int64[1] first) => (float a, float b, float c) {
        a = com.microsoft.RotaryEmbedding (x, ids, cosines, sines)
        b = com.microsoft.RotaryEmbedding <interleaved=1> (heads, first, cosines, sines)
        c = com.microsoft.RotaryEmbedding <num_heads=2, rotary_embedding_dim=8>
            (wide, ids, cosines, sines) }"""
    ids = np.array([[3, 0, 11], [5, 6, 7]])
    inputs = [floats(2, 3, 16), floats(2, 2, 3, 8), floats(2, 3, 24), ids, np.array([9])]
    check(compiler, compiler.onnx(graph, **angles(4)), inputs)


@parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 3e-3)])
def test_normalisations(compiler, floats, dtype, tolerance):
    name = dtype.removesuffix("32")
    graph = f"""({name}[2, 3, 20] x, {name}[3, 20] skip)
        => (float a, float b, float c, float d, float e, float f, float inverse) {{
        a, "", "", b = com.microsoft.SkipLayerNormalization <epsilon=0.1>
            (x, skip, gain, beta, bias)
        c, "", "", d = com.microsoft.SkipSimplifiedLayerNormalization (x, skip, gain, bias)
        e = com.microsoft.SkipLayerNormalization (x, x, gain)
        f, inverse = SimplifiedLayerNormalization <axis=-1, epsilon=0.01> (x, gain) }}"""
    weights = {key: floats(20).astype(dtype) for key in ["gain", "beta", "bias"]}
    inputs = [floats(2, 3, 20).astype(dtype), floats(3, 20).astype(dtype)]
    check(compiler, compiler.onnx(graph, **weights), inputs, tolerance=tolerance)


def test_embedding_normalisation(compiler, floats):
    ids = "int32[2, 3]"
    graph = f"""({ids} words, {ids} segments, {ids} mask, int32[1, 3] positions)
        => (float a, int32 lengths, float sum, float b, int32 zeros) {{
        a, lengths, sum = com.microsoft.EmbedLayerNormalization
            (words, segments, of_word, of_position, of_segment, gain, beta, mask)
        b, zeros = com.microsoft.EmbedLayerNormalization <epsilon=0.1>
            (words, "", of_word, of_position, "", gain, beta, "", positions) }}"""
    tables = {"of_word": floats(9, 8), "of_position": floats(5, 8), "of_segment": floats(2, 8)}
    model = compiler.onnx(graph, **tables, gain=floats(8), beta=floats(8))
    mask = i32([[1, 1, 1], [1, 0, 0]])
    check(compiler, model, [i32([[8, 0, 3], [2, 2, 5]]), 1 - mask, mask, i32([[4, 0, 2]])])


def test_activations(compiler, floats):
    graph = """(float[3, 20] x) => (float a, float b, float c, float d, float e, float f) {
        a = com.microsoft.Gelu (x)
        b = com.microsoft.BiasGelu (x, bias)
        c = com.microsoft.FastGelu (x)
        d = com.microsoft.FastGelu (x, bias)
        e = com.microsoft.QuickGelu (x)
        f = com.microsoft.QuickGelu <alpha=0.5> (x) }"""
    check(compiler, compiler.onnx(graph, bias=floats(20)), [2 * floats(3, 20)])


def test_fused_products(compiler, floats):
    graph = """(float[3, 3, 3, 3] x, float[3, 3, 3, 3] w, float[3] v)
        => (float a, float b, float c, float d) {
        a = com.microsoft.FusedMatMul <transA=1, alpha=0.5> (x, w)
        b = com.microsoft.FusedMatMul <transBatchA=1, transB=1> (x, w)
        c = com.microsoft.FusedMatMul <transBatchB=1, transB=1, transA=1> (x, w)
        d = com.microsoft.FusedMatMul <transB=1> (x, v) }"""
    check(compiler, compiler.onnx(graph), [*floats(2, 3, 3, 3, 3), floats(3)])
