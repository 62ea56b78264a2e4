"""`triton.autotune`. Triton picks the first configuration with the least time, and here that time is simulated."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import importlib
import logging
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure, MLIRCompilationError
from triton.runtime import Autotuner

from .._errors import KernelFault, UnsupportedError
from .._patches import Patch
from .._results import Run
from .arguments import accepting_numpy, numpy_sizes
from .back_end import environment_flags
from .target import current_chip

_VENDORS_TUNERS = "triton.backends.ascend.runtime"
_QUANTILES = (0.5, 0.2, 0.8)

_log = logging.getLogger("tiletime")
_failures = contextvars.ContextVar[list[str] | None]("failures", default=None)
"""Why the configuration that is being tried did not compile. Triton's tuners discard the exception."""


def is_trying() -> bool:
    """Whether an autotuner is timing one of its configurations."""
    return _failures.get() is not None


def takes_failure(run: Run, error: BaseException | str) -> bool:
    """Whether a configuration is being tried, so that its failure to compile is no fault of the script."""
    failures = _failures.get()
    if failures is None:
        return False
    while isinstance(error, BaseException) and error.__cause__:
        error = error.__cause__
    found = "; ".join(f"{finding.code}: {finding.message}" for finding in run.findings)
    failures.append(found or getattr(error, "error_message", None) or str(error).strip() or "a static assertion failed")
    return True


def _describe(config: Any) -> str:
    """What sets a configuration apart from one with no settings."""
    defaults = type(config)({}).all_kwargs()
    chosen = {name: value for name, value in config.all_kwargs().items() if defaults.get(name) != value}
    return ", ".join(f"{name}={value}" for name, value in chosen.items()) or "the default configuration"


@contextlib.contextmanager
def _trying(tuner: Any, config: Any) -> Iterator[None]:
    """Say why a configuration drops out, or which one stopped the tuning."""
    failures: list[str] = []
    token, subject = _failures.set(failures), f"tiletime: autotuning `{tuner.base_fn.__name__}`"
    try:
        yield
    except (KernelFault, UnsupportedError):
        _log.warning("%s stopped at %s", subject, _describe(config))
        raise
    finally:
        _failures.reset(token)
    for failure in failures[-1:]:
        _log.warning("%s dropped %s: %s", subject, _describe(config), failure)


def _explained(bench: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
        with _trying(tuner, config):
            return bench(tuner, *args, config=config, **meta)

    return wrapper


def _bench_each(tuner: Any, *args: Any, configs: list[Any], **meta: Any) -> dict[Any, Any]:
    """The vendor's tuner would launch each configuration several times, and swallow its faults."""
    times: dict[Any, Any] = {}
    for config in configs:
        with _trying(tuner, config):
            try:
                launch = functools.partial(tuner._make_kernel_call(*args, config=config, **meta), False)
                times[config] = tuner.do_bench(launch, quantiles=_QUANTILES)
            except (CompileTimeAssertionFailure, MLIRCompilationError) as error:
                rescued: dict[Any, Any] = {}
                tuner._try_ubtuner(*args, config=config, excp=error, run_fns=rescued, **meta)
                times |= {tuned: tuner.do_bench(call, quantiles=_QUANTILES) for tuned, call in rescued.items()}
    # With no configuration left, the launch of the first shows why.
    return times or {config: [math.inf] * len(_QUANTILES) for config in configs[:1]}


def load_vendors_tuners() -> None:
    """A card's driver replaces `triton.autotune` when it starts, with a tuner that needs torch."""
    if "torch" in sys.modules and _VENDORS_TUNERS not in sys.modules:
        importlib.import_module(_VENDORS_TUNERS)


def _initialising(initialise: Callable[..., None]) -> Callable[..., None]:
    def wrapper(tuner: Any, *args: Any, **kwargs: Any) -> None:
        initialise(tuner, *args, **kwargs)
        # The vendor's tuner may be imported at any time, so each one is patched as it is made.
        if hasattr(tuner, "_batch_bench"):
            tuner._batch_bench = lambda *args, **meta: _bench_each(tuner, *args, **meta)
            tuner.run = accepting_numpy(tuner.run)
            # Its table of sizes has only torch's types.
            importlib.import_module(f"{_VENDORS_TUNERS}.utils").byte_per_numel.update(numpy_sizes())

    return wrapper


def _winners(tuner: Any) -> Any:
    return vars(tuner).setdefault("_simulated_winners", {}).setdefault(_chip_key(), {})


def _set_winners(tuner: Any, winners: Any) -> None:
    """A tuner may keep its winners in any object that has `in`, `[]` and `[]=`."""
    vars(tuner).setdefault("cache", {})
    vars(tuner).setdefault("_simulated_winners", {})[_chip_key()] = winners


def _chip_key() -> tuple[str, ...]:
    return current_chip().name, *environment_flags()


def patches() -> Iterator[Patch]:
    # Triton assumes that the card never changes, and some tuners save their winners for a real one.
    yield Autotuner, "cache", property(_winners, _set_winners)
    yield Autotuner, "check_disk_cache", lambda _tuner, _key, _configs, benchmark: bool(benchmark())
    yield Autotuner, "_bench", _explained(Autotuner._bench)
    yield Autotuner, "__init__", _initialising(Autotuner.__init__)
