"""An engine's operand starts at partition 16. Only a DMA can start anywhere but at 0, 32, 64 or 96."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def add_halves(x):
    tile, total = nl.load(x), nl.ndarray((16, 512), nl.float32)
    nisa.tensor_tensor(total, tile[:16], tile[16:], nl.add)  # error: alignment
    nl.store(x[:16], total)


add_halves(np.ones((32, 512), np.float32))
