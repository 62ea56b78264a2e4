"""The launches that are timed, each with the same mathematics in NumPy."""

from __future__ import annotations

import functools
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

import tiletime

ROOT = Path(__file__).parents[2]
rng = np.random.default_rng(0)


@dataclass
class Case:
    chip: str
    launch: Callable[[], Any]
    """Returns the output."""
    reference: Callable[[], Any]
    tolerance: float = 1e-5
    """Relative to the largest value of the reference."""

    def verify(self, result: Any) -> None:
        expected = self.reference()
        np.testing.assert_allclose(np.float32(result), expected, atol=self.tolerance * np.abs(expected).max())


def normal(*shape: int, dtype: Any = np.float32) -> Any:
    return rng.standard_normal(shape, np.float32).astype(dtype)


@functools.cache
def kernel(chip: str, file: str, name: str) -> Any:
    """A framework's kernel. It must be defined where a device has put its hooks in."""
    with tiletime.device(chip):
        return runpy.run_path(str(ROOT / file))[name]


def tilelang(name: str, *sizes: int) -> Any:
    with tiletime.device("ascend950pr"):
        return kernel("ascend950pr", "benches/speed/tilelang_kernels.py", name)(*sizes)


def into(out: Any, launch: Callable[[], object]) -> Callable[[], Any]:
    return lambda: (launch(), out)[1]


def gemm(m: int, n: int, k: int, language: str = "tile") -> Case:
    a, b, c = normal(m, k, dtype=np.float16), normal(n, k, dtype=np.float16), np.zeros((m, n), np.float32)
    left, right = np.float32(a), np.float32(b)
    run = tiletime.open_kernel(ROOT / "examples/tile/gemm.tile") if language == "tile" else tilelang("gemm", m, n, k)
    return Case("ascend950pr", into(c, lambda: run(a, b, c)), lambda: left @ right.T)


def mx_gemm(size: int) -> Case:
    values = normal(2, size, size, dtype=ml_dtypes.float8_e4m3fn)
    scales = (2.0 ** rng.integers(-2, 3, (2, size, size // 32))).astype(ml_dtypes.float8_e8m0fnu)
    left, right = np.float32(values) * np.float32(scales).repeat(32, axis=2)
    run, c = tiletime.open_kernel(ROOT / "examples/tile/mx_gemm.tile"), np.zeros((size, size), np.float32)
    return Case("ascend950pr", into(c, lambda: run(*values, *scales, c)), lambda: left @ right.T)


def softmax(x: Any) -> Any:
    weights = x - x.max(axis=-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def triton_add(count: int, chip: str = "ascend910b1") -> Case:
    (a, b, out), run = normal(3, count), kernel(chip, "examples/triton/vector.py", "vadd_masked")
    return Case(chip, into(out, lambda: run[(count // 1024,)](a, b, out, count, TILE=1024)), lambda: a + b)


def triton_softmax(chip: str = "ascend910b1") -> Case:
    (x, out), run = normal(2, 1024, 1024), kernel(chip, "examples/triton/vector.py", "softmax_row")
    return Case(chip, into(out, lambda: run[(1024,)](x, out, 1024, TILE=1024)), lambda: softmax(x))


def triton_matmul(chip: str = "ascend910b1") -> Case:
    (a, b, out), run = normal(3, 512, 512, dtype=np.float16), kernel(chip, "examples/triton/matmul.py", "matmul_kloop")
    launch = into(out, lambda: run[(4, 4)](a, b, out, 512, 512, 512, TM=128, TN=128, TK=64))
    return Case(chip, launch, lambda: np.float32(a) @ np.float32(b), 1e-3)


def attention(language: str, length: int = 4096, head: int = 128) -> Case:
    q, k, v = normal(3, length, head, dtype=ml_dtypes.bfloat16 if language == "tilelang" else np.float16)
    queries, keys, values = np.float32([q, k, v])

    def reference() -> Any:
        return softmax(queries * np.float32(head**-0.5) @ keys.T) @ values

    if language == "tilelang":
        run, out = tilelang("attention", length), np.zeros((length, head), np.float32)
        return Case("ascend950pr", into(out, lambda: run(q, k, v, out)), reference, 1e-2)
    run, out = kernel("ascend910b1", "examples/triton/matmul.py", "flash_attention"), np.zeros_like(q)
    launch = into(out, lambda: run[(length // 64, 1)](q, k, v, out, head**-0.5, SEQ=length, D=head, TQ=64, TKV=128))
    return Case("ascend910b1", launch, reference, 2e-3)


def nki_matmul(name: str, m: int, n: int, k: int) -> Case:
    a, b = normal(k, m, dtype=ml_dtypes.bfloat16), normal(k, n, dtype=ml_dtypes.bfloat16)
    left, right, run = np.float32(a), np.float32(b), kernel("trn2", "examples/nki/matmul.py", name)
    return Case("trn2", lambda: run(a, b), lambda: left.T @ right, 1e-2)


def simt_softmax(height: int = 4096) -> Case:
    (x, out), run = normal(2, height, 256), tilelang("simt_softmax", height)
    return Case("ascend950pr", into(out, lambda: run(x, out)), lambda: softmax(x))


def strided_add(size: int = 2048) -> Case:
    (x, y), run = normal(2, size, size), tilelang("strided_add", size, size)

    def launch() -> Any:
        total = y.copy()
        run(x, total)
        return total

    return Case("ascend950pr", launch, lambda: x + y)


def swiglu(style: str, count: int = 1 << 24, cores: int = 64) -> Case:
    (gate, up, out), run = normal(3, count), tilelang("swiglu", count, style == "simt", 8192, cores)
    return Case("ascend950pr", into(out, lambda: run(gate, up, out)), lambda: gate / (1 + np.exp(-gate)) * up)


def triton_rms_norm(height: int = 8192, width: int = 4096) -> Case:
    (x, out), weight = normal(2, height, width), normal(width)
    run = kernel("ascend910b1", "benches/speed/triton_kernels.py", "rms_norm")
    launch = into(out, lambda: run[(height,)](x, weight, out, WIDTH=width))
    return Case("ascend910b1", launch, lambda: x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * weight)


def triton_transpose(height: int, width: int = 512) -> Case:
    x, out = normal(height, width), np.zeros((width, height), np.float32)
    run = kernel("ascend910b1", "benches/speed/triton_kernels.py", "transpose")
    launch = into(out, lambda: run[(height // 32, width // 32)](x, out, height, width, TILE=32))
    return Case("ascend910b1", launch, lambda: x.T.copy())


def nki_softmax(height: int = 65536) -> Case:
    x, run = normal(height, 256), kernel("trn2", "benches/speed/nki_kernels.py", "softmax")
    return Case("trn2", lambda: run(x), lambda: softmax(x))


def triton_causal_attention(heads: int = 8, length: int = 1024, head: int = 128) -> Case:
    q, k, v, out = normal(4, heads, length, head, dtype=np.float16)
    (queries, keys, values), scale = np.float32([q, k, v]), np.float32(head**-0.5)
    hidden = np.triu(np.full((length, length), -np.inf, np.float32), 1)
    run = kernel("ascend910b1", "benches/speed/triton_kernels.py", "causal_attention")
    launch = into(
        out, lambda: run[(length // 64, heads)](q, k, v, out, float(scale), LENGTH=length, HEAD=head, TILE=64)
    )
    return Case("ascend910b1", launch, lambda: softmax(queries * scale @ keys.swapaxes(1, 2) + hidden) @ values, 2e-3)


def triton_running_sum(height: int = 1024, width: int = 1024) -> Case:
    (x, out), run = normal(2, height, width), kernel("ascend910b1", "benches/speed/triton_kernels.py", "running_sum")
    return Case("ascend910b1", into(out, lambda: run[(height,)](x, out, WIDTH=width)), lambda: x.cumsum(axis=1))


def triton_gather(count: int = 1 << 20) -> Case:
    (table, out), indices = normal(2, count), rng.permutation(count).astype(np.int32)
    run = kernel("ascend910b1", "benches/speed/triton_kernels.py", "gather")
    launch = into(out, lambda: run[(count // 1024,)](table, indices, out, TILE=1024))
    return Case("ascend910b1", launch, lambda: table[indices])


def small_instructions(turns: int = 100_000) -> Case:
    (x, y), run = normal(2, 4096), tiletime.open_kernel(ROOT / "benches/speed/small_instructions.tile")
    return Case("ascend910b1", into(y, lambda: run(x, y, N=turns)), lambda: 3 * x)


def nki_small_instructions(turns: int = 10_000) -> Case:
    x, run = normal(128, 8), kernel("trn2", "benches/speed/nki_kernels.py", "doubled_and_halved")
    return Case("trn2", lambda: run(x, turns), lambda: x)
