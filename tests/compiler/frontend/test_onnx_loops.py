"""Loop, Scan, the recurrent layers, and the sequences that go with them."""

import numpy as np
import pytest
from oracle import check, expected_of

parametrize = pytest.mark.parametrize
YES, NO = np.array(True), np.array(False)


class TestLoop:
    def test_ends_at_its_count_or_its_condition(self, compiler, floats):
        model = compiler.onnx("""(int64 most, bool go, float[3] x) => (float y, float rows) {
            y, rows = Loop <body = b (int64 i, bool c, float[3] s) => (bool d, float t, float r) {
                step = Cast <to=1> (i)
                r = Add(x, step)
                t = Add(s, r)
                total = ReduceSum <keepdims=0> (t)
                limit = Constant <value_float=40.0> ()
                d = Less(total, limit) }> (most, go, x) }""")
        x = abs(floats(3))
        check(compiler, model, *((np.array(most), YES, x) for most in (1, 3, 2**63 - 1)))
        y, rows = compiler.run(compiler.compile(model), np.array(5), NO, x)
        compiler.assert_same([y, rows], [x, floats(0, 3)])

    def test_a_carried_tensor_may_grow(self, compiler, floats):
        graph = """(float[n,4] x) => (float y) {
            count = Shape <end=1> (x)
            y = Loop <body = b (int64 i, bool c, float[?,4] s) => (bool d, float[?,4] t) {
                d = Identity(c)
                row = Gather(x, i)
                wide = Unsqueeze(row, zero)
                t = Concat <axis=0> (wide, s) }> (count, "", none) }"""
        model = compiler.onnx(graph, zero=[0], none=floats(0, 4))
        check(compiler, model, [floats(1, 4)], [floats(7, 4)])

    def test_its_body_is_tuned_and_counted_for_each_turn(self, compiler, floats):
        graph = """(float[t,2,24] x, float[2,24] h) => (float y) {
            y = Scan <num_scan_inputs=1, body = b (float[2,24] s, float[2,24] r)
                => (float[2,24] u) {
                p = MatMul(s, w)
                u = Add(p, r) }> (h, x) }"""
        model = compiler.onnx(graph, w=floats(24, 24) / 5)
        (task,) = compiler.command.json("tune", model, "--dim", "t=9", "--trials", 4)["tasks"]
        assert task["calls"] == 9
        check(compiler, model, [floats(9, 2, 24), floats(2, 24)])

    def test_a_body_may_take_its_number_as_a_list(self, compiler, floats):
        model = compiler.onnx("""(int64 n, float[3,2] x) => (float y) {
            y = Loop <body = b (int64[1] i, bool c) => (bool d, float[1,2] r) {
                d = Identity(c)
                r = Gather(x, i) }> (n, "") }""")
        check(compiler, model, [np.array(2), floats(3, 2)])

    def test_it_may_join_tensors_of_different_lengths(self, compiler, floats):
        graph = """(int64 n, float[2,m] x) => (float y) {
            none = SequenceEmpty()
            all = Loop <body = b (int64 i, bool c, seq(float[2,?]) s)
                => (bool d, seq(float[2,?]) t) {
                d = Identity(c)
                end = Add(i, one)
                start = Slice(x, zero, end, one)
                t = SequenceInsert(s, start) }> (n, "", none)
            y = ConcatFromSequence <axis=-1> (all) }"""
        check(compiler, compiler.onnx(graph, zero=[0], one=[1]), [np.array(4), floats(2, 3)])

    def test_what_no_output_needs_is_not_run(self, compiler, floats):
        graph = """(int64 n, float[2] x) => (float y) {
            y, unused, rows = Loop <body = b (int64 i, bool c, float[2] s, float[2] u)
                => (bool d, float[2] t, float[2] v, float r) {
                d = Identity(c)
                t = Add(s, x)
                r = Gather(x, i)
                v = Add(u, r) }> (n, "", x, x)
            more = Loop <body = b (int64 j, bool e) => (bool f, float q) {
                f = Identity(e)
                q = Gather(x, j) }> (n, "") }"""
        x = np.array([1, 2], np.float32)
        compiler.assert_same(compiler.run(compiler.onnx(graph), np.array(5), x), [6 * x])

    def test_a_changing_rank_is_refused(self, compiler):
        graph = """(int64 n, float[2] x) => (float y) {
            y = Loop <body = b (int64 i, bool c, float s) => (bool d, float t) {
                d = Identity(c)
                t = Unsqueeze(s, zero) }> (n, "", x) }"""
        compiler.command.refuses(
            "show", compiler.onnx(graph, zero=[0]), saying="f32[2] to f32[1, 2]"
        )


def test_scan_has_axes_and_directions(compiler, floats):
    model = compiler.onnx("""(float[3] h, float[3,n] a, float[n,3] b)
        => (float y, float p, float q) {
        y, p, q = Scan <num_scan_inputs=2, scan_input_axes=[-1,0], scan_input_directions=[0,1],
            scan_output_axes=[1,0], scan_output_directions=[1,0],
            body = b (float[3] s, float[3] u, float[3] v) => (float[3] t, float[3] w, float[3] z) {
                w = Mul(s, u)
                t = Add(w, v)
                z = Neg(t) }> (h, a, b) }""")
    check(compiler, model, *([floats(3), floats(3, n), floats(n, 3)] for n in (1, 5)))


class TestSequences:
    @parametrize("joining", ["axis=0, new_axis=1", "axis=-1, new_axis=1", "axis=1"])
    @parametrize("start", ["SequenceEmpty()", "SequenceConstruct(h)"])
    def test_a_loop_fills_one(self, compiler, floats, joining, start):
        model = compiler.onnx(f"""(float[2,n,3] x, float[2,3] h) => (float y) {{
            steps = SplitToSequence <axis=1, keepdims=0> (x)
            count = SequenceLength(steps)
            first = {start}
            all, last = Loop <body = b (int64 i, bool c, seq(float[2,3]) s, float[2,3] u)
                                    => (bool d, seq(float[2,3]) t, float[2,3] v) {{
                d = Identity(c)
                item = SequenceAt(steps, i)
                v = Add(u, item)
                t = SequenceInsert(s, v) }}> (count, "", first, h)
            y = ConcatFromSequence <{joining}> (all) }}""")
        check(compiler, model, *([floats(2, n, 3), floats(2, 3)] for n in (1, 6)))

    def test_of_known_length_may_differ_in_shape(self, compiler, floats):
        graph = """(float[6,2] x) => (float y, float z) {
            parts = SplitToSequence(x, lengths)
            more = SequenceInsert(parts, x, one)
            fewer = SequenceErase(more)
            y = ConcatFromSequence <axis=0> (fewer)
            z = SequenceAt(parts, back) }"""
        check(compiler, compiler.onnx(graph, lengths=[1, 3, 2], one=1, back=-2), [floats(6, 2)])

    def test_the_last_piece_may_be_short(self, compiler, floats):
        graph = """(float[n,2] x, int64 at) => (float y) {
            s = SplitToSequence(x, three)
            y = SequenceAt(s, at) }"""
        model = compiler.onnx(graph, three=3)
        check(compiler, model, *([floats(8, 2), np.array(at)] for at in (0, 2, -1)))
        compiler.refusal(compiler.compile(model), floats(8, 2), np.array(3))

    def test_is_no_output(self, compiler):
        model = compiler.onnx("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }")
        compiler.command.refuses("show", model, saying="'y' is a sequence")


def test_an_extent_that_is_a_quotient_of_sizes(compiler, floats):
    """As in Mask R-CNN. It is 0 at all the sizes that variants are planned for."""
    graph = """(float[n] x, float[a,b,c] like) => (float y) {
        rows = Size(like)
        first = Unsqueeze(rows, zero)
        shape = Concat <axis=0> (first, rest)
        table = Reshape(x, shape)
        y = Neg(table) }"""
    model = compiler.onnx(graph, zero=[0], rest=[-1])
    check(compiler, model, [floats(24), floats(1, 2, 3)])


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(compiler, floats, op, attributes, directions, hidden=19, inputs=7):
    """A layer with every input and output. Its weights are constants."""
    is_lstm, width = op == "LSTM", GATES[op] * hidden
    state = f"float[{directions},batch,{hidden}]"
    weights = {
        "w": floats(directions, width, inputs) / 3,
        "r": floats(directions, width, hidden) / 4,
        "b": floats(directions, 2 * width),
    } | ({"p": floats(directions, 3 * hidden)} if is_lstm else {})
    graph = f"""(float[t,batch,{inputs}] x, int32[batch] n, {state} h {f", {state} c" * is_lstm})
        => (float y, float yh {", float yc" * is_lstm}) {{
        y, yh {", yc" * is_lstm} = {op} <hidden_size={hidden}, {attributes}>
            (x, w, r, b, n, h {", c, p" * is_lstm}) }}"""
    calls = [
        [floats(max(lengths), len(lengths), inputs), np.array(lengths, np.int32)]
        + [floats(directions, len(lengths), hidden) for _ in range(1 + is_lstm)]
        for lengths in ([1], [5, 2, 0, 4])
    ]
    return compiler.onnx(graph, **weights), calls


@parametrize(
    ("op", "attributes", "directions"),
    [
        ("RNN", 'direction="bidirectional", activations=["Relu", "Softsign"]', 2),
        ("GRU", 'direction="reverse", clip=0.7', 1),
        ("GRU", 'direction="bidirectional", linear_before_reset=1', 2),
        ("LSTM", 'direction="bidirectional"', 2),
        ("LSTM", "input_forget=1, clip=1.5", 1),
        (
            "LSTM",
            'activations=["HardSigmoid", "LeakyRelu", "ScaledTanh"],'
            "activation_alpha=[0.3, 0.1, 1.5], activation_beta=[0.4, 0.6]",
            1,
        ),
    ],
)
def test_recurrent_layers(compiler, floats, op, attributes, directions):
    model, calls = layer(compiler, floats, op, attributes, directions)
    check(compiler, model, *calls, tolerance=2e-5)


def test_a_batch_may_come_first(compiler, floats):
    graph = """(float[3,5,4] x, float[3,1,6] h) => (float y, float yh) {
        y, yh = GRU <hidden_size=6, layout=1> (x, w, r) }"""
    model = compiler.onnx(graph, w=floats(1, 18, 4), r=floats(1, 18, 6))
    check(compiler, model, [floats(3, 5, 4), floats(3, 1, 6)], by_reference=True)


def test_the_inputs_product_is_outside_the_loop(compiler, floats):
    model, _ = layer(compiler, floats, "LSTM", 'direction="forward"', 1)
    tasks = compiler.command.json("tune", model, "--dim=t=9:batch=1", "--trials", 1)["tasks"]
    assert sorted(task["calls"] for task in tasks if "dense" in task["name"]) == [1, 9]


@parametrize("scales", [(2,), (2, 64)])
def test_a_dynamically_quantised_lstm(compiler, floats, scales):
    graph = """(float[t,2,24] x) => (float y) {
        y = com.microsoft.DynamicQuantizeLSTM <hidden_size=16, direction="bidirectional">
            (x, w, r, b, "", "", "", "", scale, zero, scale, zero) }"""
    w, r = (np.int8((20 * floats(2, inner, 64)).clip(-63, 63)) for inner in (24, 16))
    constants = {"scale": abs(floats(*scales)) / 200, "zero": np.zeros(scales, np.int8)}
    model = compiler.onnx(graph, w=w, r=r, b=floats(2, 128), **constants)
    x = floats(6, 2, 24)
    # A code that rounds the other way moves a gate by about a thousandth.
    compiler.assert_same(compiler.run(model, x), expected_of(model, [[x]])[0], 1e-2)


def test_unbind_drops_the_axis(compiler, floats):
    graph = """(float[3,2] x) => (float y) {
        rows = SplitToSequence <axis=0, keepdims=0> (x, one)
        y = SequenceAt(rows, one) }"""
    check(compiler, compiler.onnx(graph, one=np.array(1)), [floats(3, 2)])
