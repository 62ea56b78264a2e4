"""Runs the measured kernels and prints their errors. With --write, also updates results.md and docs/accuracy.md."""

import argparse
import math
import sys
from collections.abc import Sequence
from html import escape
from statistics import mean

import left_out
import ranges
from cases import Prediction, ValidationError, grouped, mean_error, our_files, read_cases, weights
from page import MANUAL, RESULTS, table, write_sections
from running import Runner, roofline
from series import Change, changes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
ERRORS = ("Cases", "Mean error, left out", "Mean error, fitted", "Worst, fitted", "Roofline's mean")


def by_platform(predictions: Sequence[Prediction]) -> dict[str, list[Prediction]]:
    return grouped(predictions, lambda each: each.case.platform)


def busy_errors(prediction: Prediction) -> dict[str, float]:
    return {pipe: prediction.busy_us.get(pipe, 0) / us - 1 for pipe, us in prediction.case.busy_us.items()}


def worst_error(predictions: Sequence[Prediction]) -> float:
    return max((prediction.error for prediction in predictions), key=abs)


def errors(group: Sequence[Prediction]) -> list[object]:
    """The cells under ERRORS."""
    unseen = [each.prediction for each in left_out.read([each.case for each in group])]
    plain = mean_error([roofline(each.case) for each in group])
    without = f"{mean_error(unseen):.1%}" if unseen else ""
    return [len(group), without, f"{mean_error(group):.1%}", f"{worst_error(group):+.0%}", f"{plain:.0%}"]


def headline(predictions: Sequence[Prediction]) -> str:
    def row(platform: str, group: Sequence[Prediction]) -> list[object]:
        cases = [each.case for each in group]
        cells = [platform, len({case.family for case in cases}), *errors(group)]
        if not (unseen := left_out.read(cases)):
            return [*cells, "", ""]
        held = sum(share for share, each in zip(weights(cases), unseen, strict=True) if each.holds)
        halves = [(1 + each.spread - 1 / (1 + each.spread)) / 2 for each in unseen]
        return [*cells, f"{held:.0%}", f"{ranges.quantile(halves, weights(cases), 0.5):.0%}"]

    header = ["Kernels", "Families", *ERRORS, "In their range", "Its median half-width"]
    return table(header, (row(*each) for each in by_platform(predictions).items()))


def families(predictions: Sequence[Prediction]) -> str:
    rows = []
    for platform, everything in by_platform(predictions).items():
        for family, group in grouped(everything, lambda each: each.case.family).items():
            busy = [abs(error) for prediction in group for error in busy_errors(prediction).values()]
            rows.append([platform, family, *errors(group), f"{mean(busy):.0%}" if busy else ""])
    return table(["Kernels", "Family", *ERRORS, "Busy times' mean"], rows)


def steps(predictions: Sequence[Prediction]) -> str:
    def row(change: Change) -> list[object]:
        case, sizes = change.before.case, (f"{change.measured:+.0%}", f"{change.predicted:+.1%}")
        verdict = "yes" if change.agrees else "**no**"
        return [case.platform, case.family, case.name, change.after.case.name, *sizes, verdict]

    return table(["Kernels", "Family", "From", "To", "Measured", "Predicted", "Agrees"], map(row, changes(predictions)))


def details(predictions: Sequence[Prediction]) -> str:
    def row(prediction: Prediction) -> list[object]:
        case = prediction.case
        busy = ", ".join(f"{pipe.split('.')[-1]} {error:+.0%}" for pipe, error in busy_errors(prediction).items())
        times = f"{case.time_us:.1f}", f"{prediction.time_us:.1f}"
        return [case.platform, case.family, case.name, *times, f"{prediction.error:+.1%}", busy]

    header = ["Kernels", "Family", "Case", "Measured µs", "Predicted µs", "Error", "Error of each pipe's busy time"]
    return table(header, map(row, predictions))


def plot(predictions: Sequence[Prediction]) -> str:
    """Predicted against measured time, on logarithmic axes."""
    decades = [math.log10(us) for each in predictions for us in (each.time_us, each.case.time_us)]
    low, high = math.floor(min(decades)), math.floor(max(decades)) + 1

    def along(us: float) -> float:
        return round(480 * (math.log10(us) - low) / (high - low), 1)

    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-70 -500 580 550" width="580" font-family="sans-serif"'
        ' font-size="12" text-anchor="middle">',
        '<rect x="-70" y="-500" width="580" height="550" fill="white"/>',
        '<text x="240" y="40">Measured, µs</text><text transform="rotate(-90)" x="240" y="-50">Predicted, µs</text>',
        '<path d="M0 0L480 -480" stroke="#888"/>',
    ]
    for decade in range(low, high + 1):
        at, label = along(10.0**decade), f'10<tspan dy="-5" font-size="9">{decade}</tspan>'
        parts.append(f'<path d="M{at} 0v-480M0 {-at}h480" stroke="#ddd"/>')
        parts.append(f'<text x="{at}" y="20">{label}</text><text x="-20" y="{4 - at}">{label}</text>')
    for index, (platform, group) in enumerate(by_platform(predictions).items()):
        y = 18 * index - 460
        parts.append(f'<g fill="{COLOURS[index % len(COLOURS)]}" fill-opacity="0.7"><circle cx="20" cy="{y}" r="3"/>')
        parts.append(f'<text x="30" y="{y + 4}" text-anchor="start" fill-opacity="1">{escape(platform)}</text>')
        for each in group:
            title = f"<title>{escape(f'{each.case.family}, {each.case.name}')}: {each.error:+.1%}</title>"
            parts.append(f'<circle cx="{along(each.case.time_us)}" cy="{-along(each.time_us)}" r="3">{title}</circle>')
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])


def check(predictions: Sequence[Prediction], limit: float) -> None:
    """Fails if a platform's mean error is above `limit` percent, or a case's above three times that."""
    for platform, group in by_platform(predictions).items():
        if 100 * mean_error(group) > limit:
            raise ValidationError(f"the mean error on {platform} is {mean_error(group):.1%}, above {limit}%")
        if 100 * abs(worst_error(group)) > 3 * limit:
            raise ValidationError(f"the worst error on {platform} is {worst_error(group):+.1%}, beyond {3 * limit}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Runner.add_options(parser)
    parser.add_argument("--model", help="run every case on this chip or model file")
    parser.add_argument("--platform", help="run only the cases of this platform")
    parser.add_argument("--quick", action="store_true", help="run only the cases marked quick")
    parser.add_argument("--limit", type=float, metavar="PERCENT", help=check.__doc__)
    parser.add_argument("--write", action="store_true", help="update the pages")
    options = parser.parse_args()
    if options.write and (options.cases or options.model or options.platform or options.quick):
        parser.error("--write takes all of our cases, on the built-in chips")
    cases = [case for case in read_cases(options.cases or our_files()) if case.quick or not options.quick]
    cases = [case for case in cases if options.platform in (None, case.platform)]
    with Runner.of(options) as runner:
        models = {case.chip: options.model or case.chip for case in cases}
        predictions = runner.predict(runner.runnable(cases, insist=options.write), models)
    if not predictions:
        raise ValidationError("there is no case to run")
    sections = {"cases": details(predictions), "steps": steps(predictions), "families": families(predictions)}
    print(*sections.values(), headline(predictions), sep="\n\n")
    if options.write:
        write_sections(RESULTS, sections)
        write_sections(MANUAL, {"headline": headline(predictions)})
        RESULTS.with_suffix(".svg").write_text(plot(predictions), encoding="utf-8")
    if options.limit is not None:
        check(predictions, options.limit)


if __name__ == "__main__":
    try:
        main()
    except (ValidationError, OSError) as error:
        sys.exit(f"error: {error}")
