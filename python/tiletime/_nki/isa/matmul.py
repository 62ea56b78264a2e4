"""The Tensor engine's instructions, and the quantisation that feeds it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NoReturn

from ..dtypes import FORMATS, PSUM
from ..errors import NkiValidationError
from ..tensor import NkiTensor
from ..trace import refusal
from . import constants
from .emit import NkiInstruction, emit, mode, tile

_ACCUMULATE = {None: None, False: "overwrite", True: "add"}
_SINGLE_ROW = constants.matmul_perf_mode.none


def _array_tile(position: Sequence[int] | None, size: Sequence[int] | None) -> dict[str, Any]:
    if not position and not size:
        return {}
    if not position or not size or len(position) != 2 or len(size) != 2:
        raise NkiValidationError("`tile_position` and `tile_size` come together, as (row, column) each")
    names = ("tile_row", "tile_col", "tile_rows", "tile_cols")
    return dict(zip(names, map(operator.index, (*position, *size)), strict=True))


def is_double_row(perf_mode: Any) -> bool:
    return perf_mode is not _SINGLE_ROW and (mode(perf_mode, constants.matmul_perf_mode) or "").startswith("double_row")


def nc_matmul(
    dst: NkiTensor,
    stationary: NkiTensor,
    moving: NkiTensor,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    accumulate: bool | None = None,
    tile_position: Sequence[int] = (),
    tile_size: Sequence[int] = (),
    perf_mode: Any = constants.matmul_perf_mode.none,
    name: str | None = None,
) -> NkiInstruction:
    """`dst = stationary.T @ moving`, added to what earlier matmuls wrote there unless `accumulate` says otherwise."""
    fields = _array_tile(tile_position, tile_size)
    if is_double_row(perf_mode):
        if not tile(stationary).shape[1:2] == tile(moving).shape[1:2] == (2,):
            raise NkiValidationError("double row takes operands of the shapes [K / 2, 2, M] and [K / 2, 2, N]")
        fields["double_row"] = True
    if is_transpose:
        fields.update(transpose=True, accumulate="overwrite")
    if accumulate is not None:
        fields["accumulate"] = _ACCUMULATE[accumulate]
    if is_stationary_onezero or is_moving_onezero:
        fields["onezero"] = True
    return emit("nc_matmul", name, dst=tile(dst), stationary=tile(stationary), moving=tile(moving), **fields)


def sparse_matmul(*operands: Any, **options: Any) -> NoReturn:
    raise refusal("`sparse_matmul`")


def _packed(view: NkiTensor) -> str:
    packed = FORMATS[tile(view).dtype].packed
    if packed is None:
        raise NkiValidationError(f"MX data has one of the `_x4` types, not {view.dtype}")
    return packed


def nc_matmul_mx(
    dst: NkiTensor,
    stationary: NkiTensor,
    moving: NkiTensor,
    stationary_scale: NkiTensor,
    moving_scale: NkiTensor,
    tile_position: Sequence[int] | None = None,
    tile_size: Sequence[int] | None = None,
    accumulate: bool | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """A matmul of packed fp8 or fp4, with a scale for each 32 values."""
    rows = _array_tile(tile_position, tile_size)
    if (rows.pop("tile_col", 0), rows.pop("tile_cols", 128)) != (0, 128):
        raise NkiValidationError("`nc_matmul_mx` tiles the array by rows only")
    return emit(
        "nc_matmul_mx",
        name,
        dst=tile(dst),
        stationary=stationary,
        moving=moving,
        stationary_scale=tile(stationary_scale),
        moving_scale=tile(moving_scale),
        stationary_type=_packed(stationary),
        moving_type=_packed(moving),
        accumulate=_ACCUMULATE[accumulate],
        **rows,
    )


def quantize_mx(dst: NkiTensor, src: NkiTensor, dst_scale: NkiTensor, name: str | None = None) -> NkiInstruction:
    """Round 16-bit floats to packed fp8, and write their scales."""
    return emit("quantize_mx", name, dst=dst, src=tile(src), dst_scale=tile(dst_scale), dst_type=_packed(dst))


def nc_transpose(
    dst: NkiTensor, data: NkiTensor, engine: constants.engine = constants.engine.unknown, name: str | None = None
) -> NkiInstruction:
    """Swap partitions with elements: on Tensor into PSUM, or else on Vector."""
    chosen = mode(engine) or ("tensor" if tile(dst).buffer is PSUM and tile(data).buffer is not PSUM else "vector")
    return emit("nc_transpose", name, dst=tile(dst), data=tile(data), engine=chosen)
