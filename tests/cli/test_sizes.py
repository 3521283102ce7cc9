"""One module for every size, tuning at several, and the whole model's check."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

RANDOM = np.random.default_rng(0)

EARLIER = {"old", "untuned"}

TWO_KERNELS = """
fn main(q: f32[seq, 32], k: f32[past, 32]) -> (f32[seq, past], f32[past, 32]) {
  return matmul(q, permute_dims(k)), softmax(k)
}
"""


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def save(graph, **constants):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, "model.onnx")


@pytest.mark.parametrize("trials", [0, 24])
def test_a_module_is_right_at_every_size_with_one_copy_of_its_weights(hone, trials):
    weight = normal(200, 1000)
    save("g (float[seq, 200] x) => (float[seq, 1000] y) { y = MatMul(x, w) }", w=weight)
    if trials:
        hone("tune", "model.onnx", "--dim", "seq=1,128", "--trials", trials)
    hone("compile", "model.onnx", "-o", "model.hmod")
    assert Path("model.hmod").stat().st_size < 1.3 * weight.nbytes
    for rows in (0, 1, 2, 7, 8, 31, 128, 601):
        np.save("x.npy", x := normal(rows, 200))
        hone("run", "model.hmod", "x.npy", "--output-dir", "out")
        np.testing.assert_allclose(np.load("out/output_0.npy"), x @ weight, atol=1e-3)


def test_linked_sizes_go_together(hone):
    Path("two.hone").write_text(TWO_KERNELS)
    wanted = [{"seq": 16, "past": 3}, {"seq": 1, "past": 40}]
    for dims in (["seq=16:past=3", "seq=1:past=40"], ["seq=16,1:past=3,40"]):
        flags = [f"--dim={each}" for each in dims]
        results = hone.json("bench", "two.hone", *flags, "--time", "10ms")["results"]
        assert sorted((each["dims"] for each in results), key=lambda each: each["past"]) == wanted
    assert len(hone.json("tune", "two.hone", *flags, "--trials", 4)["tasks"]) == 4
    hone("compile", "two.hone", *flags, "-o", "two.hmod", "--require-tuned")
    hone.refuses("bench", "two.hone", "--dim", "seq=1,2:past=1,2,3", saying="equally long")
    hone.refuses("bench", "two.hone", "--dim", "seq=1:seq=2", saying="twice")
    hone.refuses("bench", "two.hone", "--dim", "seq=1:past", saying="NAME=N")
    hone.refuses("bench", "two.hone", "--dim", "seq=1:past=2", "--dim", "seq=3", saying="seq=3")


def test_a_sample_makes_sizes_that_depend_on_data_tunable(hone):
    save(
        """g (float[n, 16] x, bool[n] keep) => (float[k, 32] y) {
             kept = Compress<axis=0>(x, keep)
             y = MatMul(kept, w)
           }""",
        w=normal(16, 32),
    )
    np.save("x.npy", normal(50, 16))
    np.save("keep.npy", np.arange(50) < 37)
    assert "--input" in hone("tune", "model.onnx", "--dim", "n=50", "--trials", 1).stderr
    kernels = hone.json("compile", "model.onnx", "-o", "model.hmod")["kernels"]
    assert "depend on data" in kernels[-1]["reason"]

    sample = ["--input", "x=x.npy", "--input", "keep=keep.npy"]
    report = hone.json("tune", "model.onnx", *sample, "--trials", 2 * len(kernels))
    assert report["tasks"][-1]["name"].endswith("=37]")
    kernels = hone.json("compile", "model.onnx", "-o", "model.hmod")["kernels"]
    assert {kernel["schedule"] for kernel in kernels} == {"tuned"}


def mislead(hone, flags):
    """Makes the database believe that the product's slowest schedule is its fastest."""
    name = hone.json("compile", *flags, "-o", "two.hmod")["kernels"][0]["name"]
    role = "block " if "opencl" in flags else ""
    Path("slow.txt").write_text(f"stage sum0 loops {role}i0/1, {role}i1/1, r0/1\n")
    hone("tune", *flags, "--schedule", f"{name}=slow.txt")
    with closing(sqlite3.connect("tuning.db")) as database, database:
        database.execute(
            "INSERT OR REPLACE INTO standings SELECT id, (SELECT max(generator) FROM standings),"
            " task, 0, 0.01, 1e-9 FROM records WHERE schedule LIKE '%i1/1, r0/1%'"
        )


@pytest.mark.parametrize("device", ["cpu", "opencl", "pool"])
def test_winners_that_slow_the_whole_model_are_not_compiled_with(hone, request, device):
    Path("two.hone").write_text(TWO_KERNELS)
    flags = ["two.hone", "--db", "tuning.db", "--dim", "seq=256,512:past=256"]
    if device == "pool":
        lab = request.getfixturevalue("lab")
        lab.add_runner("board")
        flags += lab.pool
    else:
        flags += ["--target", device]
    mislead(hone, flags)
    sizes = hone.json("tune", *flags, "--trials", 1)["whole_model"]["sizes"]
    assert [each["dims"]["seq"] for each in sizes] == [256, 512]
    if device != "opencl":  # On a CPU's OpenCL, no schedule is surely slow.
        assert {each["kept"] for each in sizes} <= EARLIER
        assert "i0/1, i1/1, r0/1" not in hone("show", *flags, "--stage", "schedule").stdout
    if device == "cpu":
        assert hone.json("report", "--db", "tuning.db", "-o", "report.html")["models"] == 1
        said = r"(\S+) ms untuned, (\S+) ms before, (\S+) ms now.*?Compiling keeps the"
        assert re.findall(said, Path("report.html").read_text()) == [
            tuple(f"{each[time]:.4g}" for time in ("untuned_ms", "old_ms", "new_ms"))
            for each in sizes
        ]


def test_a_board_with_room_for_one_module_checks_the_whole_model(hone, lab):
    graph = """g (float[256, 256] x, int64[3] rows) => (float[256, 256] y, float[3, 2048] z) {
                 y = MatMul(x, x)
                 z = Gather(table, rows)
               }"""
    save(graph, table=normal(6144, 2048))
    lab.add_runner("board", "--memory", "170")
    flags = ["model.onnx", "--db", "tuning.db", *lab.pool]
    mislead(hone, flags)
    Path("other.txt").write_text("stage sum0 loops i1/1, i0/1, r0/1")
    report = hone.json("tune", *flags, "--schedule", "matmul=other.txt")
    assert report["whole_model"]["sizes"][0]["kept"] in EARLIER


def test_a_model_that_refuses_random_inputs_is_checked_on_a_sample(hone):
    save(
        """g (float[64, 64] x, int64[2] shape) => (float[a, b] y) {
             square = MatMul(x, x)
             soft = Softmax(square)
             y = Reshape(soft, shape)
           }"""
    )
    np.save("shape.npy", np.array([32, 128]))
    flags = ["model.onnx", "--db", "tuning.db"]
    mislead(hone, flags)
    assert "--input" in hone("tune", *flags, "--trials", 1).stderr
    report = hone.json("tune", *flags, "--trials", 1, "--input", "shape=shape.npy")
    assert report["whole_model"]["sizes"][0]["kept"] in EARLIER
