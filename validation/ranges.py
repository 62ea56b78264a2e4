"""The spread of each mechanism, from errors on families that were left out of the fit."""

from collections.abc import Mapping, Sequence

from cases import Prediction, grouped, weights

COVERAGE = 0.8
EXERCISED = 0.15
"""A case exercises a mechanism that has this share of its time."""
UNMEASURED = 0.6
"""The spread of any other, as in models/src/spread.rs."""


def miss(prediction: Prediction) -> float:
    """The factor between predicted and measured time, less one."""
    return max(1 + prediction.error, 1 / (1 + prediction.error)) - 1


def width(prediction: Prediction, spreads: Mapping[str, float]) -> float:
    table = prediction.case.spreads
    return sum(share * spreads.get(f"{table}.{name}", UNMEASURED) for name, share in prediction.shares.items())


def quantile(values: Sequence[float], shares: Sequence[float], part: float) -> float:
    left = part * sum(shares)
    for value, share in sorted(zip(values, shares, strict=True)):
        if (left := left - share) <= 0:
            return value
    return max(values)


def spreads(left_out: Sequence[Prediction]) -> dict[str, float]:
    """The spreads of each of the model's tables, by their names in it."""
    tables = grouped(left_out, lambda each: each.case.spreads)
    return {name: spread for table, own in tables.items() for name, spread in _table(table, own).items()}


def _table(table: str, left_out: Sequence[Prediction]) -> dict[str, float]:
    """Each mechanism's spread is the miss that four in five of its cases stay within, weighed by its share of them.

    All cases together count as one more family of each mechanism, so that a lucky family cannot make a spread small.
    The spreads are then scaled alike, until the ranges hold enough of the cases. As in conformal prediction, it takes
    `(n + 1) / n` times four in five of `n` known families to hold four in five of new ones.
    """
    shares, misses = weights([each.case for each in left_out]), [miss(each) for each in left_out]
    pooled = 1 / len({each.case.family for each in left_out})
    exercised = {name for each in left_out for name, share in each.shares.items() if share >= EXERCISED}
    found = {}
    for name in sorted(exercised):
        own = [share * (each.shares.get(name, 0) + pooled) for share, each in zip(shares, left_out, strict=True)]
        found[f"{table}.{name}"] = max(quantile(misses, own, COVERAGE), 0.01)
    needs = [miss(each) / width(each, found) for each in left_out]
    scale = quantile(needs, shares, min(COVERAGE * (1 + pooled), 1))
    return {name: spread * scale for name, spread in found.items()}
