"""Scales a matrix block by block, with grids in place of index arithmetic. The edges are ragged."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def scale_by_blocks(x, factor):
    out = nl.empty_like(x, buffer=nl.shared_hbm)
    sources = nl.blocks(x, tile_shape=(128, 256), block_shape=(2, 2))
    targets = nl.blocks(out, tile_shape=(128, 256), block_shape=(2, 2))
    for i in range(sources.shape[0]):
        for j in range(sources.shape[1]):
            source, target = sources[i, j], targets[i, j]
            # A block moves in one transfer, unless its rows of tiles differ in height.
            whole = source.is_data_representable
            for src, dst in [(source, target)] if whole else zip(nl.tiles(source), nl.tiles(target), strict=True):
                staging = nl.empty_like(src, buffer=nl.sbuf)
                nisa.dma_copy(staging.data, src.data)
                nisa.tensor_scalar(staging.data, staging.data, nl.multiply, factor)
                nisa.dma_copy(dst.data, staging.data)
    return out


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal((700, 1100), np.float32)
    np.testing.assert_array_equal(scale_by_blocks(x, 0.5), x * 0.5)
