"""Importing this makes Triton's `al` and `bl` importable before any `tiletime.device` block has begun."""

from ._triton.importing import import_triton

import_triton()

from ._triton.language import supply  # noqa: E402  # It needs Triton.

supply()
