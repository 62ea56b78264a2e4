"""Writes the hand-offs that the Rust tests read, from the examples."""

import json
import runpy
from pathlib import Path

from tiletime import _tilelang

ROOT = Path(__file__).resolve().parents[3]
FIXTURES = {
    "axpy": ("vector.py", "axpy"),
    "softmax_simt": ("simt.py", "softmax"),
    "gemm_splitk": ("gemm.py", "gemm_splitk"),
    "mx_gemm_fused": ("mx.py", "mx_gemm_fused"),
    "matmul_silu": ("mixed.py", "matmul_silu"),
}

if __name__ == "__main__":
    _tilelang.install()
    for fixture, (script, name) in FIXTURES.items():
        kernel = runpy.run_path(str(ROOT / "examples" / "tilelang" / script))[name]()
        (handoff,) = map(json.loads, kernel.adapter.lowered.kernels.values())
        handoff["files"] = [Path(file).relative_to(ROOT).as_posix() for file in handoff["files"]]
        text = json.dumps(handoff, separators=(",", ":"))
        (ROOT / "frontends" / "tests" / "frontends" / "tir" / f"{fixture}.json").write_text(text + "\n")
