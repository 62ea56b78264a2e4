"""Lowered kernels on disk, so that a second run does not compile."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import tilelang
from tilelang import tvm
from tilelang.ir import get_buffer_span, get_prim_func_span, get_stmt_span, span_to_location
from tvm import tirx

from . import compiler
from .compiler import Lowered
from .export import FORMAT


def _folder() -> Path:
    if chosen := os.environ.get("TILETIME_CACHE_DIR"):
        return Path(chosen) / "tilelang"
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual)) / "tiletime" / "tilelang"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@functools.cache
def _exporter_digest() -> str:
    """A better exporter can say more about a kernel in the same hand-off format."""
    return _digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def _locations(func: Any) -> list[Any]:
    """Serialised TIR leaves its spans out, yet a kernel that moved in its file must report its new lines."""
    spans = [get_prim_func_span(func)]

    def note(node: Any) -> None:
        if isinstance(node, tirx.Stmt):
            spans.append(get_stmt_span(node))
        if isinstance(node, tirx.SBlock):
            spans.extend(get_buffer_span(buffer) for buffer in node.alloc_buffers)

    tirx.stmt_functor.post_order_visit(func.body, note)
    return [span_to_location(span) for span in spans]


def _key(func: Any, context: Any, config: dict[str, Any]) -> str:
    versions = [FORMAT, _exporter_digest(), tilelang.__version__]
    settings = sorted((str(getattr(key, "value", key)), str(value)) for key, value in config.items())
    parts = [versions, settings, str(context.target), tvm.ir.save_json(func), _locations(func)]
    return _digest(json.dumps(parts).encode())


def _read(path: Path) -> Lowered | None:
    """An entry is the digest of its text, a newline, and the text."""
    try:
        digest, _, text = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return Lowered(**json.loads(text)) if digest == _digest(text).encode() else None


def _write(path: Path, lowered: Lowered) -> None:
    text = json.dumps(vars(lowered), separators=(",", ":")).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(_digest(text).encode() + b"\n" + text)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def lower(func: Any, context: Any, config: dict[str, Any]) -> Lowered:
    """`compiler.lower`, or what it gave last time."""
    path = _folder() / f"{_key(func, context, config)}.kernel"
    lowered = None if config.get("tl.enable_dump_ir") else _read(path)
    if lowered is None:
        lowered = compiler.lower(func, context, config)
        # A cache that cannot be written costs time, never the run.
        with contextlib.suppress(OSError):
            _write(path, lowered)
    return lowered
