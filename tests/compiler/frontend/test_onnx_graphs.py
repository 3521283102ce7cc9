"""Graphs that bend the specification, or hold what Hone lacks where no call needs it."""

import numpy as np
import onnx
import pytest
from onnx import helper

parametrize = pytest.mark.parametrize
YES, NO = np.array(True), np.array(False)


def edit(model, change):
    proto = onnx.load(model)
    change(proto)
    onnx.save(proto, model)
    return model


def shown(compiler, model):
    return compiler.command("show", model, "--stage", "graph").stdout


class TestDimensionsOfOneName:
    @parametrize(
        ("body", "expected"),
        [
            ("a = ReduceSum(p) b = ReduceSum(q) y = Add(a, b)", lambda p, q: [p.sum() + q.sum()]),
            ("y = Concat <axis=0> (p, q)", lambda p, q: np.concatenate([p, q])),
            ('y = Einsum <equation="i,j->ij"> (p, q)', np.outer),
            ("s = Shape(q) y = Slice(p, zero, s)", lambda p, q: p[: len(q)]),
        ],
    )
    def test_may_differ_where_nothing_relates_them(self, compiler, floats, body, expected):
        model = compiler.onnx(f"(float[n] p, float[n] q) => (float y) {{ {body} }}", zero=[0])
        module = compiler.compile(model)
        for p, q in [(floats(3), floats(5)), (floats(4), floats(0))]:
            compiler.assert_same(compiler.run(module, p, q), [expected(p, q)])

    def test_may_differ_where_only_their_product_must_agree(self, compiler, floats):
        graph = "(float[n,m] p, float[n,m] q) => (float y) { s = Shape(q) y = Reshape(p, s) }"
        p = floats(3, 4)
        compiler.assert_same(compiler.run(compiler.onnx(graph), p, floats(4, 3)), [p.reshape(4, 3)])

    def test_a_default_keeps_its_own_extent(self, compiler, floats):
        graph = "(float[n,4] x, float[n,4] b) => (float y) { y = Add(x, b) }"
        x, b = floats(3, 4), floats(1, 4)
        compiler.assert_same(compiler.run(compiler.onnx(graph, b=b), x), [x + b])

    def test_may_differ_within_one_input(self, compiler, floats):
        x = floats(3, 5)
        model = compiler.onnx("(float[n,n] x) => (float y) { y = Transpose(x) }")
        compiler.assert_same(compiler.run(model, x), [x.T])

    def test_are_one_size_where_the_graph_relates_them(self, compiler, floats):
        model = compiler.onnx("""(float[b,n,4] q, float[b,4,n] k, float[b,1,n] mask) => (float y) {
            scores = MatMul(q, k)
            y = Add(scores, mask) }""")
        assert "(q: f32[b, n, 4], k: f32[b, 4, n_1], mask: f32[b, 1, n_1])" in shown(
            compiler, model
        )
        q, k, mask = floats(2, 3, 4), floats(2, 4, 5), floats(2, 1, 5)
        compiler.assert_same(compiler.run(model, q, k, mask), [q @ k + mask])
        assert "with b = 2, n = 5" in compiler.refusal(model, q, k, floats(2, 1, 3))

    def test_are_tuned_and_timed_under_the_name_in_the_file(self, compiler):
        graph = "(float[n,8] p, float[n,8] q) => (float y, float z) { y = Exp(p) z = Neg(q) }"
        model = compiler.onnx(graph)
        tasks = compiler.command.json("tune", model, "--dim", "n=6", "--trials", "2")["tasks"]
        assert {task["name"] for task in tasks} == {"exp[n=6]", "neg[n=6]"}
        timed = compiler.command.json("bench", compiler.compile(model), "--dim", "n=6")
        assert timed["results"][0]["dims"] == {"n": 6}

    def test_are_related_only_in_the_branch_that_does_so(self, compiler, floats):
        """A merged decoder's first call has an empty cache."""
        model = compiler.onnx("""(float[n] x, float[n] cache, bool is_cached) => (float y) {
            y = If <then_branch = a () => (float t) { t = Add(x, cache) },
                    else_branch = b () => (float e) { e = Neg(x) }> (is_cached) }""")
        assert "checked" not in shown(compiler, model)
        module, x, cache = compiler.compile(model), floats(5), floats(5)
        compiler.assert_same(compiler.run(module, x, floats(0), NO), [-x])
        compiler.assert_same(compiler.run(module, x, cache, YES), [x + cache])
        assert "called n must be equal" in compiler.refusal(module, x, floats(3), YES)

    def test_are_equal_if_a_rank_depends_on_it(self, compiler, floats):
        model = compiler.onnx("""(float[n] p, float[n] q) => (float y) {
            a = Size(p)
            b = Size(q)
            same = Equal(a, b)
            y = If <then_branch = a () => (float t) { t = Neg(p) },
                    else_branch = b () => (float e) { e = Flatten(p) }> (same) }""")
        p = floats(3)
        compiler.assert_same(compiler.run(model, p, p), [-p])


def test_nodes_may_come_in_any_order(compiler, floats):
    model = compiler.onnx("""(float[4] x, bool c) => (float y) {
        y = If <then_branch = a () => (float t) { t = Neg(u) u = local.F(late) },
                else_branch = b () => (float e) { e = Abs(x) }> (c)
        late = Add(early, early)
        early = Relu(x) }
        <domain: "local", opset_import: ["" : 17]> F (x) => (y) { y = Sqrt(a) a = Exp(x) }""")
    x = floats(4)
    compiler.assert_same(compiler.run(model, x, YES), [-np.exp(x.clip(0))])


def test_a_cycle_is_named(compiler):
    model = compiler.onnx("(float[4] x) => (float y) { y = Neg(a) a = Add(x, b) b = Relu(a) }")
    compiler.command.refuses("show", model, saying="the nodes form a cycle")


class TestWhatNoOutputNeeds:
    def test_values_of_unsupported_types(self, compiler, floats):
        graph = """(string[2] names, float[4] x) => (float y) {
            word = Constant <value_string="cat"> ()
            text = Cast <to=8> (x)
            both = Concat <axis=0> (labels, names)
            y = Neg(x) }"""
        unused = {"labels": np.array(["cat", "dog"], object), "z": np.complex64([1j])}
        x = floats(4)
        compiler.assert_same(compiler.run(compiler.onnx(graph, **unused), x), [-x])

    def test_is_refused_once_it_is_needed(self, compiler):
        graph = "(float[4] x) => (int64 y) { y = Size(labels) }"
        model = compiler.onnx(graph, labels=np.array(["cat"], object))
        compiler.command.refuses("show", model, saying="'labels': the element type string")

    def test_unsupported_operators(self, compiler, floats):
        graph = """(float[2,2] x) => (float y) {
            dead = RegexFullMatch(x)
            also_dead = Neg(dead)
            kept, dropped = local.F(x, dead)
            y = If <then_branch = a () => (float t) { t = StringSplit(also_dead) },
                    else_branch = b () => (float e) { e = Neg(kept) }> (no) }
            <domain: "local", opset_import: ["" : 17]>
            F (x, unused) => (y, z) { y = Abs(x) z = RegexFullMatch(x) }"""
        x = floats(2, 2)
        compiler.assert_same(compiler.run(compiler.onnx(graph, no=NO), x), [-abs(x)])

    @parametrize(
        ("nodes", "cause"),
        [
            (
                "t = RegexFullMatch(x)",
                "RegexFullMatch, the node that gives 't': the operator is not supported",
            ),
            ("t = Neg(outer)", "StringSplit, the node that gives 'outer'"),
            ("t = MatMul(x, x)", "inner extents differ"),
        ],
    )
    def test_a_branch_fails_only_the_calls_that_take_it(self, compiler, floats, nodes, cause):
        model = compiler.onnx(f"""(float[2,3] x, bool c) => (float y) {{
            outer = StringSplit(x)
            y = If <then_branch = a () => (float t) {{ {nodes} }},
                    else_branch = b () => (float e) {{ e = Neg(x) }}> (c) }}""")
        module, x = compiler.compile(model), floats(2, 3)
        compiler.assert_same(compiler.run(module, x, NO), [-x])
        assert cause in compiler.refusal(module, x, YES)


class TestInputsWithInitializers:
    GRAPH = "(float[3] a, float[3] x, float[3] b) => (float y) { s = Mul(x, a) y = Add(s, b) }"

    def test_are_optional(self, compiler, floats):
        a, b, x, other = floats(3), floats(3), floats(3), floats(3)
        module = compiler.compile(compiler.onnx(self.GRAPH, a=a, b=b))
        compiler.assert_same(compiler.run(module, x), [x * a + b])
        compiler.assert_same(compiler.run(module, x, other), [x * other + b])
        np.save("x.npy", x)
        np.save("b.npy", other)
        compiler.command("run", module, "b=b.npy", "x.npy", "--output-dir", "out")
        compiler.assert_same([np.load("out/output_0.npy")], [x * a + other])

    @parametrize(("ir_version", "rows"), [(3, 8), (10, 1024)])
    def test_are_constants_where_a_file_lists_its_weights(self, compiler, floats, ir_version, rows):
        graph = f"(float[1,{rows}] x, float[{rows},256] w) => (float y) {{ y = MatMul(x, w) }}"
        model = compiler.onnx(graph, w=floats(rows, 256))
        edit(model, lambda proto: setattr(proto, "ir_version", ir_version))
        assert f"const b: f32[{rows}, 256]" in shown(compiler, model)
        x, other = floats(1, rows), floats(rows, 256)
        np.savez("inputs.npz", x=x, w=other)
        compiler.command("run", model, "inputs.npz", "--output-dir", "out")
        compiler.assert_same([np.load("out/output_0.npy")], [x @ other])


def test_overloads_of_a_function_have_their_own_bodies_and_defaults(compiler, floats):
    def add_overloads(proto):
        for overload, slope in [("steep", 0.5), ("flat", 0.125)]:
            node = helper.make_node("LeakyRelu", ["x"], ["y"])
            node.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
            default = [helper.make_attribute("alpha", slope)]
            opsets = [helper.make_opsetid("", 17)]
            proto.functions.append(
                helper.make_function(
                    "local", "F", ["x"], ["y"], [node], opsets, [], default, overload=overload
                )
            )
        proto.graph.node[0].overload, proto.graph.node[1].overload = "flat", "steep"

    model = compiler.onnx("(float[4] x) => (float y, float z) { y = local.F(x) z = local.F(x) }")
    x = -abs(floats(4))
    compiler.assert_same(compiler.run(edit(model, add_overloads), x), [x / 8, x / 2])
