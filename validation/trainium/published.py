"""Launches a kernel from another project's git checkout, as it was at the commit that was measured.

`CHECKOUT COMMIT:PATH FUNCTION DTYPE [ARGUMENT ...] [NAME=NUMBER ...] [--disable-dge]`. An argument is a shape such as
`256x512`, or a number with a decimal point. `grid=N` launches N instances.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np


def function_at(checkout: str, source: str, name: str) -> Any:
    text = subprocess.check_output(["git", "-C", checkout, "show", source], text=True)
    module: dict[str, Any] = {"__name__": Path(source.partition(":")[2]).stem}
    exec(compile(text, source, "exec"), module)
    return module[name]


def argument(word: str, dtype: str) -> Any:
    return float(word) if "." in word else np.zeros(tuple(map(int, word.split("x"))), getattr(ml_dtypes, dtype, dtype))


if __name__ == "__main__":
    checkout, source, name, dtype, *words = sys.argv[1:]
    os.environ["NEURON_CC_FLAGS"] = " ".join(word for word in words if word.startswith("--"))
    arguments = [argument(word, dtype) for word in words if word[0].isdigit()]
    numbers = {word.split("=")[0]: int(word.split("=")[1]) for word in words if "=" in word}
    kernel, grid = function_at(checkout, source, name), numbers.pop("grid", None)
    (kernel[grid] if grid else kernel)(*arguments, **numbers)
