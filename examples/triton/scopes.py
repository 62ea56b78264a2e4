"""`al.scope` and `bl` buffers, as every chip has them."""

import numpy as np
import triton
import triton.extension.buffer.language as bl
import triton.language as tl
import triton.language.extra.cann.extension as al

random = np.random.default_rng(0)


def halves(*shape):
    return (random.standard_normal(shape) / 4).astype(np.float16)


@triton.jit
def manual_sync(lhs, rhs, mid, out, S: tl.constexpr):
    # The cube half writes `mid`, the vector half reads it back; the hand-off is spelled out.
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    tl.store(mid + at, tl.dot(tl.load(lhs + at), tl.load(rhs + at)))
    al.sync_block_set("cube", "vector", 3)
    al.sync_block_wait("cube", "vector", 3)
    tl.store(out + at, tl.exp(tl.load(mid + at)))


def check_manual_sync():
    lhs, rhs = halves(2, 64, 64)
    mid, out = np.zeros((2, 64, 64), np.float32)
    manual_sync[(1,)](lhs, rhs, mid, out, S=64, disable_auto_inject_block_sync=True)
    np.testing.assert_allclose(out, np.exp(lhs.astype(np.float32) @ rhs), rtol=1e-4)


@triton.jit
def scope_sync(lhs, rhs, mid, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    with al.scope(core_mode="cube"):
        tl.store(mid + at, tl.dot(tl.load(lhs + at), tl.load(rhs + at)))
        al.sync_block_set("cube", "vector", 3)
    with al.scope(core_mode="vector"):
        al.sync_block_wait("cube", "vector", 3)
        tl.store(out + at, tl.exp(tl.load(mid + at)))


def check_hand_over():
    lhs, rhs = halves(2, 64, 64)
    mid, out = np.zeros((2, 64, 64), np.float32)
    scope_sync[(1,)](lhs, rhs, mid, out, S=64)
    np.testing.assert_allclose(out, np.exp(lhs.astype(np.float32) @ rhs), rtol=1e-4)


@triton.jit
def pipelined(lhs, rhs, mid, out, S: tl.constexpr, STEPS: tl.constexpr, LOCKSTEP: tl.constexpr):
    """The vector cores work on one product while the cube core makes the next. With LOCKSTEP, they take turns."""
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    with al.scope(core_mode="cube", disable_auto_sync=True):
        for step in range(STEPS):
            tl.store(mid + step * S * S + at, tl.dot(tl.load(lhs + step * S * S + at), tl.load(rhs + at)))
            al.sync_block_set("cube", "vector", step % 2)
            if LOCKSTEP:
                al.sync_block_wait("vector", "cube", 2)
    with al.scope(core_mode="vector", disable_auto_sync=True):
        half = al.sub_vec_id().to(tl.int32) * (S * S // 2) + tl.arange(0, S * S // 2)
        for step in range(STEPS):
            al.sync_block_wait("cube", "vector", step % 2)
            tl.store(out + step * S * S + half, tl.exp(tl.load(mid + step * S * S + half)))
            if LOCKSTEP:
                al.sync_block_set("vector", "cube", 2)


def check_pipelined(lockstep=False):
    lhs, rhs = halves(8, 128, 128), halves(128, 128)
    mid, out = np.zeros((2, 8, 128, 128), np.float32)
    pipelined[(1,)](lhs, rhs, mid, out, S=128, STEPS=8, LOCKSTEP=lockstep)
    np.testing.assert_allclose(out, np.exp(lhs.astype(np.float32) @ rhs), rtol=1e-4)


@triton.jit
def to_buffer_round_trip(src, out, SPACE: tl.constexpr, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    held = bl.to_buffer(tl.exp(tl.load(src + at)), SPACE)
    tl.store(out + at, tl.exp(bl.to_tensor(held)))


def check_round_trip():
    src, out = random.random((64, 64), np.float32), np.zeros((64, 64), np.float32)
    to_buffer_round_trip[(1,)](src, out, SPACE=al.ascend_address_space.L1, S=64)
    np.testing.assert_allclose(out, np.exp(np.exp(src)), rtol=1e-5)


@triton.jit
def pick_rows(src, out, first, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    held = bl.alloc(tl.float32, [S, S], al.ascend_address_space.UB)
    bl.to_buffer(tl.load(src + at) * 2, bind_buffer=held)
    rows = bl.subview(held, [first, 0], [8, S], [1, 1])
    tl.store(out + tl.arange(0, 8)[:, None] * S + tl.arange(0, S)[None, :], rows.to_tensor() + 1)


def check_subview():
    src, out = random.random((64, 64), np.float32), np.zeros((8, 64), np.float32)
    pick_rows[(1,)](src, out, 5, S=64)
    np.testing.assert_array_equal(out, src[5:13] * 2 + 1)


if __name__ == "__main__":
    check_manual_sync()
    check_hand_over()
    check_pipelined()
    check_round_trip()
    check_subview()
