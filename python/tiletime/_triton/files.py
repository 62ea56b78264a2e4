"""`.mlir` files that the simulator cannot read by itself: HIVM in the dialects' own syntax, linalg and TTIR."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .. import _native
from . import stages, tools
from .importing import import_triton
from .target import Target

_DEFAULT_OPTIONS = {"multibuffer": True, "enable_auto_bind_sub_block": True}
"""Those of a launch, for a linalg file, which needs no Triton."""


def compile_file(path: str | os.PathLike[str], chip: _native.Chip) -> _native.Kernel:
    """Raises `ValueError` for malformed text, and `CompilerError` for a kernel that the compiler rejects."""
    file, target = os.fspath(path), Target.of(chip)
    text = Path(path).read_text(encoding="utf-8-sig")
    try:
        if "hivm.func_core_type" in text:
            compiled = stages.Compiled("", tools.reprint(text, target, file), [], [])
        elif re.search(r"\btt\.func\b", text):
            import_triton()
            from .compiled import parse_options, read_ttir

            options = parse_options(target, {})
            compiled = stages.from_ttir(read_ttir(text, target, options, file), target, vars(options), file)
        else:
            linalg = tools.reprint(text, target, file)
            if "global_kernel" not in linalg:
                raise ValueError(f"{file}: the text holds no Triton kernel as TTIR, linalg or final HIVM")
            compiled = stages.from_linalg(linalg, target, _DEFAULT_OPTIONS, file)
    except tools.MalformedError as error:
        raise ValueError(str(error)) from None
    return compiled.load(chip, None, file)
