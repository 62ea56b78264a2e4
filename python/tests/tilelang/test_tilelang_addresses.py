"""Kernels that are handed addresses, and make tensors of them."""

import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T

import tiletime

pytestmark = pytest.mark.usefixtures("npu")


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def move_rows(npu):
    @T.prim_func
    def move_rows(table: T.Tensor((2, 2), T.ptr)):
        with T.Kernel(2) as block:
            held = T.alloc_shared((64,), "float32")
            source = T.make_tensor(table[block, 0], (64,), "float32")
            target = T.make_tensor(table[block, 1], (64,), "float32")
            T.copy(source, held)
            T.copy(held, target)

    return tilelang.compile(move_rows)


def test_addresses_may_point_into_any_tensor(torch, move_rows):
    rows, other, out = torch.arange(192.0).view(3, 64), torch.full((64,), 7.0), torch.zeros(2, 64)
    addresses = [[rows[2].data_ptr(), out[1].data_ptr()], [other.data_ptr(), out[0].data_ptr()]]
    table = torch.tensor(addresses)
    move_rows(table)
    assert out.tolist() == [other.tolist(), rows[2].tolist()]
    assert table.tolist() == addresses


def test_access_is_held_to_the_tensor_behind_its_address(torch, move_rows):
    x, out = torch.ones(64), torch.zeros(2, 64)
    table = torch.tensor([[x.data_ptr(), out[0].data_ptr()], [x[32:].data_ptr(), out[1].data_ptr()]])
    with pytest.raises(tiletime.KernelFault, match=r"out-of-bounds.*`\*table\[0, 0\]`"):
        move_rows(table)


@pytest.mark.parametrize("address", [0, 64, 0x7F00_0000_0000, -1])
def test_address_of_no_tensor_is_a_fault(move_rows, address):
    cause = f"{address}, but must be a pointer" if address else "null"
    with pytest.raises(tiletime.KernelFault, match=f"`src` is {cause}"):
        move_rows(np.full((2, 2), address))
