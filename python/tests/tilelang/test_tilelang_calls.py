"""The ways to compile and call a kernel, and the host code around its launches."""

import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T

import tiletime

pytestmark = pytest.mark.usefixtures("npu")
F32 = "float32"


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def twice(rows=None):
    """Copies each row of x to two rows of y."""
    rows = rows or T.dynamic("rows")
    stride = T.dynamic("stride")

    @T.prim_func
    def twice(x: T.StridedTensor((rows, 64), (stride, 1), F32), y: T.Tensor((rows * 2, 64), F32)):
        with T.Kernel(rows) as row:
            held = T.alloc_shared((64,), F32)
            T.copy(x[row, :], held)
            T.copy(held, y[2 * row, :])
            T.copy(held, y[2 * row + 1, :])

    return twice


def test_dynamic_shapes_size_the_grid_and_the_output():
    kernel = tilelang.compile(twice(), out_idx=[1])
    for rows in (1, 5):
        np.testing.assert_array_equal(kernel(ramp(rows, 64)), ramp(rows, 64).repeat(2, axis=0))


def test_strided_view_is_read_in_place():
    x = ramp(3, 200)[:, 8:72]
    y = np.zeros((6, 64), np.float32)
    tilelang.compile(twice(), target="ascend")(x, y)
    np.testing.assert_array_equal(y, x.repeat(2, axis=0))


def test_torch_tensors_come_back_as_torch_tensors():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(ramp(3, 200))[:, 8:72]
    assert torch.equal(tilelang.compile(twice(), out_idx=-1)(x), x.repeat_interleave(2, dim=0))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((ramp(2, 64),), ValueError, "expected 2 inputs, but 1"),
        ((ramp(2, 64), ramp(5, 64)), RuntimeError, r"input y shape\[0\] expected 4, but got 5"),
        ((ramp(2, 64), ramp(256)), RuntimeError, "input y ndim expected 2, but got 1"),
        ((ramp(2, 64), ramp(4, 128)[:, :64]), RuntimeError, r"input y strides\[0\] expected 64, but got 128"),
        ((ramp(2, 64)[::-1], ramp(4, 64)), RuntimeError, r"input x strides\[0\] is negative"),
        ((ramp(2, 64).astype(float), ramp(4, 64)), RuntimeError, "input x dtype mismatch, expected float32"),
        ((1.0, ramp(4, 64)), TypeError, "input x expected a tensor"),
        ((ramp(2, 64), None), RuntimeError, "input y is used by the kernel"),
    ],
)
def test_wrong_arguments_are_named(npu, arguments, error, message):
    with pytest.raises(error, match=message):
        tilelang.compile(twice())(*arguments)
    assert not npu.runs


def test_eager_jit_reads_sizes_from_its_arguments():
    @tilelang.jit
    def shift(x, by: float):
        size = T.const("size")
        x: T.Tensor((size,), F32)
        y = T.empty((size,), F32)
        with T.Kernel(1), T.SimtVF(threads=32):
            for at in T.Parallel(size):
                y[at] = x[at] + by
        return y

    for size in (32, 100):
        np.testing.assert_array_equal(shift(ramp(size), 0.5), ramp(size) + 0.5)


def test_host_code_runs_workspaces_loops_and_assumptions(npu):
    rows = T.dynamic("rows")

    @T.prim_func
    def staged(x: T.Tensor((rows, 64), F32), turns: T.int32, y: T.Tensor((2, rows, 64), F32)):
        stage = T.alloc_global((rows, 64), F32)
        T.assume(rows % 2 == 0)
        with T.Kernel(rows // 2) as pair:
            held = T.alloc_shared((2, 64), F32)
            T.copy(x[pair * 2, 0], held)
            T.copy(held, stage[pair * 2, 0])
        for turn in range(turns):
            with T.Kernel(rows) as row:
                held = T.alloc_shared((64,), F32)
                T.copy(stage[row, :], held)
                T.copy(held, y[turn, row, :])

    kernel = tilelang.compile(staged, out_idx=-1)
    np.testing.assert_array_equal(kernel(ramp(4, 64), 2), [ramp(4, 64)] * 2)
    assert [run.kernel for run in npu.runs] == ["staged", "staged_1", "staged_1"]
    with pytest.raises(RuntimeError, match="rows % 2 == 0"):
        kernel(ramp(3, 64), 2)


def test_kernels_compile_in_parallel():
    kernels = tilelang.par_compile([twice(1), twice(2)], out_idx=-1, executor="process")
    assert [kernel(ramp(rows, 64)).shape for rows, kernel in enumerate(kernels, 1)] == [(2, 64), (4, 64)]


def test_generated_source_is_what_the_compiler_alone_emits():
    target = tilelang.tvm.target.Target("ascend")
    with tilelang.tvm.transform.PassContext(opt_level=3), target:
        alone = tilelang.lower(twice(), target=target).kernel_source
    assert tilelang.compile(twice()).get_kernel_source() == alone


def test_assertion_fails_at_its_line():
    @T.prim_func
    def guarded(x: T.Tensor((1,), "int32")):
        with T.Kernel(1):
            T.device_assert(x[0] > 0, "x must be positive")

    kernel = tilelang.compile(guarded)
    kernel(np.ones(1, np.int32))
    with pytest.raises(tiletime.KernelFault, match="x must be positive") as raised:
        kernel(np.zeros(1, np.int32))
    (site,) = raised.value.run.findings[0].sites
    assert (site.file, site.line) == (__file__, test_assertion_fails_at_its_line.__code__.co_firstlineno + 4)


def test_printed_lines_come_in_block_order(npu):
    @T.prim_func
    def chatty(x: T.Tensor((2,), "int32")):
        with T.Kernel(2) as block:
            T.print(x[block], "mine")

    tilelang.compile(chatty)(np.array([7, 9], np.int32))
    assert npu.runs[-1].printed == [f"msg='mine' BlockIdx={at}: dtype=i32 value={7 + 2 * at}" for at in (0, 1)]


def test_pto_is_refused_by_name():
    with pytest.raises(tiletime.UnsupportedError, match='target="pto"'):
        tilelang.compile(twice(), target="pto")


def test_user_c_is_refused_at_its_line():
    @T.prim_func
    def foreign(y: T.Tensor((1,), F32)):
        with T.Kernel(1):
            y[0] = T.call_extern(F32, "my_function", 1.0)

    line = test_user_c_is_refused_at_its_line.__code__.co_firstlineno + 4
    with pytest.raises(tiletime.UnsupportedError, match=rf"calls.py:{line}: user C .*my_function"):
        tilelang.compile(foreign)(np.zeros(1, np.float32))
