import os
from collections.abc import Callable, Sequence
from typing import final

from ._binding import Storage, View

VERSION: str

@final
class Chip:
    def __new__(cls, name_or_path: str) -> Chip: ...
    def nki_target(self) -> tuple[int, int]: ...
    def not_compiled(self, kernel: str, message: str) -> str: ...
    def unsupported(self, kernel: str, what: str, site: tuple[str, int] | None) -> str: ...

@final
class Options:
    def __new__(
        cls,
        values: bool = ...,
        checks: bool = ...,
        allow: list[str] = ...,
        deny: list[str] = ...,
        needless_sync: bool = ...,
    ) -> Options: ...
    @property
    def values(self) -> bool: ...
    @property
    def checks(self) -> bool: ...

class Kernel:
    @staticmethod
    def open(path: str | os.PathLike[str]) -> Kernel: ...
    @staticmethod
    def from_nki(json: str, chip: Chip) -> Kernel: ...
    @staticmethod
    def parse(format: str, text: str, file: str) -> Kernel: ...
    @staticmethod
    def from_hivm(text: str, file: str, chip: Chip, arguments: Sequence[str] | None) -> Kernel: ...
    @property
    def default_chip(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def tensors(self) -> list[tuple[str, bool]]: ...
    @property
    def scalars(self) -> list[str]: ...
    def launch(
        self,
        chip: Chip,
        storages: Sequence[Storage],
        views: Sequence[View],
        scalars: Sequence[tuple[str, float]],
        blocks: int | None,
        options: Options,
    ) -> tuple[str, list[tuple[bool, bool]]]: ...

def summary(results: str, sources: dict[str, str], colour: bool) -> str: ...
def main(
    arguments: Sequence[str],
    run_script: Callable[[str, list[str], Chip | None, Options, bool], tuple[int, list[str]]],
) -> int: ...
