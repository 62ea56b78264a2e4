"""The 950's moves between on-chip memories. Run it with `--chip ascend950pr`."""

import numpy as np
import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al

random = np.random.default_rng(0)


def halves(*shape):
    return (random.standard_normal(shape) / 4).astype(np.float16)


@triton.jit
def scope_fixpipe(lhs, rhs, out, S: tl.constexpr):  # 950 only
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    landing = bl.alloc(tl.float32, [S, S], al.ascend_address_space.UB)
    with al.scope(core_mode="cube"):
        al.fixpipe(tl.dot(tl.load(lhs + at), tl.load(rhs + at)), landing)
        al.sync_block_set("cube", "vector", 3, al.PIPE.PIPE_FIX, al.PIPE.PIPE_V)
    with al.scope(core_mode="vector"):
        al.sync_block_wait("cube", "vector", 3, al.PIPE.PIPE_FIX, al.PIPE.PIPE_V)
        tl.store(out + at, tl.exp(bl.to_tensor(landing)))


def check_fixpipe():
    lhs, rhs = halves(2, 64, 64)
    out = np.zeros((64, 64), np.float32)
    scope_fixpipe[(1,)](lhs, rhs, out, S=64)
    np.testing.assert_allclose(out, np.exp(lhs.astype(np.float32) @ rhs), rtol=1e-4)


@triton.jit
def split_fixpipe(lhs, rhs, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    half = bl.alloc(tl.float32, [S // 2, S], al.ascend_address_space.UB)
    with al.scope(core_mode="cube", disable_auto_sync=True):
        al.fixpipe(tl.dot(tl.load(lhs + at), tl.load(rhs + at)), half, dual_dst_mode=al.FixpipeDualDstMode.ROW_SPLIT)
        al.sync_block_set("cube", "vector", 3, al.PIPE.PIPE_FIX, al.PIPE.PIPE_V)
    with al.scope(core_mode="vector", disable_auto_sync=True):
        al.sync_block_wait("cube", "vector", 3, al.PIPE.PIPE_FIX, al.PIPE.PIPE_V)
        rows = al.sub_vec_id().to(tl.int32) * (S // 2) + tl.arange(0, S // 2)
        tl.store(out + rows[:, None] * S + tl.arange(0, S)[None, :], tl.exp(bl.to_tensor(half)))


def check_split_fixpipe():
    lhs, rhs = halves(2, 64, 64)
    out = np.zeros((64, 64), np.float32)
    split_fixpipe[(1,)](lhs, rhs, out, S=64)
    np.testing.assert_allclose(out, np.exp(lhs.astype(np.float32) @ rhs), rtol=1e-4)


@triton.jit
def copy_ub_ub(src, out, S: tl.constexpr):  # 950 only
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    held = bl.alloc(tl.float32, [S, S], al.ascend_address_space.UB)
    al.copy(bl.to_buffer(tl.exp(tl.load(src + at)), al.ascend_address_space.UB), held)
    tl.store(out + at, tl.exp(bl.to_tensor(held)))


def check_copy():
    src, out = random.random((64, 64), np.float32), np.zeros((64, 64), np.float32)
    copy_ub_ub[(1,)](src, out, S=64)
    np.testing.assert_allclose(out, np.exp(np.exp(src)), rtol=1e-5)


if __name__ == "__main__":
    check_fixpipe()
    check_split_fixpipe()
    check_copy()
