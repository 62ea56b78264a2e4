"""`tbe.common.platform`, the part of CANN from which kernel libraries learn the chip's sizes."""

from __future__ import annotations

from types import ModuleType

from .._launch import refuse
from .._provided import package
from .chip import current_chip


def get_soc_spec(key: str) -> int | str | None:
    chip = current_chip()
    facts: dict[str, int | str | None] = {
        **{f"{memory}_SIZE": size for memory, size in chip.memory_bytes.items()},
        "L2_SIZE": chip.l2_bytes,
        "CORE_NUM": chip.core_counts.get("cube"),
        "CUBE_CORE_CNT": chip.core_counts.get("cube"),
        "VECTOR_CORE_CNT": chip.core_counts.get("vector"),
        "FULL_SOC_VERSION": chip.compiler_target,
    }
    if key not in facts:
        refuse("get_soc_spec", f"the query `get_soc_spec({key!r})`", chip)
    return facts[key]


def set_current_compile_soc_info(*args: object, **options: object) -> None:
    """Queries are always about the simulated chip."""


def modules() -> dict[str, ModuleType]:
    calls = {call.__name__: call for call in (get_soc_spec, set_current_compile_soc_info)}
    platform = package("tbe.common.platform", **calls)
    common = package("tbe.common", platform=platform)
    return {part.__name__: part for part in (package("tbe", common=common), common, platform)}
