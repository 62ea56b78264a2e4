"""MX scales are loaded into partitions 0 to 15. The Tensor engine reads four from the start of each quadrant."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit(platform_target="trn3")
def gram(x, scales):
    data = nl.load(x.view(nl.float8_e4m3fn_x4))
    scale = nl.ndarray((128, 128), nl.uint8)
    nisa.dma_copy(scale[:16], scales)
    total = nl.ndarray((128, 128), nl.float32, nl.psum)
    nisa.nc_matmul_mx(total, data, data, scale, scale)  # error: mx-scale
    out = nl.ndarray((128, 128), nl.float32, nl.shared_hbm)
    nl.store(out, total)
    return out


gram(np.zeros((128, 128), np.uint32), np.full((16, 128), 127, np.uint8))
