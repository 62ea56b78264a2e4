"""NKI kernels that the examples lack."""

import nki
import nki.isa as nisa
import nki.language as nl


@nki.jit
def softmax(x):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    for first in range(0, x.shape[0], 128):
        rows = nl.load(x[first : first + 128, :])
        weights = nl.exp(nl.subtract(rows, nl.max(rows, axis=1, keepdims=True)))
        scale = nl.reciprocal(nl.sum(weights, axis=1, keepdims=True))
        nl.store(out[first : first + 128, :], nl.multiply(weights, scale))
    return out


@nki.jit
def doubled_and_halved(x, turns):
    out, tile = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.load(x)
    twice = nl.ndarray(x.shape, x.dtype, nl.sbuf)
    for _ in range(turns):
        nisa.tensor_tensor(twice, tile, tile, nl.add)
        nisa.tensor_scalar(tile, twice, nl.multiply, 0.5)
    nl.store(out, tile)
    return out
