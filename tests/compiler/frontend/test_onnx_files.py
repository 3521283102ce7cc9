"""Files that are damaged, unsupported or spread over several."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

parametrize = pytest.mark.parametrize
SCALE = "(float[300] x) => (float y) { y = Mul(x, w) }"


def refusal_of(compiler, model):
    output = compiler.folder / "refused.hmod"
    message = compiler.command("compile", model, "-o", output, status=2).stderr
    assert not output.exists()
    return message


def test_missing_empty_and_truncated_files(compiler, floats):
    model = compiler.onnx(SCALE, w=floats(300))
    whole = model.read_bytes()
    assert "No such file" in refusal_of(compiler, model.with_name("absent.onnx"))
    for contents, cause in [
        (b"", "is empty"),
        (whole[:2], "truncated"),
        (whole[: len(whole) // 2], "truncated"),
        (whole[:-1], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ]:
        model.write_bytes(contents)
        assert cause in refusal_of(compiler, model)


def test_unsupported_operators_are_listed_at_once(compiler):
    model = compiler.onnx("""(float[2,2] x, bool c) => (float a, float b, float d, float y) {
        [first] a = RegexFullMatch(x)
        [second] b = RegexFullMatch(x)
        [custom] d = local.Mystery(x)
        y = If <then_branch = t () => (float u) { u = StringSplit(x) },
                else_branch = e () => (float v) { v = Neg(x) }> (c) }""")
    message = refusal_of(compiler, model)
    assert "RegexFullMatch: 2 nodes, such as node 'first'" in message
    assert "docs/onnxruntime.md" in message
    assert "local.Mystery: node 'custom'" in message
    assert "StringSplit: the node that gives 'u'" in message


@parametrize(
    ("node", "cause"),
    [
        ("y = Relu <gain=2.0> (x)", "attribute 'gain' is not supported"),
        ("y = Relu(x, x)", "input 1 ('x') is not supported"),
        ("y, z = Relu(x)", "output 1 is not supported"),
        ("y = Squeeze <axes=[0]> (x)", "attribute 'axes' is not supported in opset 17"),
        ("y = Softmax <axis=1.0> (x)", "'axis' must be an integer"),
        ('y = Gelu <approximate="fast"> (x)', "approximate=fast is not supported"),
        ("y = Cast <to=8> (x)", "element type string"),
        ("y = Split <axis=1> (x, x)", "1 outputs for 3 parts"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Add(x, y)", "nothing before it defines 'y'"),
        ("y = MatMul(x, x)", "inner extents differ: 3 and 1"),
        ("y = Conv(x, x)", "must have rank 3 or more"),
    ],
)
def test_a_node_is_refused_by_name(compiler, node, cause):
    message = refusal_of(compiler, compiler.onnx(f"(float[1,3] x) => (float y) {{ [bad] {node} }}"))
    assert "'bad'" in message
    assert cause in message


def test_a_newer_opset_is_refused(compiler, floats):
    assert "opset 99" in refusal_of(compiler, compiler.onnx(SCALE, 99, w=floats(300)))


def test_a_recursive_function_is_refused(compiler):
    model = compiler.onnx("""(float x) => (float y) { y = local.F(x) }
        <domain: "local", opset_import: ["local" : 1]> F (x) => (y) { y = local.F(x) }""")
    assert "calls itself" in refusal_of(compiler, model)


def test_a_tensor_that_does_not_fill_its_shape_is_refused(compiler, floats):
    model = compiler.onnx(SCALE, w=floats(300))
    proto = onnx.load(model)
    proto.graph.initializer[0].dims[0] = 2**40
    onnx.save(proto, model)
    assert "tensor 'w': it holds 1200 bytes" in refusal_of(compiler, model)


@parametrize("dtype", ["bool", "int8", "uint16", "float16", "uint32", "int64", "float64"])
def test_tensors_stored_as_lists(compiler, dtype):
    values = np.array([0, 1, -3, 100]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    model = compiler.onnx(f"({TensorProto.DataType.Name(code).lower()}[4] x) => (float x) {{}}")
    file = compiler.folder / "x.pb"
    onnx.save_tensor(helper.make_tensor("x", code, [4], values), file)
    compiler.command("run", model, file, "--output-dir", compiler.folder)
    compiler.assert_same([np.load(compiler.folder / "output_0.npy")], [values])


class TestExternalData:
    @pytest.fixture
    def saved(self, compiler, floats):
        """A model in a folder of its own, its weights behind another tensor in one file."""
        self.weights = floats(300)
        proto = onnx.load(compiler.onnx(SCALE, unused=floats(400), w=self.weights))
        model = compiler.folder / "modèle 1" / "model.onnx"
        model.parent.mkdir()
        onnx.save(proto, model, save_as_external_data=True, location="weights.bin")
        return model

    def test_is_read_from_beside_the_model(self, compiler, saved):
        compiler.assert_same(compiler.run(saved, self.weights), [self.weights**2])

    def test_truncated_or_missing(self, compiler, saved):
        data = saved.with_name("weights.bin")
        data.write_bytes(data.read_bytes()[:-1])
        assert "'weights.bin' is truncated" in refusal_of(compiler, saved)
        data.unlink()
        assert "weights.bin" in refusal_of(compiler, saved)

    @parametrize("way", ["relative", "absolute", "link"])
    def test_stays_inside_the_folder(self, compiler, saved, way):
        outside = saved.with_name("weights.bin").rename(compiler.folder / "weights.bin")
        saved.with_name("link.bin").symlink_to(outside)
        location = {"relative": "../weights.bin", "absolute": str(outside), "link": "link.bin"}[way]
        self.point(saved, location)
        assert "outside the model's folder" in refusal_of(compiler, saved)

    def test_follows_links_to_where_the_model_really_is(self, compiler, saved):
        """Hugging Face's cache has a folder of links into a folder of files named by hashes."""
        blobs = compiler.folder / "blobs"
        (blobs / "below").mkdir(parents=True)
        data = saved.with_name("weights.bin")
        for file, blob in [(saved, "1f"), (data, "2e")]:
            file.rename(blobs / blob)
            file.symlink_to(Path("../blobs") / blob)
        compiler.assert_same(compiler.run(saved, self.weights), [self.weights**2])

        self.point(saved, "../blobs/2e")
        assert "lies outside" in refusal_of(compiler, saved)
        self.point(saved, "weights.bin")
        for elsewhere in (blobs / "below/2e", compiler.folder / "2e"):
            data.resolve().rename(elsewhere)
            data.unlink()
            data.symlink_to(elsewhere)
            assert "is a link to" in refusal_of(compiler, saved)

    @staticmethod
    def point(model, location):
        proto = onnx.load(model, load_external_data=False)
        for tensor in proto.graph.initializer:
            next(e for e in tensor.external_data if e.key == "location").value = location
        model.write_bytes(proto.SerializeToString())


def test_the_manual_lists_exactly_the_supported_operators(compiler):
    every = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    every.add("SimplifiedLayerNormalization")  # ONNX Runtime adds it to the default domain.
    nodes = "\n".join(f"y{name} = {name}(x)" for name in every)
    message = refusal_of(
        compiler, compiler.onnx(f"(float x) => (float yRegexFullMatch) {{ {nodes} }}")
    )
    manual = (Path(__file__).parents[3] / "docs/onnx.md").read_text()
    table = manual.split("## Operators\n")[1].split("\n#")[0]
    listed = set(re.findall(r"`([A-Z]\w*)`", table))
    assert listed == every - set(re.findall(r"^\s+(\w+): the node", message, re.MULTILINE))
