"""What the checks make of the code that TileLang writes itself, and of its compiler's options."""

import contextlib
import linecache

import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T
from tilelang.layout import make_ascend_compact_nz_layout

import tiletime

pytestmark = pytest.mark.usefixtures("npu")
F32 = "float32"
X = np.arange(4 * 128, dtype=np.float32).reshape(4, 128)


def column_sums(body):
    @T.prim_func
    def kernel(x: T.Tensor((4, 128), F32), y: T.Tensor((128,), F32)):
        with T.Kernel(1):
            rows, total = T.alloc_shared((4, 128), F32), T.alloc_shared((128,), F32)
            T.copy(x, rows)
            with T.SimdVF():
                T.fill(total, 1.0)
                body(rows, total)
            T.copy(total, y)

    return tilelang.compile(kernel, out_idx=-1)(X)


def test_loads_that_the_compiler_made_follow_the_stores_before_them():
    @T.macro
    def body(rows, total):
        for row in T.serial(4):
            for at in T.Parallel(128):
                total[at] = total[at] + rows[row, at]

    np.testing.assert_array_equal(column_sums(body), 1 + X.sum(axis=0))


def test_a_load_that_was_written_by_hand_is_ordered_too_and_says_so(npu):
    @T.macro
    def body(rows, total):
        T.simd.vsts(total[0], T.simd.vadd(T.simd.vld(total[64]), T.simd.vld(rows[0, 0])))

    np.testing.assert_array_equal(column_sums(body), [*(1 + X[0, :64]), *[1] * 64])
    (assumption,) = npu.runs[-1].assumptions
    (site,) = assumption.sites
    assert "mem_bar" in assumption.message and "T.simd.vld(total[64])" in linecache.getline(site.file, site.line)


def relay(rows, cols, width=None, **options):
    """Copy the first columns of a matrix through UB."""
    width = width or cols

    @T.prim_func
    def kernel(x: T.Tensor((rows, width), F32), y: T.Tensor((rows, cols), F32)):
        with T.Kernel(1):
            tile = T.alloc_shared((rows, cols), F32)
            T.copy(x[:, 0:cols], tile)
            T.copy(tile, y)

    x = np.arange(rows * width, dtype=np.float32).reshape(rows, width)
    np.testing.assert_array_equal(tilelang.compile(kernel, out_idx=-1, **options)(x), x[:, :cols])


def test_a_copy_has_at_most_4095_bursts():
    with pytest.raises(tiletime.KernelFault, match="`rows` is 5000, and may be 4095 at most"):
        relay(5000, 8, width=16)


def test_compile_flags_free_the_reserves_of_ub(npu):
    flags = ["--cce-disable-vf-stack-reserved-ubuf --cce-disable-asc-reserved-ubuf"]
    relay(256, 256, compile_flags=flags)
    assert npu.runs[-1].memories["UB"] == tiletime.MemoryUse(256 * 1024, 256 * 1024)


def test_a_tile_that_the_compiler_cannot_place_is_a_capacity_finding():
    @T.prim_func
    def wide(a: T.Tensor((32, 128), "float16"), b: T.Tensor((512, 128), "float16"), c: T.Tensor((32, 512), F32)):
        with T.Kernel(1):
            a_l1, b_l1 = T.alloc_l1((32, 128), "float16"), T.alloc_l1((512, 128), "float16")
            a_l0, total = T.alloc_l0a((32, 128), "float16"), T.alloc_l0c((32, 512), F32)
            b_l0 = T.alloc_l0b((512, 128), "float16")
            T.copy(a, a_l1)
            T.copy(a_l1, a_l0)
            for _ in T.serial(1):
                T.copy(b, b_l1)
                T.copy(b_l1, b_l0)
                T.gemm(a_l0, b_l0, total, transpose_B=True, clear_accum=True)
                T.copy(total, c)

    with pytest.raises(tiletime.KernelFault, match="L0B needs 131072 bytes") as fault:
        tilelang.compile(wide, out_idx=-1)
    ((site,),) = [finding.sites for finding in fault.value.run.findings if finding.code == "capacity"]
    assert "alloc_l0b" in linecache.getline(site.file, site.line) and "tvm::" not in str(fault.value)


@pytest.mark.parametrize(("given", "stored"), [(F32, F32), (F32, "bfloat16"), ("bfloat16", F32)])
def test_undefined_rows_keep_their_place_in_a_scatter_to_nz(given, stored):
    lanes = 32 // np.dtype(stored).itemsize

    def first_blocks(count):
        @T.prim_func
        def scatter(x: T.Tensor((12, 128), given), y: T.Tensor((count * lanes,), stored)):
            with T.Kernel(1):
                dense, panels = T.alloc_shared((16, 128), given), T.alloc_shared((17, 128), stored)
                T.annotate_layout({panels: make_ascend_compact_nz_layout(panels)})
                T.copy(x, dense[:12, :])
                T.copy(dense, panels[:16, :])
                T.copy(T.reshape(panels, (17 * 128,))[: count * lanes], y)

        return tilelang.compile(scatter, out_idx=-1)(x)

    x = np.random.default_rng(0).integers(-9, 9, (12, 128)).astype(given)
    np.testing.assert_array_equal(first_blocks(12), x[:, :lanes].astype(stored).ravel())
    with pytest.raises(tiletime.KernelFault, match="undefined data from `dense` reaches the output `y`"):
        first_blocks(13)


@pytest.mark.parametrize("clears", [False, True])
def test_a_fragment_starts_undefined(clears):
    @T.prim_func
    def kernel(x: T.Tensor((4, 128), F32), y: T.Tensor((128,), F32)):
        with T.Kernel(1):
            rows, total = T.alloc_shared((4, 128), F32), T.alloc_shared((128,), F32)
            T.copy(x, rows)
            with T.SimtVF(threads=64):
                sums = T.alloc_fragment((128,), F32)
                if clears:
                    T.clear(sums)
                for row in T.serial(4):
                    for at in T.Parallel(128):
                        sums[at] += rows[row, at]
                T.copy(sums, total)
            T.copy(total, y)

    compiled, y = tilelang.compile(kernel), np.zeros(128, np.float32)
    with contextlib.nullcontext() if clears else pytest.raises(tiletime.KernelFault, match="data from `sums` reaches"):
        compiled(X, y)
    assert np.array_equal(y, X.sum(axis=0)) == clears


def test_split_k_into_an_output_that_nothing_cleared():
    @T.prim_func
    def split(a: T.Tensor((32, 256), "float16"), c: T.Tensor((32, 32), F32)):
        with T.Kernel(4) as part:
            tile, total = T.alloc_l1((32, 64), "float16"), T.alloc_l0c((32, 32), F32)
            T.copy(a[0, part * 64], tile)
            T.gemm(tile, tile, total, transpose_B=True, clear_accum=True)
            T.set_atomic("add", F32)
            T.copy(total, c)
            T.set_atomic_none()

    with pytest.raises(tiletime.KernelFault, match="the output `c` is updated, but starts undefined"):
        tilelang.compile(split, out_idx=-1)(np.ones((32, 256), np.float16))


@pytest.mark.parametrize("has_store", [False, True])
def test_a_kernel_that_writes_none_of_its_output(npu, has_store):
    @T.prim_func
    def idle(x: T.Tensor((4, 128), F32), count: T.int32, y: T.Tensor((4, 128), F32)):
        with T.Kernel(1):
            tile = T.alloc_shared((4, 128), F32)
            T.copy(x, tile)
            if has_store:
                for _ in T.serial(count):
                    T.copy(tile, y)

    tilelang.compile(idle, out_idx=-1)(X, 0)
    ((severity, message),) = [(found.severity, found.message) for found in npu.runs[-1].findings]
    assert severity == "warning" and "no core writes" in message and "`y`" in message
