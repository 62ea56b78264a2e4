"""`.mlir` files that the simulator cannot read by itself: HIVM in the dialects' own syntax, linalg and TTIR."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

from .. import _device, _native
from . import tools
from .back_end import Binary, CompilerError
from .importing import import_triton
from .target import arch_of

_GRID_ALIAS = "#launch_grid"
_UNCHANGED_GRID = {
    "program_grid_transforms": None,
    "program_grid_mapping_applied": False,
    "row_coalescing_applied": False,
    "has_auto_blockify_blacklist_op": False,
}
"""What the adapter would have told the back end of a linalg file."""


def _reprinted(text: str, file: str, chip: _native.Chip, *flags: str) -> str:
    outcome = tools.reprint(text, file, flags or tools.GENERIC_FORM)
    if outcome.status is None:
        raise CompilerError(outcome)
    if outcome.status != 0:
        raise ValueError(CompilerError(outcome).explain(file, chip)[0])
    return outcome.log


def _parse_ttir(ttir: str, backend: Any) -> Any:
    from triton._C.libtriton import ir

    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    with tempfile.NamedTemporaryFile("w", suffix=".ttir", encoding="utf-8") as copy:
        copy.write(ttir)
        copy.flush()
        module = ir.parse_mlir_module(copy.name, context)
    module.context = context
    return module


def _compile(text: str, file: str, chip: _native.Chip) -> Binary:
    """Run the remaining stages with a launch's default options."""
    import_triton()
    from triton.backends.compiler import GPUTarget
    from triton.compiler import make_backend

    from . import toolchain

    with _device.listener(), toolchain.compiling(toolchain.Compilation(Path(file).stem, chip)):
        target = GPUTarget("npu", arch_of(chip), 0)
        backend, stages = make_backend(target), dict[str, Any]()
        options = backend.parse_options({})
        backend.add_stages(stages, options, None)
        metadata = {"hash": "", "target": target, **vars(options), **_UNCHANGED_GRID}
        if "tt.func" in text:
            text = stages["ttadapter"](stages["ttir"](_parse_ttir(text, backend), metadata), metadata)
        return Binary.from_bytes(stages["npubin"](text, metadata))


def compile_file(path: str | os.PathLike[str], chip: _native.Chip) -> _native.Kernel:
    """Raises `ValueError` for malformed text, and `CompilerError` for a kernel that the compiler rejects."""
    file, text = os.fspath(path), Path(path).read_text(encoding="utf-8-sig")
    if "hivm.func_core_type" in text:
        aliases = "".join(line for line in text.splitlines(keepends=True) if line.startswith(_GRID_ALIAS))
        return Binary(aliases + _reprinted(text, file, chip)).load(chip, file)
    # This gives each op its line in the file, and says where the text is malformed.
    text = _reprinted(text, file, chip, "--mlir-print-debuginfo")
    if "tt.func" not in text and "global_kernel" not in text:
        raise ValueError(f"{file}: the text holds no Triton kernel as TTIR, linalg or final HIVM")
    return _compile(text, file, chip).load(chip, file)
