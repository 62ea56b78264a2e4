"""Causal attention for one head, a tile of queries at a time. It keeps all five engines busy."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def attention(q, k, v):
    """`q` and `k` are [dimension, position], and `v` is [position, dimension]."""
    dim, length = q.shape
    out = nl.ndarray(v.shape, v.dtype, nl.shared_hbm)
    keys = nl.load(k)
    values = [nl.load(v[start : start + 128]) for start in range(0, length, 128)]
    for start in range(0, length, 128):
        seen = start + 128
        queries = nl.load(q[:, start:seen])
        scores = nl.ndarray((128, seen), nl.float32)
        for first in range(0, seen, 512):
            part = slice(first, min(first + 512, seen))
            scores[:, part] = nl.matmul(queries, keys[:, part], transpose_x=True)
        diagonal = scores[:, start:]
        nisa.affine_select(diagonal, [[-1, 128]], 1, diagonal, -1e30, cmp_op=nl.greater_equal)

        bias = nl.multiply(nl.max(scores, axis=1), -(dim**-0.5))
        weights, total = nl.ndarray((128, seen), v.dtype), nl.ndarray((128, 1), nl.float32)
        nisa.activation_reduce(weights, nl.exp, scores, nl.add, total, bias=bias, scale=dim**-0.5)

        mixed = nl.ndarray((128, dim), nl.float32, nl.psum)
        for first in range(0, seen, 128):
            nisa.nc_matmul(mixed, nl.transpose(weights[:, first : first + 128]), values[first // 128])
        result = nl.ndarray((128, dim), v.dtype)
        nisa.tensor_scalar(result, mixed, nl.multiply, nl.reciprocal(total))
        nl.store(out[start:seen], result)
    return out


if __name__ == "__main__":
    q, k, v = np.random.default_rng(0).standard_normal((3, 640, 64), np.float32)
    scores = np.where(np.tri(640), q @ k.T / 8, -np.inf)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    expected = weights / weights.sum(axis=1, keepdims=True) @ v
    np.testing.assert_allclose(attention(q.T, k.T, v), expected, atol=1e-4)
