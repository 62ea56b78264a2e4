"""Instructions that stream each partition through the lanes of Vector, Scalar or GpSimd."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from .. import operators
from ..dtypes import FORMATS, is_integer
from ..errors import NkiValidationError
from ..operators import alu
from ..rules import require, require_generation, require_of_current_api, warn_not_compiled
from ..tensor import NkiTensor
from ..trace import current
from .constants import engine as Engine
from .constants import reduce_cmd as Command
from .emit import NkiInstruction, Vector, copy_indirectly, emit, mode, real, reduction, tile, vector

FP32_MIN = -3.4028234663852886e38
_STAGE_FIELDS = ("op0", "operand0", "reverse0"), ("op1", "operand1", "reverse1")
_ACTIVATE2_PAIRS = (
    ("multiply", "add"),
    ("multiply", "subtract"),
    ("multiply", "bypass"),
    ("add", "bypass"),
    ("subtract", "bypass"),
    ("bypass", "bypass"),
)


def tensor_copy(
    dst: NkiTensor, src: NkiTensor, engine: Engine = Engine.unknown, name: str | None = None, *, dtype: Any = None
) -> NkiInstruction:
    """Copy on chip, casting through fp32. Kernels for NKI 0.2 pass a `dtype`, but that of `dst` decides."""
    if dtype is not None:
        warn_not_compiled("`dtype` in an instruction", "leave it out; the type of `dst` decides")
    if engine and mode(engine) == "scalar" and current().target.generation < 3:
        require_of_current_api(False, "on NeuronCore-v2, Scalar has no `tensor_copy`; use `activation` with `nl.copy`")
    if not (tile(dst).indirection or tile(src).indirection):
        return emit("tensor_copy", name, dst=dst, src=tile(src), engine=mode(engine))
    if any(view.indirection and view.indirection.columns for view in (dst, tile(src))):
        require(mode(engine) != "gpsimd", "an indirect `tensor_copy` runs on Vector or Scalar")
        return copy_indirectly(dst, src, name, engine=mode(engine))
    return emit("tensor_copy", name, dst=dst, src=src, engine=mode(engine), dynamic=True)


def memset(dst: NkiTensor, value: float, engine: Engine = Engine.unknown, name: str | None = None) -> NkiInstruction:
    """Set every element to one value."""
    if FORMATS[tile(dst).dtype].packed and value != 0:
        raise NkiValidationError(f"a tile of {dst.dtype} can only be set to 0")
    if isinstance(value, float) and is_integer(dst.dtype):
        warn_not_compiled(f"a float as the value of a tile of {dst.dtype}", "give an integer")
    return emit("memset", name, dst=dst, value=real(value), engine=mode(engine))


def tensor_copy_predicated(
    dst: NkiTensor, src: Vector, predicate: NkiTensor, reverse_pred: bool = False, name: str | None = None
) -> NkiInstruction:
    """Copy where the predicate is not zero, and leave the rest."""
    fields = {"dst": tile(dst), "src": vector(src), "predicate": tile(predicate), "reverse": bool(reverse_pred)}
    return emit("tensor_copy_predicated", name, **fields)


def tensor_tensor(
    dst: NkiTensor,
    data1: NkiTensor,
    data2: NkiTensor,
    op: Any,
    engine: Engine = Engine.unknown,
    name: str | None = None,
) -> NkiInstruction:
    """`data1 op data2`."""
    return emit(
        "tensor_tensor", name, dst=tile(dst), data1=tile(data1), data2=tile(data2), op=alu(op), engine=mode(engine)
    )


def _stage(number: int, op: Any, operand: Any, reverse: bool) -> dict[str, Any]:
    if op is None:
        require(number and operand is None, f"`operand{number}` needs `op{number}`")
        return {}
    name = alu(op)
    if operand is None and name in operators.BINARY:
        raise NkiValidationError(f"`{name}` needs operand{number}")
    op_field, operand_field, reverse_field = _STAGE_FIELDS[number]
    return {op_field: name, operand_field: vector(operand), reverse_field: bool(reverse) or None}


def tensor_scalar(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Any,
    operand0: Vector | None = None,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Vector | None = None,
    reverse1: bool = False,
    engine: Engine = Engine.unknown,
    name: str | None = None,
) -> NkiInstruction:
    """`(data op0 operand0) op1 operand1`, with one of each operand for a partition."""
    stages, chosen = _stage(0, op0, operand0, reverse0), mode(engine)
    if op1 is not None or operand1 is not None:
        stages |= _stage(1, op1, operand1, reverse1)
    if chosen == "gpsimd":
        require_of_current_api(stages["op0"] == "rsqrt", "`tensor_scalar` can be sent to GpSimd only for `rsqrt`")
    return emit("tensor_scalar", name, dst=tile(dst), data=tile(data), engine=chosen, **stages)


def tensor_scalar_reduce(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Any,
    operand0: Vector | None,
    reduce_op: Any,
    reduce_res: NkiTensor | None = None,
    reverse0: bool = False,
    reduce_cmd: Command = Command.reset_reduce,
    reduce_init: Vector | None = None,
    reduce_res_negate: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """`data op0 operand0`, which is also folded along each partition."""
    command = mode(reduce_cmd, Command)
    require(command not in ("idle", "reset"), "`reduce_cmd` must be `reset_reduce`, `reduce` or `load_reduce`")
    require((command == "load_reduce") == (reduce_init is not None), "`reduce_init` and `load_reduce` go together")
    fields = _stage(0, op0, operand0, reverse0) | reduction(reduce_cmd, reduce_op, reduce_res, reduce_init)
    negate = bool(reduce_res_negate)
    return emit("tensor_scalar", name, dst=tile(dst), data=tile(data), engine="vector", negate=negate, **fields)


def scalar_tensor_tensor(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Any,
    operand0: Vector,
    op1: Any,
    operand1: NkiTensor,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
    *,
    reduce_op: Any = None,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Command = Command.idle,
    dtype: Any = None,
) -> NkiInstruction:
    """`(data op0 operand0) op1 operand1`, where `operand1` is a whole tile. For `dtype`, see `tensor_copy`."""
    if dtype is not None:
        warn_not_compiled("`dtype` in an instruction", "leave it out; the type of `dst` decides")
    stages = _stage(0, op0, operand0, reverse0) | _stage(1, op1, tile(operand1), reverse1)
    folded = reduction(reduce_cmd, reduce_op, reduce_res)
    return emit("scalar_tensor_tensor", name, dst=tile(dst), data=tile(data), **stages, **folded)


def tensor_scalar_cumulative(
    dst: NkiTensor,
    src: NkiTensor,
    op0: Any,
    op1: Any,
    imm0: Vector,
    imm1: Vector | None = None,
    reduce_cmd: Command = Command.reset_reduce,
    name: str | None = None,
) -> NkiInstruction:
    """Each step of `r = (src op0 imm0) op1 r` along a partition."""
    require(imm1 is not None or mode(reduce_cmd, Command) != "load_reduce", "`load_reduce` needs `imm1`")
    fields = _stage(0, op0, imm0, False) | reduction(reduce_cmd, op1, None, imm1)
    return emit("tensor_scalar_cumulative", name, dst=tile(dst), src=tile(src), **fields)


def tensor_tensor_scan(
    dst: NkiTensor,
    data0: NkiTensor,
    data1: NkiTensor,
    initial: Vector,
    op0: Any,
    op1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """Each step of `r = (data0 op0 r) op1 data1` along a partition."""
    tiles = {"dst": tile(dst), "data0": tile(data0), "data1": tile(data1), "initial": vector(initial)}
    order = {"reverse0": bool(reverse0), "reverse1": bool(reverse1)}
    return emit("tensor_tensor_scan", name, op0=alu(op0), op1=alu(op1), **tiles, **order)


def reduced_shape(shape: Sequence[int], axis: int | Iterable[int], keepdims: bool = False) -> tuple[int, ...]:
    """What is left of a tile once its last free axes are folded."""
    rank = len(shape)
    if rank == 2 and type(axis) is int and axis in (1, -1):
        return shape[0], 1
    axes = sorted(at + rank if at < 0 else at for at in (axis if isinstance(axis, Iterable) else [axis]))
    kept = rank - len(axes)
    if kept < 1 or not axes or axes != list(range(kept, rank)):
        raise NkiValidationError(f"only the last free axes of a tile can be reduced, not {axis} of {tuple(shape)}")
    return (*shape[:kept], *[1] * (len(axes) if keepdims else kept == 1))


def tensor_reduce(
    dst: NkiTensor,
    op: Any,
    data: NkiTensor,
    axis: int | Iterable[int],
    negate: bool = False,
    keepdims: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """Fold the last free axes."""
    if axis == 1 and tile(data).ndim > 2:  # In NKI 0.2, axis 1 meant the last.
        axis = data.ndim - 1
        warn_not_compiled(f"`axis=1` for the last of {data.ndim} axes", f"write `axis={axis}`")
    shape = reduced_shape(tile(data).shape, axis)
    if tile(dst).size != math.prod(shape):
        raise NkiValidationError(f"reducing {data.shape} along {axis} gives {shape}, but dst has {dst.shape}")
    return emit("tensor_reduce", name, dst=dst, data=data, op=alu(op), negate=bool(negate))


def tensor_partition_reduce(dst: NkiTensor, op: Any, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """Fold all partitions into one."""
    return emit("tensor_partition_reduce", name, dst=tile(dst), data=tile(data), op=alu(op))


def activation(
    dst: NkiTensor,
    op: Any,
    data: NkiTensor,
    bias: Vector | None = None,
    scale: Vector | None = 1.0,
    reduce_op: Any = None,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Command = Command.idle,
    name: str | None = None,
    *,
    engine: Engine = Engine.unknown,
) -> NkiInstruction:
    """`op(data * scale + bias)` on the Scalar engine."""
    fields = {"dst": tile(dst), "data": tile(data), "scale": vector(scale), "bias": vector(bias)}
    folded = reduction(reduce_cmd, reduce_op, reduce_res)
    require(folded.get("reduce_op") in (None, "add"), "`reduce_op` of `activation` must be `nl.add`")
    require(type(scale) is not NkiTensor or scale.dtype == "float32", "`scale` of `activation` must be float32")
    chosen = mode(engine) or "scalar"
    return emit("activation", name, function=operators.activation(op), engine=chosen, **fields, **folded)


def activation_reduce(
    dst: NkiTensor,
    op: Any,
    data: NkiTensor,
    reduce_op: Any,
    reduce_res: NkiTensor,
    bias: Vector | None = None,
    scale: Vector = 1.0,
    name: str | None = None,
) -> NkiInstruction:
    """An `activation` whose results are also summed along each partition."""
    return activation(dst, op, data, bias, scale, reduce_op, reduce_res, Command.reset_reduce, name)


def activate2(
    dst: NkiTensor,
    op: Any,
    data: NkiTensor,
    imm0: Vector,
    imm1: Vector,
    op0: Any,
    op1: Any,
    relu_param: Vector = 0.0,
    reverse0: bool = False,
    reverse1: bool = False,
    reduce_op: Any = None,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Command = Command.idle,
    name: str | None = None,
) -> NkiInstruction:
    """`op((data op0 imm0) op1 imm1)` on the Scalar engine."""
    fields = {"dst": tile(dst), "data": tile(data), "scale": vector(imm0), "bias": vector(imm1)}
    first, second = alu(op0), alu(op1)
    require_generation(4, "`activate2`")
    require((first, second) in _ACTIVATE2_PAIRS, f"`(op0, op1)` of `activate2` must be one of {_ACTIVATE2_PAIRS}")
    require(("bypass", True) not in [(first, reverse0), (second, reverse1)], "`bypass` cannot be reversed")
    types = {imm.dtype for imm in (imm0, imm1) if type(imm) is NkiTensor}
    require(len(types) < 2, "`imm0` and `imm1` must have the same type")
    stages = {"op0": first, "op1": second, "reverse0": bool(reverse0), "reverse1": bool(reverse1)}
    function = {"function": operators.activation(op), "slope": vector(relu_param), "engine": "scalar"}
    return emit("activation", name, **fields, **stages, **function, **reduction(reduce_cmd, reduce_op, reduce_res))


def exponential(
    dst: NkiTensor,
    src: NkiTensor,
    max_value: Vector = 0.0,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Command = Command.idle,
    reduce_init: Vector = 0.0,
    name: str | None = None,
) -> NkiInstruction:
    """`exp(src - max_value)` on the Vector engine."""
    fields = {"dst": tile(dst), "data": tile(src), "bias": vector(max_value)}
    require(max(dst.ndim, src.ndim) <= 4, "the tiles of `exponential` have four axes at most")
    is_loaded = mode(reduce_cmd, Command) == "load_reduce"
    require(is_loaded or reduce_init in (None, 0), "`reduce_init` needs `reduce_cmd.load_reduce`")
    folded = reduction(reduce_cmd, None, reduce_res, reduce_init)
    return emit("activation", name, function="exp", op0="bypass", op1="subtract", engine="vector", **fields, **folded)


def reciprocal(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """`1 / data` on the Vector engine."""
    plain = {"op0": "bypass", "op1": "bypass", "engine": "vector"}
    return emit("activation", name, dst=tile(dst), data=tile(data), function="reciprocal", **plain)


def _ramp(dst: NkiTensor, pattern: Iterable[Sequence[int]], offset: int, multiplier: int) -> tuple[Any, ...]:
    free = tuple((operator.index(count), operator.index(step)) for step, count in pattern)
    if not 1 <= len(free) <= 4 or min(count for count, _ in free) <= 0:
        raise NkiValidationError(f"a pattern has 1 to 4 pairs of a step and a positive count, not {pattern}")
    steps = [offset, multiplier, *(step for _, step in free)]
    require(all(-(2**31) <= step < 2**31 for step in steps), "the offset and the steps of a pattern must fit int32")
    return operator.index(offset), ((tile(dst).shape[0], operator.index(multiplier)), *free)


def iota(
    dst: NkiTensor,
    pattern: Iterable[Sequence[int]],
    offset: int = 0,
    channel_multiplier: int = 0,
    name: str | None = None,
) -> NkiInstruction:
    """`offset + partition * channel_multiplier`, plus each index of the pattern times its step."""
    return emit("iota", name, dst=dst, ramp=_ramp(dst, pattern, offset, channel_multiplier))


def affine_select(
    dst: NkiTensor,
    pattern: Iterable[Sequence[int]],
    channel_multiplier: int,
    on_true_tile: NkiTensor,
    on_false_value: float,
    cmp_op: Any = "equal",
    offset: int = 0,
    name: str | None = None,
) -> NkiInstruction:
    """Keep the elements where the value of `iota` compares true with 0."""
    fields = {"ramp": _ramp(dst, pattern, offset, channel_multiplier), "on_false": real(on_false_value)}
    return emit("affine_select", name, dst=dst, on_true=tile(on_true_tile), compare=alu(cmp_op), **fields)


def range_select(
    dst: NkiTensor,
    on_true_tile: NkiTensor,
    comp_op0: Any,
    comp_op1: Any,
    bound0: NkiTensor,
    bound1: NkiTensor,
    reduce_cmd: Command = Command.reset_reduce,
    reduce_res: NkiTensor | None = None,
    reduce_op: Any = "maximum",
    range_start: int = 0,
    on_false_value: float = FP32_MIN,
    name: str | None = None,
) -> NkiInstruction:
    """Keep the elements whose position passes two bounds."""
    if not math.isclose(on_false_value, FP32_MIN, rel_tol=1e-7):
        raise NkiValidationError("`on_false_value` of `range_select` must be the fp32 minimum")
    bounds = {"compare0": alu(comp_op0), "bound0": tile(bound0), "compare1": alu(comp_op1), "bound1": tile(bound1)}
    fields = bounds | reduction(reduce_cmd, reduce_op, reduce_res)
    return emit(
        "range_select",
        name,
        dst=tile(dst),
        on_true=tile(on_true_tile),
        start=real(operator.index(range_start)),
        **fields,
    )


def select_reduce(
    dst: NkiTensor,
    predicate: NkiTensor,
    on_true: NkiTensor,
    on_false: Vector,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Command = Command.idle,
    reduce_op: Any = "maximum",
    reverse_pred: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """`on_true` where the predicate is not zero, and `on_false` elsewhere."""
    tiles = {"dst": tile(dst), "predicate": tile(predicate), "on_true": tile(on_true), "on_false": vector(on_false)}
    folded = reduction(reduce_cmd, reduce_op, reduce_res)
    return emit("select_reduce", name, reverse=bool(reverse_pred), **tiles, **folded)


def bn_stats(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """The count, mean and count times variance of the even elements, then of the odd."""
    return emit("bn_stats", name, dst=tile(dst), data=tile(data))


def bn_aggr(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """The mean and variance that the results of `bn_stats` add up to."""
    return emit("bn_aggr", name, dst=tile(dst), data=tile(data))
