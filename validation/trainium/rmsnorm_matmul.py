"""`rmsnorm(x) @ w`, in the blocks of NKIBench's kernel."""

# mypy: allow-untyped-decorators
import neuronxcc.nki as nki
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import numpy as np
from launching import BANK, TILE, Tensor, main

WIDE = 2 * BANK
"""The elements in each row of most transfers."""


def transposed(tile: Tensor, eye: Tensor) -> Tensor:
    """The transpose, in PSUM."""
    return nisa.nc_matmul(tile, eye, is_moving_onezero=True, is_transpose=True)


def store_product(result: Tensor, stationaries: list[Tensor], movings: list[Tensor]) -> None:
    """Computes one row of tiles a bank at a time, and stores it in one transfer."""
    staged = nl.ndarray(result.shape, result.dtype)
    for first in range(0, result.shape[1], BANK):
        total = nl.zeros((TILE, BANK), np.float32, buffer=nl.psum)
        for stationary, moving in zip(stationaries, movings, strict=True):
            total += nisa.nc_matmul(stationary, moving[:, first : first + BANK])
        staged[:, first : first + BANK] = nl.copy(total)
    nl.store(result, staged)


def normalised_and_transposed(rows: Tensor, zero: Tensor, eye: Tensor) -> list[Tensor]:
    """The rows are loaded once for their mean square, and again to be scaled."""
    tile, halves = nl.load(rows), range(0, rows.shape[1], BANK)
    mean = nl.ndarray((TILE, 1), rows.dtype)
    for half in nl.affine_range(len(halves)):
        squares = nisa.activation(nl.square, tile[:, nl.ds(halves[half], BANK)], bias=zero)
        shares = nisa.tensor_scalar(squares, nl.multiply, 1 / rows.shape[1])
        mean[...] = nl.loop_reduce(nisa.tensor_reduce(nl.add, shares, [1]), nl.add, [half])
    factor = nisa.activation(nl.rsqrt, mean, bias=zero)
    tile, result = nl.load(rows), []
    for first in halves:
        scaled = nisa.tensor_scalar(tile[:, first : first + BANK], nl.multiply, factor)
        result += [nl.copy(transposed(scaled[:, k : k + TILE], eye)) for k in range(0, BANK, TILE)]
    return result


@nki.jit
def rmsnorm_matmul(x: Tensor, w: Tensor) -> Tensor:
    out = nl.ndarray((x.shape[0], w.shape[1]), x.dtype, buffer=nl.shared_hbm)
    zero, eye = nl.zeros((TILE, 1), x.dtype), nl.load(nl.shared_constant(np.identity(TILE, np.float32)))
    for top in range(0, x.shape[0], WIDE):
        lefts = {m: normalised_and_transposed(x[m : m + TILE, :], zero, eye) for m in range(top, top + WIDE, TILE)}
        for side in range(0, w.shape[1], WIDE):
            rights = [nl.load(w[k : k + TILE, side : side + WIDE]) for k in range(0, w.shape[0], TILE)]
            for m, left in lefts.items():
                store_product(out[m : m + TILE, side : side + WIDE], left, rights)
    return out


if __name__ == "__main__":
    main([rmsnorm_matmul], lambda m, n, k: [(m, k), (k, n)])
