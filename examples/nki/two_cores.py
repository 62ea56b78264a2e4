"""Two cores each sum half of the columns of a matrix, swap their sums, and normalise their halves."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def normalise_rows(x):
    me, width = nl.program_id(0), x.shape[1] // 2
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    half = nl.load(x[:, nl.ds(me * width, width)])
    ours = nl.sum(half, axis=1)
    theirs = nl.empty_like(ours)
    nisa.sendrecv(ours, theirs, send_to_rank=1 - me, recv_from_rank=1 - me, pipe_id=0)
    nisa.tensor_scalar(half, half, nl.multiply, nl.reciprocal(nl.add(ours, theirs)))
    nl.store(out[:, nl.ds(me * width, width)], half)
    return out


if __name__ == "__main__":
    x = np.random.default_rng(0).random((128, 2048), np.float32)
    np.testing.assert_allclose(normalise_rows[2](x), x / x.sum(axis=1, keepdims=True), rtol=1e-5)
