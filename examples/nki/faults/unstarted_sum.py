"""Every matmul of a sum accumulates, the first included, so it adds to whatever PSUM held."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def gram(x):
    total = nl.ndarray((128, 128), nl.float32, nl.psum)
    for start in range(0, x.shape[0], 128):
        tile = nl.load(x[start : start + 128])
        nisa.nc_matmul(total, tile, tile, accumulate=True)  # error: accumulator
    nl.store(x[:128], total)


gram(np.ones((256, 128), np.float32))
