"""Times a pipelined 2048^3 fp16 GEMM on 32 cube cores against NumPy's fp32 product, each on one thread.

Run, with a release build of the package: python benches/against_numpy.py
"""

import os

# OpenBLAS reads these when NumPy loads it: one thread, and its own choice of kernel.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(pinned, None)

import time
from pathlib import Path

import numpy as np

import tiletime

SIZE = 2048
ROUNDS = 7


def main() -> None:
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, SIZE, SIZE)).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    c = np.zeros((SIZE, SIZE), np.float32)
    kernel = tiletime.open_kernel(Path(__file__).parent.parent / "examples/tile/gemm.tile")
    baseline = simulated = float("inf")
    for _ in range(ROUNDS):
        start = time.perf_counter()
        expected = wide_a @ wide_b.T
        baseline = min(baseline, time.perf_counter() - start)
        with tiletime.device("ascend950pr") as npu:
            kernel(A=a, B=b, C=c)
        simulated = min(simulated, npu.runs[-1].host_seconds)
        np.testing.assert_allclose(c, expected, atol=2e-3)
    print(f"NumPy {baseline * 1e3:.0f} ms, tiletime {simulated * 1e3:.0f} ms: {simulated / baseline:.2f} times as long")


if __name__ == "__main__":
    main()
