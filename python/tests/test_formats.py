"""Keeps the digests that the Rust tests compare our number formats with true to ml_dtypes.

Run this file as a script to write them again.
"""

import zlib
from pathlib import Path

import ml_dtypes
import numpy as np

DIGESTS = Path(__file__).parents[2] / "isa/src/num/tests/ml_dtypes.txt"
LOW_HALVES = [0, 1, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0xFFFF]
FORMATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
}


def digest(values):
    wide = values.astype("<f4")
    return zlib.crc32(np.where(np.isnan(wide), 0x7FC00000, wide.view("<u4")).astype("<u4"))


def table():
    bits = np.arange(1 << 16, dtype="u4")[:, None] << 16 | np.array(LOW_HALVES, dtype="u4")
    inputs = bits.ravel().view("f4")
    lines = ["# Format, CRC-32 of all codes decoded, CRC-32 of rounded samples: see test_formats.py."]
    with np.errstate(all="ignore"):
        for name, dtype in FORMATS.items():
            codes = np.arange(1 << ml_dtypes.finfo(dtype).bits).astype(f"u{np.dtype(dtype).itemsize}")
            # The chip takes a scale from the exponent alone; ml_dtypes makes NaN of zero and below.
            kept = inputs >= np.finfo("f4").tiny if name == "e8m0" else ~np.isnan(inputs)
            decoded, rounded = codes.view(dtype), inputs[kept].astype(dtype)
            lines.append(f"{name} {digest(decoded):08x} {digest(rounded):08x}")
    return "\n".join(lines) + "\n"


def test_digests_are_those_of_ml_dtypes():
    assert DIGESTS.read_text() == table()


if __name__ == "__main__":
    DIGESTS.write_text(table())
