"""Kernels for the cube core, alone and with the vector cores."""

import numpy as np
import triton
import triton.language as tl

random = np.random.default_rng(0)


def halves(*shape):
    return (random.standard_normal(shape) / 4).astype(np.float16)


@triton.jit
def matmul_kloop(lhs, rhs, out, M, N, K, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    m = tl.program_id(0) * TM + tl.arange(0, TM)
    n = tl.program_id(1) * TN + tl.arange(0, TN)
    total = tl.zeros((TM, TN), tl.float32)
    for k0 in range(0, K, TK):
        k = k0 + tl.arange(0, TK)
        x = tl.load(lhs + m[:, None] * K + k[None, :], mask=(m[:, None] < M) & (k[None, :] < K), other=0.0)
        w = tl.load(rhs + k[:, None] * N + n[None, :], mask=(k[:, None] < K) & (n[None, :] < N), other=0.0)
        total = tl.dot(x, w, total)
    tl.store(out + m[:, None] * N + n[None, :], total.to(tl.float16), mask=(m[:, None] < M) & (n[None, :] < N))


def check_matmul(**options):
    lhs, rhs, out = halves(200, 150), halves(150, 300), np.zeros((200, 300), np.float16)
    matmul_kloop[(2, 3)](lhs, rhs, out, 200, 300, 150, TM=128, TN=128, TK=64, **options)
    np.testing.assert_allclose(out, lhs.astype(np.float32) @ rhs, atol=4e-3)


@triton.jit
def matmul_int8(lhs, rhs, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    tl.store(out + at, tl.dot(tl.load(lhs + at), tl.load(rhs + at), out_dtype=tl.int32))


def check_int8():
    lhs, rhs = random.integers(-128, 128, (2, 64, 64), np.int8)
    out = np.zeros((64, 64), np.int32)
    matmul_int8[(1,)](lhs, rhs, out, S=64)
    np.testing.assert_array_equal(out, lhs.astype(np.int32) @ rhs)


@triton.jit
def matmul_silu(lhs, rhs, out, N: tl.constexpr, K: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    m = tl.program_id(0) * TM + tl.arange(0, TM)
    n = tl.program_id(1) * TN + tl.arange(0, TN)
    total = tl.zeros((TM, TN), tl.float32)
    for k0 in range(0, K, TK):
        k = k0 + tl.arange(0, TK)
        total = tl.dot(tl.load(lhs + m[:, None] * K + k[None, :]), tl.load(rhs + k[:, None] * N + n[None, :]), total)
    tl.store(out + m[:, None] * N + n[None, :], (total * tl.sigmoid(total)).to(tl.float16))


def check_silu():
    lhs, rhs, out = halves(128, 256), halves(256, 256), np.zeros((128, 256), np.float16)
    matmul_silu[(2, 4)](lhs, rhs, out, N=256, K=256, TM=64, TN=64, TK=64)
    product = lhs.astype(np.float32) @ rhs
    np.testing.assert_allclose(out, product / (1 + np.exp(-product)), atol=4e-3)


@triton.jit
def flash_attention(q, k, v, out, scale, SEQ: tl.constexpr, D: tl.constexpr, TQ: tl.constexpr, TKV: tl.constexpr):
    head = tl.program_id(1) * SEQ * D
    d = tl.arange(0, D)
    q_at = head + (tl.program_id(0) * TQ + tl.arange(0, TQ))[:, None] * D + d[None, :]
    queries = tl.load(q + q_at)
    peak = tl.full((TQ,), float("-inf"), tl.float32)
    mass = tl.zeros((TQ,), tl.float32)
    mix = tl.zeros((TQ, D), tl.float32)
    for start in range(0, SEQ, TKV):
        kv_at = head + (start + tl.arange(0, TKV))[:, None] * D + d[None, :]
        score = tl.dot(queries, tl.trans(tl.load(k + kv_at))) * scale
        new_peak = tl.maximum(peak, tl.max(score, 1))
        weight = tl.exp(score - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weight, 1)
        mix = mix * decay[:, None] + tl.dot(weight.to(tl.float16), tl.load(v + kv_at))
        peak = new_peak
    tl.store(out + q_at, (mix / mass[:, None]).to(tl.float16))


def check_attention():
    q, k, v = halves(3, 2, 256, 64)
    out = np.zeros_like(q)
    flash_attention[(4, 2)](q, k, v, out, 2.0, SEQ=256, D=64, TQ=64, TKV=64)
    weights = np.exp(2.0 * q.astype(np.float32) @ k.transpose(0, 2, 1))
    np.testing.assert_allclose(out, weights / weights.sum(2, keepdims=True) @ v, atol=1e-3)


if __name__ == "__main__":
    check_matmul()
    check_int8()
    check_silu()
    check_attention()
