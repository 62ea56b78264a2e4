"""`.mlir` files that go through the installed compiler."""

import json
import subprocess
import sys

import numpy as np
import pytest
import triton
from triton.compiler import ASTSource

import tiletime
from tiletime._triton import tools

SCOPED_TTIR = """module {
tt.func public @doubled(%src: !tt.ptr<f32>, %out: !tt.ptr<f32>) {
  %lane = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %twice = scope.scope : () -> tensor<64xf32> {
    %base = tt.splat %src : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %from = tt.addptr %base, %lane : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %x = tt.load %from : tensor<64x!tt.ptr<f32>>
    %sum = arith.addf %x, %x : tensor<64xf32>
    scope.return %sum : tensor<64xf32>
  } {hivm.tcore_type = #hivm.tcore_type<CUBE>, noinline}
  scope.scope : () -> () {
    %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %to = tt.addptr %base, %lane : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %to, %twice : tensor<64x!tt.ptr<f32>>
    scope.return
  } {hivm.tcore_type = #hivm.tcore_type<VECTOR>, noinline}
  tt.return
}
}
"""
X = np.arange(64, dtype=np.float32)


def run(path, *arguments):
    command = [sys.executable, "-m", "tiletime", "run", path, "--json", "results.json", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=path.parent)


def test_ttir_with_scopes_runs_from_the_command(tmp_path):
    (path := tmp_path / "doubled.mlir").write_text(SCOPED_TTIR)
    np.save(tmp_path / "x.npy", X)
    done = run(path, "--arg", "arg0=x.npy", "--arg", "arg1=x.npy", "--save", "arg1=y.npy")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), 2 * X)
    ((finding,),) = (entry["findings"] for entry in json.loads((tmp_path / "results.json").read_text())["runs"])
    assert (finding["code"], finding["sites"][0]["file"], finding["sites"][0]["line"]) == ("scope", str(path), 8)


@pytest.mark.parametrize("stage", ["ttir", "ttadapter", "hivm"])
def test_each_stage_opens_and_is_malformed_once_cut(each_npu, example, tmp_path, stage):
    signature = {"a": "*fp32", "b": "*fp32", "out": "*fp32", "count": "i32"}
    compiled = triton.compile(ASTSource(example("vector")["vadd_masked"], signature, {"TILE": 64}))
    text = tools.reprint(compiled.asm[stage], "", []).log if stage == "hivm" else compiled.asm[stage]
    (path := tmp_path / "vadd.mlir").write_text(text)
    out = np.zeros_like(X)
    tiletime.open_kernel(path)(X, X, out, 50)
    np.testing.assert_array_equal(out, 2 * X * (X < 50))
    path.write_text(text[: text.index("return")])
    with pytest.raises(ValueError, match=r"vadd\.mlir:\d+"):
        tiletime.open_kernel(path)


@pytest.mark.parametrize(
    ("edit", "status", "message"),
    [(("arith.addf", "arith.addf ?"), 2, "doubled.mlir:8:"), (("64", "65536"), 1, "UB needs 262144 bytes")],
)
def test_command_tells_malformed_text_from_a_rejected_kernel(tmp_path, edit, status, message):
    (path := tmp_path / "doubled.mlir").write_text(SCOPED_TTIR.replace(*edit))
    done = run(path)
    assert done.returncode == status
    assert message in done.stdout + done.stderr


def test_store_that_the_compiler_loses_is_an_error(npu, example, tmp_path):
    signature = {"lhs": "*fp16", "rhs": "*fp16", "out": "*fp32"}
    compiled = triton.compile(ASTSource(example("faults/wrong_scope")["wrong_scope"], signature, {"S": 64}))
    (path := tmp_path / "lost.mlir").write_text(compiled.asm["ttadapter"])
    with pytest.raises(tiletime.KernelFault, match=r"error\[scope\]: the compiler lost a store"):
        tiletime.open_kernel(path)(*np.ones((2, 64, 64), np.float16), np.zeros((64, 64), np.float32))
