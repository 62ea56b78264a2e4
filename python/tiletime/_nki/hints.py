"""`nki.typing`: annotations, which nothing reads."""

from __future__ import annotations


class tensor:
    """Annotates a tensor, optionally with its shape: `tensor[128, 512]`."""

    def __class_getitem__(cls, shape: object) -> type[tensor]:
        return cls


mutable_tensor = scalar = tensor
