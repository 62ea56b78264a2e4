"""Transfers, and the instructions that join two cores."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from .. import operators
from ..dtypes import FORMATS, ITEMSIZE, SBUF, is_on_chip
from ..errors import NkiValidationError
from ..rules import require, require_generation, require_of_current_api, warn, warn_not_compiled
from ..tensor import NkiTensor
from ..trace import current, refusal
from . import constants
from .emit import NkiInstruction, emit, mode, tile

_TRANSPOSES = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}
_MAX_SOURCES = 16


def _indexed(view: NkiTensor, field: str, fields: dict[str, Any]) -> NkiTensor:
    """Hand the indices in SBUF that move `view` to the DMA engines, and return what is left of it."""
    found = view.indirection
    if not found or ("index_stride" in fields and not found.rows):
        return view
    strides = view.strides
    if found.rows:
        if "index_stride" in fields:
            raise NkiValidationError("a transfer cannot both gather and scatter")
        fields.update({field: found.rows, "index_stride": strides[0], "index_limit": found.row_count})
        rest, strides = found._replace(rows=None) if found.offsets else None, (0, *strides[1:])
    elif len(found.offsets) == 1 and isinstance(index := found.offsets[0][0], NkiTensor) and index.buffer is SBUF:
        _, stride, steps = found.offsets[0]
        fields.update({field: index, "index_stride": stride // ITEMSIZE[view.dtype], "index_limit": steps})
        rest = None
    else:
        return view
    return NkiTensor(view.storage, view.offset, view.shape, strides, view.dtype, rest)


def transfer_modes(oob_mode: Any = None, dge_mode: Any = None) -> dict[str, Any]:
    """The fields that say what a transfer does with a bad index, and what builds its descriptors."""
    return {"oob": mode(oob_mode, constants.oob_mode), "dge": mode(dge_mode, constants.dge_mode)}


def transfer(dst: NkiTensor, src: NkiTensor, name: str | None = None, **fields: Any) -> NkiInstruction:
    """Record a `dma_copy` of the simulator."""
    if tile(dst).dtype != tile(src).dtype and (FORMATS[dst.dtype].packed or FORMATS[src.dtype].packed):
        raise NkiValidationError(f"a DMA cannot cast {src.dtype} to {dst.dtype}")
    if not (fields or name or dst.indirection or src.indirection):
        trace = current()
        return NkiInstruction(trace, trace.record("dma_copy", {"dst": dst, "src": src}))
    if dst.indirection or src.indirection:
        require(fields.get("dge") != "none", "run-time addresses need `swdge` or `hwdge`")
    else:
        fields.pop("oob", None)  # Only an address that is found at run time can be skipped.
    if fields.get("priority") is not None:
        require_generation(4, "`priority`")
    if dst.indirection and dst.indirection.rows:
        dst = _indexed(dst, "scatter", fields)
    src = _indexed(src, "gather", fields)
    dst = _indexed(dst, "scatter", fields)
    return emit("dma_copy", name, "index_stride" in fields or "transpose" in fields, dst=dst, src=src, **fields)


def dma_copy(
    dst: NkiTensor,
    src: NkiTensor,
    priority: int | None = None,
    oob_mode: constants.oob_mode = constants.oob_mode.error,
    dge_mode: constants.dge_mode = constants.dge_mode.unknown,
    engine: constants.engine = constants.engine.unknown,
    name: str | None = None,
    *,
    dst_rmw_op: Any = None,
    unique_indices: bool = True,
) -> NkiInstruction:
    """Copy between HBM and SBUF, casting through fp32. Until NKI 0.3, `dst_rmw_op` made it add to `dst`."""
    if dst_rmw_op is not None:
        warn_not_compiled("`dst_rmw_op`", "use `nisa.dma_compute`")
        if operators.name_of(dst_rmw_op) != "add":
            raise refusal(f"`dst_rmw_op` with `{operators.name_of(dst_rmw_op)}`")
        return transfer(dst, src, name, accumulate=True, **transfer_modes(oob_mode, dge_mode))
    if priority is None and not (oob_mode or dge_mode or engine):
        return transfer(dst, src, name)
    modes, trigger = transfer_modes(oob_mode, dge_mode), mode(engine)
    require(trigger is None or modes["dge"] == "hwdge", "`engine` can only be given with `dge_mode=hwdge`")
    return transfer(dst, src, name, priority=priority, engine=trigger, **modes)


def dma_transpose(
    dst: NkiTensor,
    src: NkiTensor,
    axes: Sequence[int] | None = None,
    priority: int | None = None,
    dge_mode: constants.dge_mode = constants.dge_mode.unknown,
    oob_mode: constants.oob_mode = constants.oob_mode.error,
    name: str | None = None,
) -> NkiInstruction:
    """Copy into SBUF while the first and last axes change places."""
    shape = transposed_shape(tile(src).shape, axes)
    if tile(dst).shape != shape:
        raise NkiValidationError(f"the transpose of {src.shape} has the shape {shape}, but dst has {dst.shape}")
    modes = transfer_modes(oob_mode, dge_mode)
    require_of_current_api(modes["oob"] != "skip" or src.indirection, "`oob_mode.skip` needs an indirect `src`")
    if src.indirection and src.indirection.rows:
        require(src.indirection.rows.ndim == 2, "the indices of a gathering transpose have two axes")
    elif modes["dge"] == "swdge" and not src.indirection:
        warn_not_compiled("`swdge` for a transpose without indices", "leave `dge_mode` out")
    return transfer(dst, src, name, transpose=True, priority=priority, **modes)


def transposed_shape(shape: Sequence[int], axes: Sequence[int] | None) -> tuple[int, ...]:
    order = _TRANSPOSES.get(len(shape))
    if order is None or (axes is not None and tuple(axes) != order):
        raise NkiValidationError(f"a DMA transposes by one of {list(_TRANSPOSES.values())}, to match the rank")
    return tuple(shape[axis] for axis in order)


def _is_same(a: NkiTensor, b: NkiTensor) -> bool:
    return (a.storage, a.offset, a.shape, a.strides) == (b.storage, b.offset, b.shape, b.strides)


def dma_compute(
    dst: NkiTensor,
    srcs: Sequence[NkiTensor],
    reduce_op: Any,
    scales: Sequence[float] | None = None,
    unique_indices: bool = True,
    oob_mode: constants.oob_mode = constants.oob_mode.error,
    name: str | None = None,
) -> NkiInstruction:
    """Add several sources in the DMA engines."""
    if isinstance(reduce_op, list | tuple):
        reduce_op, scales = scales, reduce_op
        warn_not_compiled("`scales` before `reduce_op`", "swap the two")
    if operators.name_of(reduce_op) != "add" or any(scale != 1 for scale in scales or ()):
        raise NkiValidationError("`dma_compute` only adds, and every scale must be 1")
    if not 1 <= len(srcs) <= _MAX_SOURCES:
        raise NkiValidationError(f"`dma_compute` takes 1 to {_MAX_SOURCES} sources, not {len(srcs)}")
    require(scales is None or len(scales) == len(srcs), "`scales` has one entry for each source")
    others = [src for src in srcs if not _is_same(tile(src), tile(dst))]
    if any(view.indirection and view.indirection.rows for view in (dst, *srcs)):
        if len(srcs) != 2 or len(others) != 1 or not unique_indices:
            raise NkiValidationError("an indirect `dma_compute` adds one source to `dst`, at unique indices")
        moved, held = (dst, others[0]) if dst.indirection else (others[0], dst)
        is_legal = held.buffer is SBUF and not is_on_chip(moved.buffer)
        require(is_legal, "an indirect `dma_compute` has its indexed operand in HBM, and the other in SBUF")
        return transfer(dst, others[0], name, accumulate=True, **transfer_modes(oob_mode))
    require(transfer_modes(oob_mode)["oob"] != "skip", "`oob_mode.skip` needs an operand with `vector_offset`")
    for src in srcs[:-1]:
        transfer(dst, src, hold=True, dge="none")
    return transfer(dst, srcs[-1], name, dge="none")


def _require_two_cores(what: str) -> None:
    if current().place.grid != (2,):
        raise NkiValidationError(f"`{what}` needs a launch on two cores: kernel[2](...)")


def core_barrier(
    data: NkiTensor, cores: Sequence[int], engine: constants.engine = constants.engine.gpsimd, name: str | None = None
) -> NkiInstruction:
    """Order both cores' earlier accesses to `data` before their later ones."""
    _require_two_cores("core_barrier")
    if sorted(cores) != [0, 1]:
        raise NkiValidationError(f"`core_barrier` takes the cores (0, 1), not {cores}")
    if tile(data).storage.on_chip:
        warn("the `data` of a `core_barrier` must be in shared HBM", "name the tensor that both cores use")
    return emit("core_barrier", name, guarded=tile(data), engine=mode(engine) or "gpsimd")


def _exchange(src: NkiTensor, dst: NkiTensor, to: int, source: int, name: str | None, **fields: Any) -> NkiInstruction:
    _require_two_cores("sendrecv")
    if {to, source} - {0, 1}:
        raise NkiValidationError(f"the ranks of `sendrecv` are 0 and 1, not {to} and {source}")
    if tile(dst).shape != tile(src).shape:
        warn("`src` and `dst` of `sendrecv` must have the same shape", "reshape one of them")
    return emit("sendrecv", name, dst=tile(dst), src=tile(src), send_to=int(to), recv_from=int(source), **fields)


def sendrecv(
    src: NkiTensor,
    dst: NkiTensor,
    send_to_rank: int,
    recv_from_rank: int,
    pipe_id: int,
    dma_engine: constants.dma_engine = constants.dma_engine.dma,
    name: str | None = None,
) -> NkiInstruction:
    """Send a tile to a core's SBUF, and receive one."""
    pipe, own_dma = operator.index(pipe_id), dma_engine == constants.dma_engine.gpsimd_dma
    return _exchange(src, dst, send_to_rank, recv_from_rank, name, pipe_id=pipe, gpsimd_dma=own_dma)


def sendrecv_compute(
    src: NkiTensor, dst: NkiTensor, send_to_rank: int, recv_from_rank: int, reduce_op: Any, name: str | None = None
) -> NkiInstruction:
    """Send a tile, and combine the one that arrives with `dst`."""
    if not isinstance(src, NkiTensor):
        raise refusal("`sendrecv_compute` of several tiles")
    return _exchange(src, dst, send_to_rank, recv_from_rank, name, op=operators.alu(reduce_op))
