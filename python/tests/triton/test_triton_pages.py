"""The ways in which the vendor's pages on `al.scope` and `bl.to_buffer` compile a kernel without launching it."""

import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al
from triton._C.libtriton import ir
from triton._C.libtriton.ascend import ir as ascend_ir
from triton.compiler import ASTSource, code_generator


class Options:
    num_warps, num_stages, num_ctas, cluster_dims, enable_fp_fusion, debug = 4, 3, 1, (1, 1, 1), True, False


@triton.jit
def nested(src, out, count, TILE: tl.constexpr):
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
    with al.scope(core_mode="vector", disable_auto_sync=True):
        with al.scope(core_mode="cube"):
            values = tl.load(src + lane, mask=lane < count)
        tl.store(out + lane, values + 1.0, mask=lane < count)


def test_the_front_end_alone_gives_scopes(npu):
    source, context = ASTSource(nested, {"src": "*fp32", "out": "*fp32", "count": "i32"}, {"TILE": 256}), ir.context()
    ir.load_dialects(context)
    ascend_ir.load_dialects(context)
    module = code_generator.ast_to_ttir(nested, source, context, Options(), {}, {})
    assert str(module).count("scope.scope") == 2


@triton.jit
def in_each_space():
    bl.to_buffer(tl.full((32, 2, 4), 0, dtype=tl.int64))
    bl.to_buffer(tl.full((32, 2, 4), 0, dtype=tl.int64), al.ascend_address_space.L1)
    bl.to_buffer(tl.full((32, 2, 4), 0, dtype=tl.int64), al.ascend_address_space.L0C)


def test_a_kernel_of_buffers_alone_compiles(each_npu):
    source, target = (
        ASTSource(fn=in_each_space, constants={}, signature={}),
        triton.runtime.driver.active.get_current_target(),
    )
    assert (
        "hivm"
        in triton.compile(src=source, target=target, options={"dump_ir": True, "optimization_level": 0}).asm["hivm"]
    )
