"""`al` and `bl`."""

import numpy as np
import pytest
import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al
from triton.compiler import CompilationError
from triton.language.extra.cann import libdevice

import tiletime

SPACES = al.ascend_address_space
X = np.linspace(0, 1, 256, dtype=np.float32)
SQUARES = (np.random.default_rng(1).standard_normal((2, 64, 64)) / 4).astype(np.float16)


def launch(kernel, **constants):
    out = np.zeros_like(X)
    kernel[(1,)](X, out, **constants)
    return out


def warnings(npu):
    return [finding.message for finding in npu.runs[-1].findings if finding.code == "scope"]


@triton.jit
def scoped(src, out, MODE: tl.constexpr):
    lane = tl.arange(0, 256)
    with al.scope(core_mode=MODE):
        doubled = tl.load(src + lane) * 2
    tl.store(out + lane, doubled + 1)


@pytest.mark.parametrize("mode", ["vector", "SIMD", "SIMT", "cube"])
def test_value_escapes_its_scope(each_npu, mode):
    np.testing.assert_array_equal(launch(scoped, MODE=mode), X * 2 + 1)
    assert warnings(each_npu) == ["element-wise work in a cube scope runs on the vector core"] * (mode == "cube")


def test_second_scope_of_a_kind_is_a_warning(npu):
    @triton.jit
    def nested(src, out):
        lane = tl.arange(0, 256)
        with al.scope(core_mode="vector"):
            with al.scope(core_mode="vector"):
                values = tl.load(src + lane)
            tl.store(out + lane, libdevice.tanh(values))

    np.testing.assert_allclose(launch(nested), np.tanh(X), atol=1e-6)
    assert warnings(npu) == ["the kernel has 2 vector scopes, and the vendor allows one"]


@triton.jit
def product_escapes(lhs, rhs, out, MODE: tl.constexpr):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    with al.scope(core_mode=MODE):
        product = tl.dot(tl.load(lhs + at), tl.load(rhs + at))
    with al.scope(core_mode="vector"):
        tl.store(out + at, tl.exp(product))


def test_product_reaches_the_vector_scope_on_the_950():
    out = np.zeros((64, 64), np.float32)
    with tiletime.device("ascend950pr") as npu:
        product_escapes[(1,)](*SQUARES, out, "cube")
    np.testing.assert_allclose(out, np.exp(SQUARES[0].astype(np.float32) @ SQUARES[1]), rtol=1e-4)
    assert any("reads only a literal keyword" in assumed.message for assumed in npu.runs[0].assumptions)


def test_product_that_the_910b_leaves_behind_is_explained(npu):
    with pytest.raises(tiletime.KernelFault, match=r"does not carry a `tl\.dot` out of its cube scope"):
        product_escapes[(1,)](*SQUARES, np.zeros((64, 64), np.float32), "cube")


def test_dot_in_a_vector_scope_is_lost(each_npu):
    with pytest.raises(tiletime.KernelFault, match=r"error\[scope\]: the compiler lost a `tl.dot`"):
        product_escapes[(1,)](*SQUARES, np.zeros((64, 64), np.float32), "vector")
    assert "a `tl.dot` in a vector scope needs the cube core" in warnings(each_npu)


def test_barrier_orders_the_blocks_of_a_launch(each_npu):
    @triton.jit
    def swap(src, mid, out):
        lane, block = tl.arange(0, 128), tl.program_id(0)
        tl.store(mid + block * 128 + lane, tl.load(src + block * 128 + lane) + 1)
        al.sync_block_all("all_vector", 2)
        tl.store(out + block * 128 + lane, tl.load(mid + (1 - block) * 128 + lane))

    mid, out = np.zeros((2, 256), np.float32)
    swap[(2,)](X, mid, out)
    np.testing.assert_array_equal(out, np.roll(X + 1, 128))


def test_names_that_the_wheel_keeps_on_tl(npu):
    @triton.jit
    def halves_swapped(src, out):
        lane = tl.arange(0, 256)
        values = tl.load(src + lane)
        al.compile_hint(values, "a_hint")
        low, high = al.extract_slice(values, [0], [128], [1]), al.extract_slice(values, [128], [128], [1])
        values = al.insert_slice(tl.zeros([256], tl.float32), low, [128], [128], [1])
        tl.store(out + lane, al.insert_slice(values, high, [0], [128], [1]) * al.sub_vec_num())

    np.testing.assert_array_equal(launch(halves_swapped), np.roll(X, 128) * 2)


@triton.jit
def parked(COUNT: tl.constexpr, SPACE: tl.constexpr):
    first = bl.to_buffer(tl.full((COUNT,), 0, tl.int64), SPACE)
    second = bl.alloc(tl.int8, [40], SPACE)  # noqa: F841
    tl.static_assert(first.shape[0] == COUNT)


@pytest.mark.parametrize("space", [None, "UB", "L1", "L0A", "L0B", "L0C"])
def test_named_buffers_are_shown_and_aligned(each_npu, space):
    parked[(1,)](256, space and getattr(SPACES, space))
    (run,) = each_npu.runs
    memory, note = space or "UB", "folded away by the compiler"
    assert run.buffers[0] == tiletime.BufferUse("first", memory, 2048, note)
    assert [(buffer.name, buffer.bytes) for buffer in run.buffers[1:]] == [("second", 40)]
    assert run.memories[memory].peak_bytes == 2048 + (512 if memory in ("L0A", "L0B") else 64)
    assert f"buffer `first`: 2,048 B in {memory}, {note}" in str(run)


def test_named_buffers_are_held_to_their_memory(npu):
    with pytest.raises(tiletime.KernelFault, match="L0A needs 66048 bytes, and ascend910b1 has 65536"):
        parked[(1,)](8192, SPACES.L0A)


def test_buffers_whose_lives_do_not_meet_share_their_memory(npu):
    @triton.jit
    def in_turn(src, out):
        lane = tl.arange(0, 256)
        values = tl.load(src + lane)
        for _ in tl.static_range(3):
            values = bl.to_tensor(bl.to_buffer(values + 1, al.ascend_address_space.L0B))
        tl.store(out + lane, values)

    np.testing.assert_array_equal(launch(in_turn), X + 1 + 1 + 1)
    (run,) = npu.runs
    assert run.memories["L0B"].peak_bytes == 1024


@triton.jit
def second_half(whole):
    return whole.subview([whole.shape[0] // 2], [whole.shape[0] // 2], [1])


def test_bound_buffer_passes_through_a_function(each_npu):
    @triton.jit
    def bound(src, out):
        held = bl.alloc(tl.float32, [256], al.ascend_address_space.UB, is_mem_unique=True)
        same = bl.to_buffer(tl.load(src + tl.arange(0, 256)) * 2, bind_buffer=held)
        tl.static_assert(same.type == held.type)
        tl.store(out + tl.arange(0, 128), bl.to_tensor(second_half(same)) + 1)

    np.testing.assert_array_equal(launch(bound)[:128], X[128:] * 2 + 1)
    assert each_npu.runs[0].buffers == [tiletime.BufferUse("held", "UB", 1024, None)]


def test_buffer_is_carried_by_a_loop_and_read_in_another_shape(each_npu):
    @triton.jit
    def carried(src, out):
        held, values = bl.alloc(tl.float32, [256], al.ascend_address_space.UB), tl.load(src + tl.arange(0, 256))
        for _ in range(tl.num_programs(0) + 1):
            held = bl.to_buffer(values * 2, bind_buffer=held)
            values = held.to_tensor(writable=False) + 1
        square = bl.to_tensor(bl.to_buffer(values), target_shape=[16, 16])
        tl.store(out + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :], square)

    np.testing.assert_array_equal(launch(carried), (X * 2 + 1) * 2 + 1)


def test_vector_scope_hands_a_fractal_tile_to_the_cube_scope_through_l1():
    @triton.jit
    def through_l1(lhs, rhs, out):
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        staged = bl.alloc(tl.float16, [4, 4, 16, 16], al.ascend_address_space.L1)
        with al.scope(core_mode="vector", disable_auto_sync=True):
            columns = tl.permute(tl.reshape(tl.load(lhs + at) * 2, (64, 4, 16)), (1, 0, 2))
            al.copy(bl.to_buffer(tl.reshape(columns, (4, 4, 16, 16)), al.ascend_address_space.UB), staged)
            al.sync_block_set("vector", "cube", 1, al.PIPE.PIPE_MTE3, al.PIPE.PIPE_MTE1)
        with al.scope(core_mode="cube"):
            al.sync_block_wait("vector", "cube", 1, al.PIPE.PIPE_MTE3, al.PIPE.PIPE_MTE1)
            tl.store(out + at, tl.dot(bl.to_tensor(staged, target_shape=[64, 64]), tl.load(rhs + at)))

    out = np.zeros((64, 64), np.float32)
    with tiletime.device("ascend950pr"):
        through_l1[(1,)](*SQUARES, out)
    np.testing.assert_allclose(out, 2 * SQUARES[0].astype(np.float32) @ SQUARES[1], atol=1e-4)


@triton.jit
def misuse(src, out, CASE: tl.constexpr):
    values, held = tl.load(src + tl.arange(0, 256)), bl.alloc(tl.float32, [16, 16], al.ascend_address_space.UB)
    if CASE == "core_mode must be":
        with al.scope(core_mode="matrix"):
            pass
    elif CASE == "the space must be":
        bl.to_buffer(values, "GM")
    elif CASE == "scalar type":
        bl.to_buffer(tl.load(src))
    elif CASE == "bind_buffer must be a buffer":
        bl.to_buffer(values, bind_buffer=values)
    elif CASE == "cannot be bound":
        bl.to_buffer(values, bind_buffer=held)
    elif CASE == "alloc int1":
        bl.alloc(tl.int1, [256])
    elif CASE == "32-bytes aligned":
        bl.subview(held, [0, 4], [8, 8], [1, 1])
    elif CASE == "leaves a buffer":
        bl.subview(held, [12, 0], [8, 16], [1, 1])
    elif CASE == "Unexpected pair":
        al.sync_block_wait("cube", "cube", 1)
    elif CASE == "receiver_pipe must be":
        al.sync_block_set("cube", "vector", 1, al.PIPE.PIPE_FIX)
    else:
        al.copy(held, held)


@pytest.mark.parametrize(
    "cause",
    [
        *("core_mode must be", "the space must be", "scalar type", "bind_buffer must be a buffer", "cannot be bound"),
        *("alloc int1", "32-bytes aligned", "leaves a buffer", "Unexpected pair", "receiver_pipe must be"),
        "only supported on Ascend910_95",
    ],
)
def test_misuse_is_refused_with_its_cause(npu, cause):
    with pytest.raises(CompilationError) as refusal:
        launch(misuse, CASE=cause)
    assert cause in refusal.value.error_message
    assert npu.runs[0].status == "not-compiled"


def test_extensions_are_refused_outside_a_kernel():
    with pytest.raises(ValueError, match=r"@triton\.jit"):
        bl.to_buffer(X, al.ascend_address_space.UB)
    with pytest.raises(RuntimeError, match="inside a Triton kernel"), al.scope(core_mode="cube"):
        pass
