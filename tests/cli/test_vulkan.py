"""Whole programs on Vulkan's first device, under the validation layers."""

from pathlib import Path

import numpy as np
import pytest

MODEL = """
kernel convolution(x: f32[12, 12, 8], w: f32[3, 3, 8, 16]) -> (y: f32[10, 10, 16]) {
  y[i, j, k] = sum(x[i + r, j + s, c] * w[r, s, c, k] for r < 3, s < 3, c < 8)
}
fn main(x: f32[12, 12, 8], w: f32[3, 3, 8, 16], dense: f32[16, 24]) {
  return matmul(convolution(x, w), dense)
}"""


@pytest.fixture
def findings(hone):
    """Turns the layers on, and returns a function that gives all that they have reported."""
    log = hone.folder.parent / "validation.log"
    settings = log.with_name("vk_layer_settings.txt")
    settings.write_text(
        "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n"
        "khronos_validation.report_flags = error,warn,info\n"
        f"khronos_validation.log_filename = {log}\n"
        "khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT\n"
    )
    hone.env["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    hone.env["VK_LAYER_SETTINGS_PATH"] = str(settings)
    return log.read_text


def test_a_convolution_and_a_product_tune_through_a_thin_runner(hone, findings, lab):
    lab.add_runner("board", "--device", "vulkan", thin=True)
    Path("m.hone").write_text(MODEL)
    report = hone.json("tune", "m.hone", *lab.pool, "--trials", 6)
    assert (report["trials"], sum(report["failed"].values())) == (6, 0)
    hone("compile", "m.hone", *lab.pool, "--require-tuned", "-o", "m.hmod")
    assert b"\x03\x02\x23\x07" in Path("m.hmod").read_bytes()  # SPIR-V's magic number.

    random = np.random.default_rng(0)
    shapes = [(12, 12, 8), (3, 3, 8, 16), (16, 24)]
    x, w, dense = (random.standard_normal(shape, np.float32) for shape in shapes)
    np.savez("inputs.npz", x, w, dense)
    hone("run", "m.hmod", "inputs.npz", "--output-dir", "out")
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (0, 1))
    expected = np.einsum("ijcrs,rsck->ijk", windows, w) @ dense
    np.testing.assert_allclose(np.load("out/output_0.npy"), expected, atol=1e-3)
    assert hone.json("bench", "m.hmod", "--time", "1ms")["results"][0]["median_ms"] > 0
    assert "SYNCHRONIZATION_VALIDATION" in findings()
    assert "Validation Error" not in findings()
    assert "Validation Warning" not in findings()


def test_a_missing_device_is_named(hone):
    hone.refuses("target", "--target", "vulkan:9", saying="there is no vulkan:9")


def test_a_loop_that_lavapipe_cuts_short_fails_the_call(hone):
    if "cuts_loops" not in hone.json("target", "--target", "vulkan")["gpu"]:
        pytest.skip("this driver has no such limit")
    Path("m.hone").write_text("""
        kernel total(x: i32[n]) -> (y: i32[1]) loops { for i < n { y[0] += x[i] } }
        fn main(x: i32[n]) { return total(x) }""")
    run = ["run", "m.hone", "x.npy", "--target", "vulkan", "--output-dir", "out"]
    np.save("x.npy", np.ones(60_000, np.int32))
    hone(*run)
    assert np.load("out/output_0.npy").tolist() == [60_000]
    np.save("x.npy", np.ones(70_000, np.int32))
    hone.refuses(*run, saying="65,535 iterations")
