"""Turns the rows of Ascend's instruction-level tables into lines of the .tile language."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from running import constants

Row = Mapping[str, str]

A2, A5 = "ascend910b1", "ascend950pr"
CHIPS = {"910B1": A2, "910B3": "ascend910b3", "A2/A3": A2, "950": A5}
TYPES = {"fp16": "f16", "half": "f16", "fp32": "f32", "float": "f32", "bf16": "bf16", "int4": "i4"}
TYPES |= {
    f"{sign}int{bits}{end}": f"{sign or 'i'}{bits}"
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
    for end in ("", "_t")
}
# The types in which the models list operations that only move bits.
BITS = {"f16": "u16", "i16": "u16", "f32": "u32", "i32": "u32"}
# The benchmarks do not give their addresses. Ours are the usual ones, at multiples of 512 bytes.
OUT, A, B = "UB + 128KiB", "UB", "UB + 64KiB"
FORMS = {
    "vabs vrelu vnot vexp vln vsqrt vrsqrt vrec vcopy": f"vec_unary OP, TYPE, {OUT}, {A}, repeats=COUNT",
    "vadd vsub vmul vdiv vmax vmin vand vor vaddrelu vsubrelu vmla vmadd vmaddrelu": (
        f"vec_binary OP, TYPE, {OUT}, {A}, {B}, repeats=COUNT"
    ),
    "vadds vmuls vmaxs vmins vshl vshr vlrelu vaxpy": f"vec_scalar OP, TYPE, {OUT}, {A}, 1, repeats=COUNT",
    "vcadd vcmax vcmin vcgadd vcgmax vcgmin vcpadd": f"vec_reduce OP, TYPE, {OUT}, {A}, repeats=COUNT",
    "vector_dup": f"vec_dup TYPE, {OUT}, 1, repeats=COUNT",
    "vbrcb": f"vec_brcb TYPE, {OUT}, {A}, COUNT",
    "vcmpv": f"vec_compare lt, TYPE, {OUT}, {A}, {B}, repeats=COUNT",
    "vsel": f"vec_select TYPE, {OUT}, UB + 120KiB, {A}, {B}, repeats=COUNT",
}
UNARY = ("vabs", "vneg", "vexp", "vln", "vsqrt", "vrelu")
BINARY = ("vadd", "vsub", "vmul", "vdiv", "vmax", "vmin")
# So many operations of a long function stand for its steady state.
STEADY = 1024


@dataclass(frozen=True)
class Probe:
    """Code that should take `cycles`: alone, or else for each time that it is repeated back to back."""

    group: str
    chip: str
    core: str
    code: str
    cycles: float
    alone: bool


def _numbers(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", text)}


def _bits(dtype: str) -> int:
    return int(dtype.lstrip("bfiu"))


def _vector(op: str, dtype: str, repeats: int) -> str | None:
    form = next((form for ops, form in FORMS.items() if op in ops.split()), None)
    known = [name for name in (dtype, BITS.get(dtype)) if f"vector.ops.{op}.cycles.{name}" in constants(A2)]
    if not form or not known:
        return None
    return form.replace("OP", op).replace("TYPE", str(known[0])).replace("COUNT", str(repeats))


def _register_op(op: str, dtype: str, a: str, b: str) -> str | None:
    if op in UNARY or op in BINARY:
        return f"{op}.{dtype} {a}" + f", {b}" * (op in BINARY)
    return f"{op[:-1]}.{dtype} {a}, 2.0" if op[:-1] in BINARY else None


def _function(op: str, dtype: str, registers: int, rows: int = 1) -> str | None:
    """A function that loads, computes and stores each register of a tile."""
    work = _register_op(op, dtype, "a", "b")
    loads = f"let a = vld.{dtype} {A} + at" + f"; let b = vld.{dtype} {B} + at" * (op in BINARY)
    body = f"let at = (r * {registers} + c) * 256 % 32KiB; {loads}; let z = {work}; vst.{dtype} {OUT} + at, z"
    return work and f"simd {{ for r in 0..{rows} {{ for c in 0..{registers} {{ {body} }} }} }}"


def _chains(op: str, dtype: str, chains: int) -> str | None:
    """A function of STEADY operations, in so many independent chains."""
    if not _register_op(op, dtype, "a", "b"):
        return None
    first = "; ".join(f"let v{n} = vld.{dtype} {A} + {256 * n}" for n in range(chains + 1))
    turn = "; ".join(f"v{n} = {_register_op(op, dtype, f'v{n}', f'v{chains}')}" for n in range(chains))
    last = "; ".join(f"vst.{dtype} {OUT} + {256 * n}, v{n}" for n in range(chains))
    return f"simd {{ {first}; for t in 0..{STEADY // chains} {{ {turn} }}; {last} }}"


def _on_vector(group: str, chip: str, code: str | None, cycles: float, alone: bool) -> Iterator[Probe]:
    if code:
        yield Probe(group, chip, "vector", code, cycles, alone)


def move(row: Row) -> Iterator[Probe]:
    """Moves to and from global memory were timed one at a time, and the others back to back."""
    chip, size = CHIPS[row["chip"]], int(row["bytes"])
    source, _, target, *converts = row["path"].replace("GM", "x").split("_")
    known, path = constants(chip), f"paths.{source}.{target}".replace(".x", ".GM")
    capacities = [known.get(f"memories.{space}.capacity", (size,))[0] for space in (source, target)]
    if f"{path}.latency" not in known or size > min(capacities):
        return
    if source == "L0C":
        dtype, layout = "f16" if target == "L1" else "f32", "nd" if converts else "nz"
        code = (
            f"fixpipe {target}, L0C, 16, {size // 64}, 16, {size // 16 if converts else 1024}, {dtype}, layout={layout}"
        )
    elif converts:
        code = f"nd2nz L1, x, u8, {size // 512}, 512, 512, {size // 512}"
    else:
        code = f"copy {target}, {source}, {size}"
    core = "vector" if source == "UB" or (source, target) == ("x", "UB") else "cube"
    is_global = "x" in (source, target)
    group = f"{row['chip']}, {row['path'].replace('_', ' ').replace('TO', 'to') if is_global else 'on chip'}"
    yield Probe(group, chip, core, code, float(row["cycles_per_instr"]), is_global)


def microbenchmark(row: Row) -> Iterator[Probe]:
    """Its moves are those of dma_curves.csv, and the times from the vendor's simulator belong to its traces."""
    if not row["cycles"] or row["chip"] not in CHIPS or row["platform"].startswith("CAModel"):
        return
    chip, cycles, given = CHIPS[row["chip"]], float(row["cycles"]), _numbers(row["parameters"])
    op, *types = row["instruction"].lower().replace("vectordup", "vector-dup").split("_")
    types = [TYPES.get(name, name) for name in types]
    if op == "mmad":
        order = "nz" if chip == A5 else "zz"
        code = f"mmad L0C, L0A, L0B, {given['m']}, {given['k']}, {given['n']}, f16, f16, a_order={order}"
        if max(given["m"], given["n"]) * given["k"] <= 32768 and given["m"] * given["n"] <= 32768:
            # The 910B3's table includes the latency, whatever its heading says.
            yield Probe(f"{row['chip']}, mmad", chip, "cube", code, cycles, row["chip"] == "910B3")
    elif op == "vconv" and f"vector.ops.vconv.converting.{types[0]}.{types[1]}" in constants(chip):
        widest = max(map(_bits, types))
        strides = [8 * _bits(dtype) // widest for dtype in reversed(types)]
        code = f"vec_convert {types[1]}, {types[0]}, {OUT}, {A}, {strides[0]}, {strides[1]}, repeats={given['repeat']}"
        yield Probe("910B1, conversions", chip, "vector", code, cycles, False)
    elif "repeat" in given and len(set(types)) == 1:
        vector = _vector(op.replace("-", "_"), types[0], given["repeat"])
        yield from _on_vector("910B1, other vector instructions", chip, vector, cycles, False)
    elif op.startswith("pto t") and chip == A5:
        dtype, *shape = row["parameters"].split()
        rows, cols = map(int, shape[-2:])
        function = _function(f"v{op[5:]}", TYPES[dtype], -(-cols * _bits(TYPES[dtype]) // 2048), rows)
        yield from _on_vector("950, pto-isa's tile operations", chip, function, cycles, True)


def vector_latency(row: Row) -> Iterator[Probe]:
    for repeats in (1, 16, 64):
        cycles = float(row["fixed_total"]) + repeats * float(row["per_repeat"])
        yield from _on_vector("A2/A3", A2, _vector(row["op"], "f32", repeats), cycles, True)


def a2_tile_fit(row: Row) -> Iterator[Probe]:
    """Only rows of whole repeats are one instruction."""
    dtype, cols = TYPES.get(row["dtype"], "f32"), int(row["cols"].replace("*", "64"))
    repeats, rest = divmod(16 * cols * _bits(dtype), 2048)
    cycles = 16 * cols * float(row["cycles_per_element"]) + float(row["fixed_cycles"])
    if cols * _bits(dtype) % 2048 == rest == 0 and repeats < 256:
        yield from _on_vector("A2/A3", A2, _vector(f"v{row['op'][1:].lower()}", dtype, repeats), cycles, True)


def a5_tile_fit(row: Row) -> Iterator[Probe]:
    for registers in (8, 64) if row["src"] in ("fp16", "fp32") else ():
        cycles = registers * float(row["cycles_per_register"]) + float(row["fixed_cycles"])
        yield from _on_vector(
            "950", A5, _function(f"v{row['op'][1:].lower()}", TYPES[row["src"]], registers), cycles, True
        )


def dependent_pair(row: Row) -> Iterator[Probe]:
    op, _, dtype = row["first"].partition(".")
    if row["first"] == row["second"] and row["dependent_start_gap"] and dtype in TYPES:
        yield from _on_vector("950", A5, _chains(op, TYPES[dtype], 1), STEADY * float(row["dependent_start_gap"]), True)


def peak_rate(row: Row) -> Iterator[Probe]:
    """The 950's figures are for each of two ports."""
    if row["src"] == row["dst"] and (dtype := TYPES.get(row["src"])) in ("f16", "f32") and dtype:
        op, cycles = f"v{row['op'].lower()}", 2048 / _bits(dtype) / float(row["elements_per_cycle"])
        if row["chip"] == "950":
            yield from _on_vector("950", A5, _chains(op, dtype, 16), STEADY * cycles / 2, True)
        elif code := _vector(op, dtype, 64):
            yield Probe("A2/A3", A2, "vector", code.replace(B, f"{B} + 256"), 64 * cycles, False)


def silicon(row: Row) -> Iterator[Probe]:
    quantity, value = row["quantity"], float(row["value"])
    if quantity.startswith("simd_fp32_"):
        yield from _on_vector("950", A5, _chains(f"v{quantity[10:]}", "f32", 16), STEADY / value, True)
    elif quantity == "simd_dependent_add":
        yield from _on_vector("950", A5, _chains("vadd", "f32", 1), STEADY * value, True)
    elif quantity == "simd_minimal_vf":
        yield from _on_vector("950", A5, _function("vabs", "f32", 1), value, True)
    elif found := re.fullmatch(r"simt_minimal_vf.*_(\d+)_warps", quantity):
        yield Probe("950", A5, "vector", f"simt({32 * int(found[1])}) {{ }}", value, True)
    elif found := re.fullmatch(r"simt_fp32_(add|sub|mul|div|max|exp|ln)_(\d+)_warps", quantity):
        work, threads = f"{found[1]}(v)" if found[1] in ("exp", "ln") else f"{found[1]}(v, w)", 32 * int(found[2])
        body = f"let v = f32(thread_x); let w = v; for t in 0..{STEADY} {{ v = {work} }}; store UB + 4 * thread_x, v"
        yield Probe("950", A5, "vector", f"simt({threads}) {{ {body} }}", STEADY * threads / value, True)


TABLES: Mapping[str, Callable[[Row], Iterator[Probe]]] = {
    "measured/microbench.csv": microbenchmark,
    "reference/ascend/dma_curves.csv": move,
    "reference/ascend/a2_vector_latency.csv": vector_latency,
    "reference/ascend/a2_tile_op_fits.csv": a2_tile_fit,
    "reference/ascend/a5_silicon_microbench.csv": silicon,
    "reference/ascend/a5_tile_op_fits.csv": a5_tile_fit,
    "reference/ascend/a5_vf_pairs.csv": dependent_pair,
    "reference/ascend/vector_peak_rates.csv": peak_rate,
}


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
