"""An address counts bytes, but was worked out in elements, so the second tile lands on the first."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def add(x, y):
    left = nl.ndarray((128, 512), nl.float32, address=(0, 0))
    right = nl.ndarray((128, 512), nl.float32, address=(0, 512))
    nisa.dma_copy(left, x)
    nisa.dma_copy(right, y)  # error: overlap
    nl.store(x, nl.add(left, right))


add(np.ones((128, 512), np.float32), np.ones((128, 512), np.float32))
