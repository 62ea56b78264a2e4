"""`neuronxcc.nki.language.constants`."""

from ..dtypes import size_of as sizeinbytes

__all__ = ["sizeinbytes"]
