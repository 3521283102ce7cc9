import shutil

import pytest

from bench.harness.ptxas import assemble, count_instructions

LISTING = """
        /*0000*/                   MOV R1, RZ ;
.L_x_0:
        /*0010*/                   MOV R2, RZ ;
.L_x_1:
        /*0020*/                   IADD3 R2, R2, 0x1, RZ ;
        /*0030*/               @P0 BRA `(.L_x_1) ;
        /*0040*/               @P1 BRA `(.L_x_2) ;
        /*0050*/              @!P2 BRA `(.L_x_0) ;
.L_x_2:
        /*0060*/                   EXIT ;
.L_x_3:
        /*0070*/                   BRA `(.L_x_3);
        /*0080*/                   NOP;
"""

PTX = """
.version 7.8
.target sm_90
.address_size 64
.visible .entry idle() { ret; }
.visible .entry chase(.param .u64 start) {
  .reg .b64 %next;
  .reg .pred %more;
  ld.param.u64 %next, [start];
again:
  ld.volatile.global.u64 %next, [%next];
  setp.ne.u64 %more, %next, 0;
  @%more bra again;
  ret;
}
"""


def test_only_branches_back_make_loops_and_padding_does_not_count():
    assert count_instructions(LISTING) == (7, (2, 5))


@pytest.mark.skipif(not all(map(shutil.which, ["ptxas", "nvdisasm"])), reason="needs CUDA's tools")
def test_each_entry_point_is_counted_apart():
    launches = assemble(PTX)
    assert {name: len(each.loops) for name, each in launches.items()} == {"idle": 0, "chase": 1}
    assert launches["idle"].instructions < launches["chase"].instructions
    assert launches["chase"].registers > 0
