"""Decoders that generate, from the command line."""

import re

import numpy as np
import pytest

from tests.fixtures import tiny_decoder


@pytest.fixture
def decoder(hone):
    tiny_decoder.save("decoder.onnx")


def check_tokens(hone, module, *flags, shape=(2, 5), count=6):
    prompt = tiny_decoder.tokens(*shape)
    np.save("ids.npy", prompt)
    hone("run", module, "ids.npy", "--generate", count, "--output-dir", "out", *flags)
    expected = tiny_decoder.greedy(np.atleast_2d(prompt), count).reshape(*shape[:-1], count)
    np.testing.assert_array_equal(np.load("out/output_0.npy"), expected, strict=True)


@pytest.mark.parametrize("on_a_pool", [False, True])
def test_tuning_needs_no_sizes(hone, lab, decoder, on_a_pool):
    if on_a_pool:
        lab.add_runner("board")
    flags = ["--generate", "40,20", "--trials", 1, *(lab.pool if on_a_pool else [])]
    report = hone.json("tune", "decoder.onnx", *flags)
    calls = {task["name"]: task["calls"] for task in report["tasks"]}
    attention = {re.search(r"past=(\d+)", name)[1]: calls[name] for name in calls if "max" in name}
    assert attention == {"0": tiny_decoder.LAYERS, "50": 20 * tiny_decoder.LAYERS}
    assert not any("concat" in name or "broadcast" in name for name in calls)


def test_a_module_generates_here_and_on_a_pool(hone, lab, decoder):
    hone("compile", "decoder.onnx", "--dim", "batch=1:seq=1:past=50:total=51", "-o", "m.hmod")
    listing = hone("show", "m.hmod", "--stage", "bytecode").stdout
    assert re.search(r"softmax\w*@=1x1x51\[1x1x1\.\.1x1x205\]", listing)
    check_tokens(hone, "m.hmod", shape=(40,), count=20)
    lab.add_runner("board", thin=True)
    check_tokens(hone, "m.hmod", *lab.pool, shape=(2, 270), count=2)
    for flags in [], lab.pool:
        timed = ["m.hmod", "--generate", "30,7", "--time", "5ms", *flags]
        (result,) = hone.json("bench", *timed)["results"]
        seconds = 30 / result["prompt_tokens_per_second"] + 7 / result["new_tokens_per_second"]
        assert result["median_ms"] == pytest.approx(seconds * 1e3)


@pytest.mark.parametrize("target", ["cuda", "vulkan"])
def test_the_cache_grows_on_a_gpu(hone, decoder, target):
    hone.env["LD_LIBRARY_PATH"] = str(hone.program.parent.parent / "tests/fake_cuda")
    hone("compile", "decoder.onnx", "--target", target, "-o", "decoder.hmod")
    assert hone("show", "decoder.hmod", "--stage", "bytecode").stdout.count("= grow") == 4
    check_tokens(hone, "decoder.hmod", shape=(2, 3), count=2)


def test_mistakes_are_explained(hone, dense, decoder):
    for command in "tune", "bench":
        hone.refuses(command, "dense.onnx", "--generate", "4,4", saying="needs a decoder")
        hone.refuses(command, "decoder.onnx", "--generate", "4", saying="such as 512,128")
    flags = ["--generate", "4,4", "--dim", "seq=1"]
    hone.refuses("bench", "decoder.onnx", *flags, saying="leave out --dim")
