import shutil

import pytest

from bench.checks.ptx import assemble, without_names

pytestmark = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")

PRODUCT = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%s0,%s1,%s2,%s3}, %a, %a, 1,1,1,0,0;"
COMMIT = "wgmma.commit_group.sync.aligned;"


def two_products(name="twice", between=""):
    return f"""
        .version 8.0
        .target sm_90a
        .address_size 64
        .visible .entry {name}(.param .u64 {name}_param_0) {{
          .reg .b64 %a;
          .reg .f32 %s<4>;
          ld.param.u64 %a, [{name}_param_0];
          ld.global.v4.f32 {{%s0,%s1,%s2,%s3}}, [%a];
          wgmma.fence.sync.aligned;
          {PRODUCT} {between} {PRODUCT}
          {COMMIT}
          wgmma.wait_group.sync.aligned 0;
          st.global.v4.f32 [%a], {{%s0,%s1,%s2,%s3}};
          ret;
        }}"""


def test_sums_that_are_read_between_products_are_a_problem():
    assert assemble(two_products(), "sm_90a").problems == []
    read = "st.volatile.global.f32 [%a], %s0;"
    for between, word in [(read, "serialized"), (f"{COMMIT} {read}", "injected")]:
        assert word in assemble(two_products(between=between), "sm_90a").problems[0]
    assert "ptxas ended with" in assemble(two_products(), "sm_80").problems[0]


def test_only_names_are_ignored_in_comparing_code():
    assert without_names(two_products("first")) == without_names(two_products("other"))
    assert without_names(two_products()) != without_names(two_products(between="exit;"))


def test_each_form_of_a_model_is_assembled(checkout, save_dense):
    save_dense("dense.onnx")
    flags = ["--forms", "f32,f16,bf16,int8", "--architectures", "sm_90a"]
    lines = checkout.python(checkout.root / "scripts/check_ptx.py", "dense.onnx", *flags).stdout
    assert [line.split()[1] for line in lines.splitlines()] == flags[1].split(",")
