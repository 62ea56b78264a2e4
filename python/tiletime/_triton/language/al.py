"""`triton.language.extra.cann.extension`: scopes, flags between cores, and the 950's direct moves."""

from __future__ import annotations

import enum
from typing import Any

import triton.language as tl
from triton.language.extra.ascend import libdevice

from .bl import address_space as ascend_address_space
from .bl import type_of_buffer
from .building import builtin, mark, number_word, plain, visible

# The wheel has these, under older names.
cast, compile_hint, flip, multibuffer, parallel = tl.cast, tl.compile_hint, tl.flip, tl.multibuffer, tl.parallel
extract_slice, get_element, insert_slice, sort = tl.extract_slice, tl.get_element, tl.insert_slice, tl.sort
atan2, finitef, isfinited = tl.math.atan2, tl.math.finitef, tl.math.isfinited
gather_out_to_ub, index_put = libdevice.gather_out_to_ub, libdevice.index_put
index_select_simd = libdevice.index_select_simd

__all__ = [
    *("CORE", "MODE", "PIPE", "SYNC_IN_VF", "FixpipeDMAMode", "FixpipeDualDstMode", "ascend_address_space", "scope"),
    *("copy", "copy_from_ub_to_l1", "debug_barrier", "fixpipe", "sub_vec_id", "sub_vec_num"),
    *("sync_block_all", "sync_block_set", "sync_block_wait"),
    *("cast", "compile_hint", "flip", "multibuffer", "parallel", "extract_slice", "get_element", "insert_slice"),
    *("sort", "atan2", "finitef", "isfinited", "gather_out_to_ub", "index_put", "index_select_simd"),
]

_CORES = {"cube": "cube", "vector": "vector", "SIMD": "vector", "SIMT": "vector"}
_EVENTS = range(16)
_VECTORS_PER_CUBE = 2


class _Choice(enum.Enum):
    def __repr__(self) -> str:
        """This goes into the symbol of a function that takes one."""
        return self.name


def _choices(name: str, members: str) -> Any:
    return visible(_Choice(name, members))  # type: ignore[call-arg, type-var]  # This is Enum's functional form.


PIPE = _choices("PIPE", "PIPE_S PIPE_V PIPE_M PIPE_MTE1 PIPE_MTE2 PIPE_MTE3 PIPE_ALL PIPE_FIX")
CORE = _choices("CORE", "VECTOR CUBE CUBE_OR_VECTOR CUBE_AND_VECTOR")
MODE = _choices("MODE", "SIMD SIMT MIX")
FixpipeDMAMode = _choices("FixpipeDMAMode", "NZ2DN NZ2ND NZ2NZ")
FixpipeDualDstMode = _choices("FixpipeDualDstMode", "NO_DUAL COLUMN_SPLIT ROW_SPLIT")
SYNC_IN_VF = _choices(
    "SYNC_IN_VF", "VV_ALL VST_VLD VLD_VST VST_VST VS_ALL VST_LD VLD_ST VST_ST SV_ALL ST_VLD LD_VST ST_VST"
)


def _chosen(what: str, given: Any, kind: Any) -> str:
    if not isinstance(plain(given), kind):
        raise TypeError(f"{what} must be a member of al.{kind.__name__}, not {plain(given)!r}")
    return str(plain(given).name)


@visible
class scope:
    """`with al.scope(core_mode=...)` puts its body on one kind of core. The cube and vector scopes run in parallel."""

    def __init__(self, core_mode: Any = None, disable_auto_sync: Any = False, **hints: Any) -> None:
        mode = plain(core_mode)
        self.disable_auto_sync = bool(plain(disable_auto_sync))
        if not (isinstance(mode, str) and mode in _CORES) and not (mode is None and (hints or self.disable_auto_sync)):
            raise ValueError(f'core_mode must be "cube", "vector", "SIMD" or "SIMT", not {mode!r}')
        self.core = "any" if mode is None else _CORES[mode]

    def __enter__(self) -> None:
        raise RuntimeError("al.scope can only be used inside a kernel. Did you forget to add @triton.jit?")

    def __exit__(self, *exception: object) -> None:
        pass


def _event(builder: Any, event_id: Any) -> str:
    event = plain(event_id)
    if isinstance(event, int) and event not in _EVENTS:
        raise ValueError(f"event_id must be from {_EVENTS[0]} to {_EVENTS[-1]}, not {event}")
    return number_word(builder, "event_id", event)


def _flag(builder: Any, action: str, ends: list[Any], event_id: Any, pipes: list[Any]) -> None:
    if ends not in (["cube", "vector"], ["vector", "cube"]):
        raise ValueError(f'a flag goes from "cube" to "vector" or back, not from {ends[0]!r} to {ends[1]!r}')
    if pipes == [None, None]:
        pipes = [PIPE.PIPE_FIX if ends[0] == "cube" else PIPE.PIPE_MTE3, PIPE.PIPE_MTE2]
    names = _chosen("sender_pipe", pipes[0], PIPE), _chosen("receiver_pipe", pipes[1], PIPE)
    mark(builder, "flag", action, ends[action == "wait"], *names, _event(builder, event_id))


@builtin
def sync_block_set(
    sender: Any, receiver: Any, event_id: Any, sender_pipe: Any = None, receiver_pipe: Any = None, _builder: Any = None
) -> None:
    """The sender sets a flag once the earlier work of its pipe is done."""
    _flag(_builder, "set", plain([sender, receiver]), event_id, plain([sender_pipe, receiver_pipe]))


@builtin
def sync_block_wait(
    sender: Any, receiver: Any, event_id: Any, sender_pipe: Any = None, receiver_pipe: Any = None, _builder: Any = None
) -> None:
    """The receiver's pipe waits for the flag."""
    _flag(_builder, "wait", plain([sender, receiver]), event_id, plain([sender_pipe, receiver_pipe]))


@builtin
def sync_block_all(mode: Any, event_id: Any, _builder: Any = None) -> None:
    """A barrier across all cores of the launch, across those of one kind, or across a block's vector cores."""
    modes = ("all", "all_cube", "all_vector", "all_sub_vector")
    if plain(mode) not in modes:
        raise ValueError(f"the mode must be one of {', '.join(modes)}, not {plain(mode)!r}")
    if not isinstance(plain(event_id), int):
        raise TypeError("the event_id of a barrier must be known when compiling")
    mark(_builder, "all", plain(mode), _event(_builder, event_id))


@builtin
def sub_vec_id(_builder: Any = None) -> Any:
    """Which of its block's vector cores this is."""
    op = _builder.create_inline_asm("sub_vec_id", "", [], [_builder.get_int64_ty()], False, 1)
    return tl.tensor(op.get_result(0), tl.int64)


@builtin
def sub_vec_num(_builder: Any = None) -> Any:
    """How many vector cores go with one cube core."""
    return tl.constexpr(_VECTORS_PER_CUBE)


@builtin
def debug_barrier(sync_mode: Any, _builder: Any = None) -> None:
    """Orders the loads and stores within a vector function."""
    mark(_builder, "barrier", _chosen("sync_mode", sync_mode, SYNC_IN_VF))


def _require_direct_paths(builder: Any, name: str) -> None:
    # Scripts that only print IR pass options of their own, which name no chip.
    if not getattr(builder.options, "compile_on_910_95", True):
        raise RuntimeError(f"al.{name} needs an Ascend 950")


@builtin
def fixpipe(
    src: Any,
    dst: Any,
    dma_mode: Any = FixpipeDMAMode.NZ2ND,
    dual_dst_mode: Any = FixpipeDualDstMode.NO_DUAL,
    _builder: Any = None,
) -> None:
    """Move a dot's result from L0C straight into a buffer in UB, whole or halved between the two vector cores."""
    _require_direct_paths(_builder, "fixpipe")
    held, layout = type_of_buffer("dst", dst), _chosen("dma_mode", dma_mode, FixpipeDMAMode)
    split = _chosen("dual_dst_mode", dual_dst_mode, FixpipeDualDstMode)
    if not isinstance(src, tl.tensor) or not src.type.is_block():
        raise TypeError(f"src must be a tensor, not {plain(src)}")
    if held.space is not ascend_address_space.UB:
        raise TypeError("dst must be a buffer in UB")
    if len(held.shape) == 2 and (bits := held.element_ty.primitive_bitwidth) in (16, 32):
        rows = 256 // bits if layout == "NZ2DN" else 1
        columns = 16 if bits == 16 else 32 if split == "COLUMN_SPLIT" else 8 if layout == "NZ2ND" else 16
        if held.shape[0] % rows or held.shape[1] % columns:
            raise ValueError(f"the shape of dst must be a multiple of [{rows}, {columns}], not {held.shape}")
    mark(_builder, "fixpipe", held.key, "normal" if layout == "NZ2NZ" else layout.lower(), split, on=src)


def _copy(builder: Any, src: Any, dst: Any, *spaces: ascend_address_space) -> None:
    _require_direct_paths(builder, "copy")
    source, destination = type_of_buffer("src", src), type_of_buffer("dst", dst)
    if (source.shape, source.element_ty) != (destination.shape, destination.element_ty):
        raise TypeError(f"src and dst must have the same shape and type, unlike {source} and {destination}")
    if source.space is not ascend_address_space.UB or destination.space not in spaces:
        raise TypeError(f"src must be in UB, and dst in {' or '.join(space.name for space in spaces)}")
    mark(builder, "copy", source.key, destination.key)


@builtin
def copy(src: Any, dst: Any, _builder: Any = None) -> None:
    """Copy a buffer in UB to one in UB or L1."""
    _copy(_builder, src, dst, ascend_address_space.UB, ascend_address_space.L1)


@builtin
def copy_from_ub_to_l1(src: Any, dst: Any, _builder: Any = None) -> None:
    """The older name of `copy`."""
    _copy(_builder, src, dst, ascend_address_space.L1)
