"""Launching, compiling, caching and tuning; what happens when the compiler fails; and the wrong Triton."""

import linecache
import os
import re
import subprocess
import sys
import types

import numpy as np
import pytest
import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton._C.libtriton.ascend import ir as ascend_ir
from triton.compiler import ASTSource
from triton.compiler.errors import MLIRCompilationError

import tiletime
from tiletime._triton import tools


def fresh():
    """A kernel that has never been compiled in this process."""

    @triton.jit
    def scale(src, out, count, factor, TILE: tl.constexpr, bias=None):
        lane = tl.program_id(0) * TILE + tl.arange(0, TILE)
        tl.store(out + lane, tl.load(src + lane, mask=lane < count) * factor, mask=lane < count)

    return scale


def source():
    return ASTSource(
        fresh(), {"src": "*fp32", "out": "*fp32", "count": "i32", "factor": "fp32"}, {"TILE": 64, "bias": None}
    )


def run(*arguments, **environment):
    command = [sys.executable, "-m", "tiletime", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_launch_is_specialised_on_ones(npu):
    kernel, src, out = fresh(), np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    takes_factor = []
    for start, count, factor in [(0, 32, 1), (1, np.int64(33), np.float32(2))]:
        compiled = kernel[lambda meta: (64 // meta["TILE"],)](src[start:], out, count, factor, TILE=64)
        np.testing.assert_array_equal(out[:count], src[start:][:count] * factor)
        takes_factor.append("%factor" in compiled.asm["ttir"])
    assert takes_factor == [False, True]


def test_pointers_from_any_object_and_inside_tuples(npu):
    class Handle:
        dtype = tl.float32

        def __init__(self, array):
            self.array = array

        def data_ptr(self):
            return self.array[32:].ctypes.data

    @triton.jit
    def add(pair, out):
        lane = tl.arange(0, 32)
        tl.store(out + lane, tl.load(pair[0] + lane) + pair[1])

    src, out = np.arange(64, dtype=np.float32), np.zeros(32, np.float32)
    add[(1,)]((Handle(src), 0.5), out)
    np.testing.assert_array_equal(out, src[32:] + 0.5)


def test_a_pointer_into_a_torch_tensor_is_held_to_its_storage(npu):
    torch = pytest.importorskip("torch")
    src, out = torch.arange(64.0), torch.zeros(64)
    handle = types.SimpleNamespace(dtype=src.dtype, data_ptr=src[32:].data_ptr)
    fresh()[(1,)](handle, out, 32, 2.0, TILE=64)
    assert torch.equal(out[:32], src[32:] * 2)
    with pytest.raises(tiletime.KernelFault, match="out-of-bounds"):
        fresh()[(1,)](handle, out, 33, 2.0, TILE=64)


@pytest.mark.parametrize("factor", ["auto", 4])
def test_programs_that_the_compiler_merges_cover_the_grid(each_npu, factor):
    src, out = np.arange(64 * 1001, dtype=np.float32), np.zeros(64 * 1001, np.float32)
    compiled = fresh()[(1001,)](src, out, src.size - 5, 2.0, TILE=64, block_batching_factor=factor)
    np.testing.assert_array_equal(out, np.append(src[:-5] * 2, [0] * 5))
    assert compiled.last_launch["applied_factor"] > 1


def test_unsigned_and_boolean_arguments(npu):
    @triton.jit
    def choose(keep, out, big, flag):
        lane = tl.arange(0, 64)
        if flag:
            tl.store(out + lane, tl.where(tl.load(keep + lane) != 0, (big >> 56).to(tl.uint8), 0))

    keep, out = np.arange(64) % 3 == 0, np.zeros(64, np.uint8)
    choose[(1,)](keep, out, 200 << 56, True)
    np.testing.assert_array_equal(out, keep * 200)


def test_torch_tensors_are_updated_in_place(npu):
    torch = pytest.importorskip("torch")
    src, out = torch.arange(64.0), torch.zeros(64)
    fresh()[(1,)](src, out, 64, 2.0, TILE=64)
    assert torch.equal(out, src * 2)


def test_one_kernel_runs_on_both_generations_and_the_hook_then_leaves(monkeypatch):
    kernel, out, before = fresh(), np.zeros(64, np.float32), (triton.compile, triton.JITFunction.run)
    monkeypatch.setenv("TRITON_ASCEND_ARCH", "Ascend910B4")
    for chip, arch, cores in [(None, "Ascend910B4", 40), ("ascend950pr", "Ascend950PR_9589", 64)]:
        with tiletime.device(chip):
            driver = triton.runtime.driver.active
            assert driver.get_current_target().arch == arch
            assert driver.utils.get_device_properties(driver.get_current_device())["num_vectorcore"] == cores
            assert kernel[(1,)](out + 1, out, 64, 2.0, TILE=64).metadata.target.arch == arch
    np.testing.assert_array_equal(out, 6)
    assert (triton.compile, triton.JITFunction.run) == before


def test_multibuffer_reaches_the_compiler(npu, example):
    for multibuffer in (True, False):
        example("vector")["check_axpy"](multibuffer=multibuffer)
    double, single = npu.runs
    assert double.memories["UB"].peak_bytes > single.memories["UB"].peak_bytes
    assert double.cycles < single.cycles


def test_compile_and_the_front_end_work_without_a_launch(npu):
    context = ir.context()
    ir.load_dialects(context)
    ascend_ir.load_dialects(context)
    options = types.SimpleNamespace(debug=False, sanitize_overflow=False)
    assert "tt.func public @scale" in str(source().make_ir(None, options, {}, {}, context))
    compiled = triton.compile(source(), triton.runtime.driver.active.get_current_target(), {"dump_ir": True})
    assert not npu.runs
    out = np.zeros(128, np.float32)
    compiled[(2, 1, 1)](out + 1, out, 100, 3.0)
    np.testing.assert_array_equal(out, (np.arange(128) < 100) * 3)


def test_cache_is_keyed_on_the_options(npu, monkeypatch, tmp_path):
    monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path))
    texts = [triton.compile(source(), options={"multibuffer": on, "num_warps": 16}).asm["hivm"] for on in (True, False)]
    assert len(list((tmp_path / "triton").iterdir())) == 2
    monkeypatch.setattr(tools, "run", None)
    assert triton.compile(source(), options={"multibuffer": True, "num_warps": 8}).asm["hivm"] == texts[0] != texts[1]


def test_the_cache_of_a_real_card_gets_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    with tiletime.device():
        triton.compile(source(), options={"num_warps": 2})
    assert (list(tmp_path.iterdir()), triton.knobs.cache.dir) == ([], str(tmp_path))


def test_overflow_lists_the_tiles_that_make_it_up(each_npu):
    @triton.jit
    def large(src, out):
        lane = tl.arange(0, 32768)
        first = tl.load(src + lane)
        second = tl.load(src + 32768 + lane)
        grown = tl.exp(first)
        tl.store(out + lane, first + second + grown / tl.sum(grown * second))

    with pytest.raises(tiletime.KernelFault) as fault:
        large[(1,)](*np.zeros((2, 65536), np.float32))
    (finding,) = fault.value.run.findings
    for name in ("first", "second", "grown"):
        (site,) = [site for site in finding.sites if site.label == f"`{name}` takes 131072 bytes"]
        assert linecache.getline(site.file, site.line).split()[0] == name


def test_oversized_tile_is_a_capacity_finding(npu):
    with pytest.raises(tiletime.KernelFault) as fault:
        fresh()[(1,)](*np.zeros((2, 8), np.float32), 8, 2.0, TILE=65536)
    (finding,) = fault.value.run.findings
    assert (npu.runs, fault.value.run.status, finding.code) == ([fault.value.run], "not-compiled", "capacity")
    assert finding.message == f"UB needs {65536 * 4} bytes, and the compiler has {192 * 1024}"


def test_an_unknown_option_counts_as_not_compiled(npu):
    with pytest.raises(KeyError, match="unroll_all"):
        fresh()[(1,)](*np.zeros((2, 8), np.float32), 8, 2.0, TILE=8, unroll_all=2)
    assert [(run.kernel, run.status) for run in npu.runs] == [("scale", "not-compiled")]


def test_the_ascend_960_is_refused_by_name(npu):
    with pytest.raises(tiletime.UnsupportedError, match="Ascend 960"):
        triton.compile(source(), triton.backends.compiler.GPUTarget("npu", "Ascend960", 0))
    assert npu.runs[0].status == "unsupported"


@triton.jit
def two_runs(src, count):
    lane = tl.arange(0, 64)
    return tl.load(src + lane, mask=(lane < 5) | ((lane > 7) & (lane < count)), other=0.0)


def test_overrun_says_when_the_compiler_dropped_its_mask(npu):
    @triton.jit
    def overrun(src, plain, out, count):
        lane = tl.arange(0, 64)
        picked = two_runs(src, count)
        whole = tl.where(lane < count, tl.load(plain + lane), 1.0)
        tl.store(out + lane, picked + whole, mask=lane < count)

    with pytest.raises(tiletime.KernelFault) as fault:
        overrun[(1,)](*np.zeros((3, 40), np.float32), 40)
    masked, unmasked = sorted(fault.value.run.findings, key=lambda found: found.sites[0].line)
    assert (masked.code, unmasked.code, unmasked.help) == ("out-of-bounds", "out-of-bounds", None)
    assert "moves the whole tile" in masked.help
    assert masked.help in str(fault.value.run)


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [("kill -SEGV $$", r"crashed \(Segmentation fault"), ("while :; do :; done", "did not finish in 3 s")],
)
def test_compiler_that_crashes_or_hangs_is_explained(npu, monkeypatch, tmp_path, behaviour, message):
    program = tmp_path / "bishengir-compile"
    program.write_text(f"#!/bin/sh\n{behaviour}\n")
    program.chmod(0o755)
    monkeypatch.setattr(tools, "program_path", lambda _: program)
    monkeypatch.setenv("TILETIME_COMPILE_TIMEOUT", "3")
    monkeypatch.setenv("TILETIME_CACHE_DIR", str(tmp_path))
    with pytest.raises(MLIRCompilationError, match=f"bishengir-compile {message}"):
        triton.compile(source(), options={"num_warps": 1})
    assert npu.runs[0].status == "not-compiled"


def test_a_crash_of_the_passes_inside_triton_spares_the_script():
    outcome, result = tools.in_process_of_its_own("the adapter", os.abort)
    assert (outcome.headline.partition(")")[0], result) == ("the adapter crashed (Aborted", None)


@pytest.mark.parametrize("use", ["triton.JITFunction().run()", "import triton.extension.buffer.language"])
def test_upstream_triton_gives_the_cure_once_it_is_used(tmp_path, use):
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton" / "__init__.py").write_text("__version__ = '3.9.0'\nclass JITFunction: ...\n")
    (tmp_path / "script.py").write_text(f"import triton\nprint('imported')\n{use}\n")
    done = run(tmp_path / "script.py")
    assert (done.returncode, done.stdout) == (1, "imported\n")
    assert re.search(r"gives Triton 3.9.0. Run: .*uninstall .*triton-ascend && .*install triton-ascend==", done.stderr)


def test_another_release_gives_the_cure(tmp_path):
    (tmp_path / "triton_ascend-3.2.0.dist-info").mkdir()
    (tmp_path / "triton_ascend-3.2.0.dist-info" / "METADATA").write_text("Name: triton-ascend\nVersion: 3.2.0\n")
    (tmp_path / "script.py").write_text("import triton\ntriton.compile()\n")
    assert re.search(r"but found 3.2.0. Run: .*install triton-ascend==3.6", run(tmp_path / "script.py").stderr)


def test_a_descriptor_that_the_host_made(npu):
    from triton.tools.tensor_descriptor import TensorDescriptor

    torch = pytest.importorskip("torch")

    @triton.jit
    def corner(tiles, out):
        tl.store(out + tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :], tiles.load([8, 8]))

    src, out = torch.arange(256.0).reshape(16, 16), torch.zeros(8, 8)
    corner[(1,)](TensorDescriptor.from_tensor(src, [8, 8]), out)
    assert torch.equal(out, src[8:, 8:])


@pytest.mark.parametrize("grid", [(-1, -1), (1, 1, 1, 2), (), lambda meta: (1, 1, 1, 1)])
def test_a_grid_that_no_card_takes_is_refused(grid):
    with tiletime.device("ascend910b1") as npu, pytest.raises(ValueError, match="one to three extents"):
        fresh()[grid](*np.ones((2, 64), np.float32), 64, 2.0, 64)
    assert npu.runs == []


def test_big_endian_arrays_run_and_negative_strides_are_refused():
    x, out, scale = np.arange(64, dtype=">f4"), np.zeros(64, ">f4"), fresh()
    with tiletime.device("ascend910b1"):
        scale[(1,)](x, out, 64, 2.0, 64)
        np.testing.assert_array_equal(out, 2 * x)
        with pytest.raises(ValueError, match="`src` has a negative stride"):
            scale[(1,)](x.astype(np.float32)[::-1], out, 64, 2.0, 64)
