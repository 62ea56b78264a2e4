"""The two ways in which a launch with valid arguments fails."""

from __future__ import annotations

from ._results import Run


class KernelFault(RuntimeError):
    """A launch had a finding of severity `error`. The message is the run's whole summary."""

    __module__ = "tiletime"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run

    @property
    def _reason(self) -> str:
        """Its errors, on one line."""
        return "; ".join(f"{found.code}: {found.message}" for found in self.run.findings if found.severity == "error")


class UnsupportedError(NotImplementedError):
    """A valid kernel uses something that the simulator does not model."""

    __module__ = "tiletime"

    def __init__(self, what: str, site: tuple[str, int] | None = None) -> None:
        super().__init__(what, site)
        self.what = what
        """Its name, as a noun phrase."""
        self.site = site
        """The file and line that use it."""
        self.run: Run | None = None
        """The launch that it stopped, if one began."""

    @classmethod
    def _of(cls, run: Run) -> UnsupportedError:
        """The error of a run whose status is `unsupported`."""
        refusal = run.to_dict()["unsupported"]
        error = cls(refusal["what"], refusal["site"] and (refusal["site"]["file"], refusal["site"]["line"]))
        error.run = run
        return error

    def __str__(self) -> str:
        where = f"{self.site[0]}:{self.site[1]}: " if self.site else ""
        return f"{where}{self.what} is not modelled"


def mark_compiler_error(error: BaseException) -> None:
    """Note that a framework's compiler raised `error`, which may be of any type."""
    vars(error)["_tiletime_not_compiled"] = True


def is_compiler_error(error: BaseException) -> bool:
    return "_tiletime_not_compiled" in vars(error)
