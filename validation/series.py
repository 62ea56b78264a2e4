"""Whether the model ranks the variants of a kernel as the chip did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cases import Prediction

# A measured step this large is judged.
STEP = 0.05
# So is a setting that was measured this much slower than a sweep's best.
LOSS = 0.10


@dataclass(frozen=True)
class Change:
    """The difference between two cases of a series."""

    before: Prediction
    after: Prediction

    @property
    def measured(self) -> float:
        return self.after.case.time_us / self.before.case.time_us - 1

    @property
    def predicted(self) -> float:
        return self.after.time_us / self.before.time_us - 1

    @property
    def agrees(self) -> bool:
        """Whether the predicted step goes the same way, and is within a factor of two in size."""
        return 0.5 <= math.log1p(self.predicted) / math.log1p(self.measured) <= 2


def changes(predictions: Sequence[Prediction]) -> list[Change]:
    """The measured changes that are large enough to judge. A series named `sweep...` has no order."""
    groups: dict[tuple[str, str, str], list[Prediction]] = {}
    for each in predictions:
        for name in each.case.series:
            groups.setdefault((each.case.chip, each.case.family, name), []).append(each)
    found: list[Change] = []
    for (_, _, name), group in groups.items():
        if name.startswith("sweep"):
            best = min(group, key=lambda each: each.case.time_us)
            found += [change for each in group if (change := Change(best, each)).measured > LOSS]
        else:
            found += [change for pair in pairwise(group) if abs((change := Change(*pair)).measured) > STEP]
    return found
