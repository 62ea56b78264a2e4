"""The spread of each mechanism, from errors on families that were left out of the fit."""

from collections.abc import Mapping, Sequence

from cases import Prediction, weights

COVERAGE = 0.8
EXERCISED = 0.15
"""A case exercises a mechanism that has this share of its time."""
UNMEASURED = 0.6
"""The spread of any other, as in models/src/spread.rs."""


def miss(prediction: Prediction) -> float:
    """The factor between predicted and measured time, less one."""
    return max(1 + prediction.error, 1 / (1 + prediction.error)) - 1


def width(prediction: Prediction, spreads: Mapping[str, float]) -> float:
    return sum(share * spreads.get(mechanism, UNMEASURED) for mechanism, share in prediction.shares.items())


def quantile(values: Sequence[float], shares: Sequence[float], part: float) -> float:
    left = part * sum(shares)
    for value, share in sorted(zip(values, shares, strict=True)):
        if (left := left - share) <= 0:
            return value
    return max(values)


def spreads(left_out: Sequence[Prediction]) -> dict[str, float]:
    """Each mechanism's spread is the miss that four in five of its cases stay within, weighed by its share of them.

    All cases together count as one more family of each mechanism, so that a lucky family cannot make a spread small.
    The spreads are then widened alike, if the ranges would hold fewer than four in five cases.
    """
    shares, misses = weights([each.case for each in left_out]), [miss(each) for each in left_out]
    pooled = 1 / len({each.case.family for each in left_out})
    exercised = {name for each in left_out for name, share in each.shares.items() if share >= EXERCISED}
    found = {}
    for name in sorted(exercised):
        own = [share * (each.shares.get(name, 0) + pooled) for share, each in zip(shares, left_out, strict=True)]
        found[name] = max(quantile(misses, own, COVERAGE), 0.01)
    widening = max(quantile([miss(each) / width(each, found) for each in left_out], shares, COVERAGE), 1)
    return {name: spread * widening for name, spread in found.items()}
