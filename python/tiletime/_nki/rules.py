"""How the rules of NKI's interface are enforced. Those of the chip are in `models/src/neuron/rules`.

A call that no release of AWS's compiler takes is refused. One that only some releases take gets a warning.
"""

from __future__ import annotations

from .errors import NkiValidationError
from .trace import current


def require(holds: object, rule: str) -> None:
    """Refuse a call that breaks `rule`."""
    if not holds:
        raise NkiValidationError(rule)


def require_of_current_api(holds: object, rule: str) -> None:
    """The same, for a rule that `neuronxcc.nki` does not have."""
    require(holds or current().is_older_api, rule)


def require_generation(least: int, what: str) -> None:
    require(current().target.generation >= least, f"{what} needs NeuronCore-v{least} or later")


def warn(message: str, help: str, code: str = "illegal") -> None:
    """Add a warning about the line that is being recorded."""
    trace = current()
    trace.warnings[code, message, trace.here()] = help


def warn_not_compiled(what: str, help: str) -> None:
    """Warn of something that AWS's release notes say the current compiler does not take."""
    if not current().is_older_api:
        warn(f"AWS's current compiler does not take {what}", help)


def assume(message: str) -> None:
    """List something that this line relies on and no document settles."""
    trace = current()
    trace.assumptions[message, trace.here()] = None
