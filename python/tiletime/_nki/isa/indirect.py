"""Which operands may be views made by `.indirect`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..rules import require, require_generation
from ..tensor import NkiTensor

_OPERANDS = {
    "activation": ("dst", "data"),
    "nc_matmul": ("dst", "stationary", "moving"),
    "nc_matmul_mx": ("dst", "stationary", "moving", "stationary_scale", "moving_scale"),
    "tensor_copy_predicated": ("dst", "predicate"),
    "tensor_reduce": ("dst", "data"),
    "tensor_scalar": ("dst", "data"),
    "tensor_scalar_cumulative": ("dst", "src"),
    "tensor_tensor": ("dst", "data1"),
}
_MATMUL_TYPES = ("float16", "bfloat16", "float8_e4m3", "float8_e5m2", "float8_e4m3fn")


def _indices(view: NkiTensor) -> tuple[Any, ...] | None:
    index = view.indirection and view.indirection.columns
    return (index.storage, index.offset, index.shape, index.strides) if index else None


def check(op: str, field: str, fields: Mapping[str, Any]) -> None:
    """Hold an instruction whose operand `field` is such a view to the rules of tensor indirection."""
    require_generation(4, "`.indirect`")
    view = fields[field]
    is_reciprocal = (fields.get("function"), fields.get("engine")) == ("reciprocal", "vector")
    require(field in _OPERANDS.get(op, ()) and not is_reciprocal, f"`{field}` of this instruction cannot be indirect")
    if field == "dst" and fields.get("engine") == "scalar":
        require(view.buffer.name == "sbuf", "Scalar cannot scatter into PSUM")
    if op.startswith("nc_matmul"):
        require(not (fields.get("tile_row") or fields.get("tile_col")), "an indirect matmul has no `tile_position`")
    if op == "nc_matmul" and field != "dst":
        require(field != "moving" or not fields.get("transpose"), "`moving` of a transpose cannot be indirect")
        require(view.dtype in _MATMUL_TYPES, f"an indirect operand of a matmul cannot be {view.dtype}")
    if op == "nc_matmul_mx" and field != "dst":
        data = field.removesuffix("_scale")
        shared = _indices(fields[data]) == _indices(fields[f"{data}_scale"])
        require(shared, f"`{data}` and `{data}_scale` must be indirect by the same index")
