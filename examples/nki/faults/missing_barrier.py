"""Each core reads what the other wrote to shared HBM, with no `core_barrier` between."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def swap_halves(x):
    me = nl.program_id(0)
    mailbox, out = nl.empty_like(x, buffer=nl.shared_hbm), nl.empty_like(x, buffer=nl.shared_hbm)
    nl.store(mailbox[me], nl.load(x[me]))
    theirs = nl.ndarray(x.shape[1:], x.dtype)
    nisa.dma_copy(theirs, mailbox[1 - me])  # error: race
    nl.store(out[me], theirs)
    return out


swap_halves[2](np.ones((2, 128, 512), np.float32))
