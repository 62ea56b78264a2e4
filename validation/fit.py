"""Tunes a chip's constants to measured kernels, and writes a model file. validation/README.md has the method."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import left_out
import ranges
from cases import Prediction, ValidationError, grouped, mean_error, our_files, read_cases
from running import Runner, constants
from tuning import Responses, model_text, predict, tunable


def lessons(predictions: Sequence[Prediction], longest: int, most: int) -> list[Prediction]:
    """The cases to learn from. Each is run again for every constant."""
    families = grouped((each for each in predictions if each.instructions <= longest), lambda each: each.case.family)
    return [each for family in families.values() for each in family[:: math.ceil(len(family) / max(most, 1))]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Runner.add_options(parser)
    parser.add_argument("--chip", required=True, help="the chip to tune; the cases of chips of its kind are used")
    parser.add_argument("--out", required=True, type=Path, help="the model file to write")
    parser.add_argument("--tune", action="append", default=[], metavar="PATTERN", help=tunable.__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="0 keeps the constants as they are")
    parser.add_argument("--longest", type=int, default=100_000, help="learn from no case with more instructions")
    parser.add_argument("--most", type=int, default=8, help="learn from at most so many cases of a family")
    parser.add_argument("--hold-out", action="store_true", help="also leave out each family, and fit the spreads")
    parser.add_argument("--write", action="store_true", help="keep the errors of --hold-out for the report")
    options = parser.parse_args()
    chip = options.chip
    if options.write and (options.cases or options.tune or not options.hold_out):
        parser.error("--write needs --hold-out, on all of our cases and constants")
    if options.out.resolve() == Path(chip).resolve():
        raise ValidationError("--out would replace the model that it extends")

    def kind(chip: str) -> set[str]:
        return {name.split(".")[0] for name in constants(chip) if "." in name} - {"spread", "library_spread"}

    cases = [case for case in read_cases(options.cases or our_files()) if kind(case.chip) == kind(chip)]
    values = {it: it.built_in for it in tunable({chip, *(case.chip for case in cases)}, options.tune)}
    with Runner.of(options) as runner:
        cases = runner.runnable(cases, insist=options.write)
        if not cases or not values:
            raise ValidationError(f"{chip} has no {'constant that matches' if cases else 'case'}")
        now, spreads = predict(runner, values, cases), {}
        print(f"before: {mean_error(now):.1%}", flush=True)

        def measure() -> Responses:
            return Responses.measure(runner, values, lessons(now, options.longest, options.most))

        responses = None
        if options.hold_out:
            unseen = left_out.predictions(runner, responses := measure(), cases)
            spreads = ranges.spreads(unseen)
            if options.write:
                left_out.write(unseen)
        for turn in range(options.rounds):
            tuned = (responses or measure()).best()
            trial = predict(runner, tuned, cases)
            print(f"round {turn + 1}: {mean_error(trial):.1%}", flush=True)
            if mean_error(trial) >= mean_error(now):
                break
            values, now, responses = tuned, trial, None
    for constant, value in values.items():
        print(f"{constant.name}: {constant.built_in:g} -> {value:.4g} on {', '.join(sorted(constant.chips))}")
    options.out.write_text(model_text(chip, values, spreads), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (ValidationError, OSError) as error:
        sys.exit(f"error: {error}")
