"""A tile is placed by hand so that it ends beyond the part of SBUF that a kernel may use."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def double(x):
    last = nl.tile_size.sbuf_fmax_bytes - 1024
    tile = nl.ndarray((128, 512), nl.float32, address=(0, last))  # error: capacity
    nisa.dma_copy(tile, x)
    nl.store(x, nl.multiply(tile, 2.0))


double(np.ones((128, 512), np.float32))
