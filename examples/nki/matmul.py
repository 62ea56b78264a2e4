"""Four matmuls, each of which moves less than the one before: the steps of AWS's tutorial.

All compute `a.T @ b`, since the Tensor engine contracts along the partitions. For another size, add `-- 2048`.
"""

import sys

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

M, K, N = 128, 128, 512
"""The largest tiles that one matmul takes."""


def grids(a, b):
    """The result, and the tiles of both operands and of it."""
    out = nl.ndarray((a.shape[1], b.shape[1]), a.dtype, nl.shared_hbm)
    return out, nl.tiles(a, tile_shape=(K, M)), nl.tiles(b, tile_shape=(K, N)), nl.tiles(out, tile_shape=(M, N))


def product(lefts, rights):
    total = nl.ndarray((M, N), nl.float32, nl.psum)
    for left, right in zip(lefts, rights, strict=True):
        nisa.nc_matmul(total, left, right)
    return total


@nki.jit
def tiled(a, b):
    """Loads both tiles for every multiply."""
    out, lefts, rights, results = grids(a, b)
    for m, n in np.ndindex(results.shape):
        left = (nl.load(tile.data) for tile in lefts[:, m])
        right = (nl.load(tile.data) for tile in rights[:, n])
        nl.store(results[m, n].data, product(left, right))
    return out


@nki.jit
def hoisted(a, b):
    """Loads each column of `a` once."""
    out, lefts, rights, results = grids(a, b)
    for m in range(results.shape[0]):
        left = [nl.load(tile.data) for tile in lefts[:, m]]
        for n in range(results.shape[1]):
            right = [nl.load(tile.data) for tile in rights[:, n]]
            nl.store(results[m, n].data, product(left, right))
    return out


@nki.jit
def blocked(a, b):
    """Works on 2 x 2 results at a time, which halves the loads of `b`."""
    out, lefts, rights, results = grids(a, b)
    for m in range(0, results.shape[0], 2):
        left = [[nl.load(tile.data) for tile in lefts[:, m + i]] for i in range(2)]
        for n in range(0, results.shape[1], 2):
            right = [[nl.load(tile.data) for tile in rights[:, n + j]] for j in range(2)]
            for i, j in np.ndindex(2, 2):
                nl.store(results[m + i, n + j].data, product(left[i], right[j]))
    return out


@nki.jit
def fully_blocked(a, b, depth=8):
    """Keeps a wide column of the result on chip, and adds `depth` tiles of the contraction to it at a time."""
    out, lefts, rights, results = grids(a, b)
    for n in range(0, results.shape[1], 2):
        sums = [nl.zeros((M, 2 * N), nl.float32) for _ in range(results.shape[0])]
        for k in range(0, lefts.shape[0], depth):
            right = [nl.load(row.data) for row in rights[k : k + depth, n : n + 2]]
            left = [nl.load(row.data) for row in lefts[k : k + depth]]
            for j, m in np.ndindex(2, len(sums)):
                rows, columns = nl.ds(m * M, M), nl.ds(j * N, N)
                part = product([row[:, rows] for row in left], [row[:, columns] for row in right])
                nisa.tensor_tensor(sums[m][:, columns], sums[m][:, columns], part, nl.add)
        for m, total in enumerate(sums):
            nl.store(results[m, n : n + 2].data, total)
    return out


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 256
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((size, columns), np.float32) for columns in (size, max(size, 2 * N)))
    for kernel in (tiled, hoisted, blocked, fully_blocked):
        np.testing.assert_allclose(kernel(a, b), a.T @ b, atol=1e-3)
