"""How a kernel that breaks NKI's rules is refused."""

from __future__ import annotations


class NkiValidationError(AssertionError):
    """A call breaks a rule of NKI. AWS documents these as assertion errors."""

    __module__ = "nki.isa"


class NkiIndexError(NkiValidationError, IndexError):
    """An index lies outside its axis."""

    __module__ = "nki.isa"
