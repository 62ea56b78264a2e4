"""Writes the hand-offs that the Rust tests read, and the one that runs without Python, from the examples."""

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


def write(path, script, name, **sizes):
    kernel = runpy.run_path(str(ROOT / "examples" / "tilelang" / script))[name](**sizes)
    (handoff,) = map(json.loads, kernel.adapter.lowered.kernels.values())
    handoff["files"] = [Path(file).relative_to(ROOT).as_posix() for file in handoff["files"]]
    (ROOT / path).write_text(json.dumps(handoff, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    _tilelang.install()
    for fixture, (script, name) in FIXTURES.items():
        write(f"frontends/tests/frontends/tir/{fixture}.json", script, name)
    write("examples/compiled/gemm.json", "gemm.py", "gemm_pipelined", m=4096, n=512, k=512, tile=128)
