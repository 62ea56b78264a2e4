"""Instructions that search, sort, rearrange or draw random numbers."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ..._native import GPSIMD_PARTITIONS, QUADRANT
from ..errors import NkiValidationError
from ..rules import require, require_generation, require_of_current_api, warn
from ..tensor import NkiTensor
from .constants import engine as Engine
from .emit import NkiInstruction, Vector, emit, mode, optional_tile, real, tile, vector

KEEP = 255
"""The entry of a shuffle's mask that leaves its partition alone."""


def _check_axes(what: str, dst: NkiTensor, *searched: NkiTensor) -> None:
    fits = tile(dst).ndim == 2 and all(tile(view).ndim <= 3 for view in searched)
    require_of_current_api(fits, f"`{what}` takes tiles of three axes at most, and its `dst` has two")


def max8(dst: NkiTensor, src: NkiTensor, name: str | None = None) -> NkiInstruction:
    """The eight largest elements of each partition, largest first."""
    _check_axes("max8", dst, src)
    return emit("max8", name, dst=tile(dst), src=tile(src))


def nc_find_index8(dst: NkiTensor, data: NkiTensor, vals: NkiTensor, name: str | None = None) -> NkiInstruction:
    """The first positions of eight values in each partition."""
    _check_axes("nc_find_index8", dst, data, vals)
    return emit("nc_find_index8", name, dst=tile(dst), data=tile(data), values=tile(vals))


def nc_match_replace8(
    dst: NkiTensor,
    data: NkiTensor,
    vals: NkiTensor,
    imm: float,
    dst_idx: NkiTensor | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """Replace the first occurrence of each of eight values."""
    tiles = {"dst": tile(dst), "data": tile(data), "values": tile(vals), "dst_index": optional_tile(dst_idx)}
    return emit("nc_match_replace8", name, replacement=real(imm), **tiles)


def topk(
    val_dst: NkiTensor, idx_dst: NkiTensor, src: NkiTensor, n: int, name: str | None = None, *, sorted: bool = False
) -> NkiInstruction:
    """The largest of the `n` elements that each 16 partitions hold, which always come sorted here."""
    return emit("topk", name, dst=tile(val_dst), dst_index=tile(idx_dst), src=tile(src), n=operator.index(n))


def nc_stream_shuffle(
    dst: NkiTensor, src: NkiTensor, shuffle_mask: Sequence[int], name: str | None = None
) -> NkiInstruction:
    """Move partitions within each quadrant."""
    if len(shuffle_mask) != QUADRANT or any(not 0 <= entry < QUADRANT and entry != KEEP for entry in shuffle_mask):
        raise NkiValidationError(f"`shuffle_mask` has {QUADRANT} entries, each below {QUADRANT} or else {KEEP}")
    entries = bytes(map(int, shuffle_mask))
    words = {f"mask{at}": int.from_bytes(entries[8 * at : 8 * at + 8], "little", signed=True) for at in range(4)}
    return emit("nc_stream_shuffle", name, dst=tile(dst), src=tile(src), **words)


def nc_n_gather(dst: NkiTensor, data: NkiTensor, indices: NkiTensor, name: str | None = None) -> NkiInstruction:
    """Gather within each partition, by that partition's indices."""
    return emit("nc_n_gather", name, dst=tile(dst), data=tile(data), indices=tile(indices))


def local_gather(
    dst: NkiTensor,
    src_buffer: NkiTensor,
    index: NkiTensor,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """Gather within each partition, by indices that 16 partitions share."""
    run, columns = operator.index(num_elem_per_idx), tile(dst).size // dst.shape[0]
    held = tile(index).size // index.shape[0] * GPSIMD_PARTITIONS
    require((num_valid_indices or 0) <= held, f"`num_valid_indices` is more than the {held} indices of a core")
    if (num_valid_indices or held) * run != columns:
        message = "AWS's compiler ignores `num_elem_per_idx` unless the valid indices fill `dst` exactly"
        warn(message, "make `num_valid_indices * num_elem_per_idx` the elements in a partition of `dst`")
    if num_valid_indices is not None and num_valid_indices * run < columns:
        dst = dst.reshape((dst.shape[0], columns))[:, : num_valid_indices * run]
    return emit("local_gather", name, dst=dst, data=tile(src_buffer), indices=tile(index), run=run)


def nonzero_with_count(
    dst: NkiTensor, src: NkiTensor, index_offset: int = 0, padding_val: int = -1, name: str | None = None
) -> NkiInstruction:
    """The positions that are not zero, then padding, then their count."""
    numbers = {"offset": real(operator.index(index_offset)), "padding": real(operator.index(padding_val))}
    return emit("nonzero_with_count", name, dst=tile(dst), src=tile(src), **numbers)


def sequence_bounds(dst: NkiTensor, segment_ids: NkiTensor, name: str | None = None) -> NkiInstruction:
    """The start of each element's run of equal ids, then each one's end."""
    return emit("sequence_bounds", name, dst=tile(dst), ids=tile(segment_ids))


def dropout(dst: NkiTensor, data: NkiTensor, prob: Vector, name: str | None = None) -> NkiInstruction:
    """Set elements to zero at random."""
    return emit("dropout", name, dst=tile(dst), data=tile(data), probability=vector(prob))


def rng(dst: NkiTensor, engine: Engine = Engine.vector, name: str | None = None) -> NkiInstruction:
    """Random bits."""
    return emit("rng", name, dst=tile(dst), engine=mode(engine) or "vector")


def rand2(dst: NkiTensor, min: Vector, max: Vector, name: str | None = None) -> NkiInstruction:
    """Uniform values from `min` to `max`."""
    return emit("rng", name, dst=tile(dst), uniform=True, min=vector(min), max=vector(max), engine="vector")


def set_rng_seed(src_seeds: NkiTensor, name: str | None = None) -> NkiInstruction:
    """Seed the Vector engine's generators from one element."""
    require(tile(src_seeds).size == 1, f"the seed is one element, not the shape {src_seeds.shape}")
    return emit("rand_set_state", name, seeds=src_seeds, engine="vector")


def rand_set_state(src_seeds: NkiTensor, engine: Engine = Engine.gpsimd, name: str | None = None) -> NkiInstruction:
    """Set the state of an engine's generators."""
    require_generation(3, "`rand_set_state`")
    require(tile(src_seeds).ndim == 2 and src_seeds.size > 1, "a state has 6 or 24 elements in each partition")
    return emit("rand_set_state", name, seeds=tile(src_seeds), engine=mode(engine) or "gpsimd")


def rand_get_state(dst: NkiTensor, engine: Engine = Engine.gpsimd, name: str | None = None) -> NkiInstruction:
    """Write the state of an engine's generators."""
    require(tile(dst).ndim == 2, "the tile for a state has two axes")
    return emit("rand_get_state", name, dst=tile(dst), engine=mode(engine) or "gpsimd")
