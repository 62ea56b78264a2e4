"""Tells Triton-Ascend from upstream Triton. Both install as `triton`, over each other's files."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from .._installer import install_command
from .._patches import Patch

VERSION = "3.6.0.post4"
"""The hook replaces private parts of the compiler's driver, and they change between releases."""

_REQUIREMENT = f"triton-ascend=={VERSION}"
_EXTENSIONS = ("triton.extension", "triton.language.extra.cann")


def cure() -> str:
    """How to get that release."""
    if sys.platform != "linux" or sys.version_info >= (3, 15):
        where = "Triton-Ascend has wheels only for Linux and Python 3.10 to 3.14"
        return f"{where}. Install tiletime in such an environment, and there run: pip install {_REQUIREMENT}"
    # Triton-Ascend's files must be the last to be written, and an installer skips a package that it believes whole.
    installed = tuple(package for package in ("triton", "triton-ascend") if _version_of(package))
    if not installed:
        return f"Run: {install_command(_REQUIREMENT)}"
    upstream = install_command(f"triton=={VERSION.partition('.post')[0]}", replacing=installed)
    return f"Run: {upstream} && {install_command(_REQUIREMENT)}"


@functools.cache
def _version_of(package: str) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=package)), None)


def folder() -> Path:
    """Where `triton` is installed."""
    spec = importlib.util.find_spec("triton")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"Triton-Ascend is not installed. {cure()}", name="triton")
    return Path(spec.origin).parent


def is_usable() -> bool:
    """Whether the imported `triton` is the supported release of Triton-Ascend."""
    is_whole = "triton.backends.ascend.compiler" in sys.modules
    return is_whole and hasattr(sys.modules["triton.compiler.compiler"], "_compile") and _is_supported()


def _is_supported() -> bool:
    return _version_of("triton-ascend") == VERSION


def _complaint() -> str:
    if _version_of("triton-ascend") and not _is_supported():
        found = f"found {_version_of('triton-ascend')}"
    else:
        found = f"`import triton` gives Triton {getattr(sys.modules.get('triton'), '__version__', '')}"
    return f"tiletime needs Triton-Ascend {VERSION}, but {found}. {cure()}"


def _refuse(*_arguments: object, **_options: object) -> NoReturn:
    raise RuntimeError(_complaint())


class MissingExtensions:
    """Explains why `al` and `bl` cannot be imported."""

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname in _EXTENSIONS:
            raise ModuleNotFoundError(_complaint(), name=fullname)


def refusals() -> Iterator[Patch]:
    """Patches that make the wrong Triton say how to get the right one, as soon as it is used."""
    triton = sys.modules["triton"]
    yield triton, "compile", _refuse
    if hasattr(triton, "JITFunction"):
        yield triton.JITFunction, "run", _refuse
    if driver := sys.modules.get("triton.runtime.driver"):
        yield driver, "_create_driver", _refuse


@contextlib.contextmanager
def while_importing() -> Iterator[None]:
    """Explain a Triton-Ascend that cannot load."""
    try:
        yield
    except Exception as error:
        if not _version_of("triton-ascend"):
            raise
        overwritten = f"Triton-Ascend cannot be imported ({error}); upstream Triton may have overwritten its files"
        raise ImportError(f"{overwritten}. {cure()}" if _is_supported() else _complaint(), name="triton") from error


def import_triton() -> None:
    """Import Triton-Ascend, or say how to get it."""
    if "triton" not in sys.modules:
        folder()
        with while_importing():
            importlib.import_module("triton")
    if not is_usable():
        raise ImportError(_complaint(), name="triton")
