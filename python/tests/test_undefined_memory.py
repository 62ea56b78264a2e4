"""Memory that nothing has filled, from one launch to the next."""

import numpy as np
import pytest

import tiletime
from tiletime import _arrays, _native, _undefined


def copy(source, target, size):
    """Launch a copy of the first `size` bytes."""
    shapes = ["u8" if array.flags.c_contiguous else f"u8{list(array.shape)}" for array in (source, target)]
    head = f"tile 1; tensor x: {shapes[0]}; tensor y: {shapes[1]}; buffer b: u8[1024] in UB"
    return tiletime.parse_kernel(f"{head}; vector {{ copy b, x, {size}; barrier_all; copy y, b, {size} }}")(
        source, target
    )


def is_defined(array, size):
    try:
        copy(array, np.zeros(size, np.uint8), size)
    except tiletime.KernelFault as fault:
        assert [finding.code for finding in fault.run.findings] == ["uninit"]
        return False
    return True


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
def test_a_new_output_holds_no_zeros(dtype):
    assert np.isnan(_arrays.empty((3, 5), dtype, None)).all()
    assert _arrays.empty((3, 5), "i8", None).all()


def test_what_a_launch_leaves_unwritten_is_undefined_in_the_next_to_the_byte():
    output = _arrays.empty((200,), "u8", None)
    copy(np.full(67, 0xFD, np.uint8), output[3:], 67)
    assert [is_defined(output[start:], size) for start, size in [(3, 67), (3, 68), (2, 8)]] == [True, False, False]


def test_the_hosts_writes_end_it():
    output = _arrays.empty((64,), "f32", None)
    output[:16] = np.nan
    assert (is_defined(output, 64), is_defined(output, 68)) == (True, False)
    output[16:] = 0
    assert is_defined(output, 256)


def test_it_follows_the_elements_of_a_strided_view():
    output = _arrays.empty((4, 16), "u8", None)
    copy(np.ones(16, np.uint8), output[:, :8], 16)
    assert (is_defined(output[:, :8], 16), is_defined(output[:, :8], 17)) == (True, False)
    assert (is_defined(output[1], 8), is_defined(output[1], 9)) == (True, False)


@pytest.mark.parametrize("options", [{"checks": False}, {"values": False}])
def test_a_launch_that_follows_no_data_raises_no_false_alarm_later(options):
    output = _arrays.empty((64,), "u8", None)
    with tiletime.device(**options):
        copy(np.frombuffer(output.tobytes(), np.uint8), output, 64)
    assert is_defined(output, 64)


def test_masks_agree_with_a_flag_for_each_byte():
    dice, array = np.random.default_rng(0), _arrays.empty((333,), "u8", None)
    expected = np.ones(333, np.uint8)
    for _ in range(200):
        start, end = sorted(dice.integers(0, 334, 2).tolist())
        mask = _undefined.read(array, array.ctypes.data + start, end - start) or bytes(42)
        flags = np.unpackbits(np.frombuffer(mask, np.uint8), bitorder="little")[: end - start]
        np.testing.assert_array_equal(flags, expected[start:end])
        array[start:end], expected[start:end] = dice.integers(0, [[256], [2]], (2, end - start))
        mask = np.packbits(expected[start:end], bitorder="little").tobytes()
        _undefined.write(array, array.ctypes.data + start, end - start, mask)


def test_torchs_empty_tensors_are_undefined_on_the_card():
    torch = pytest.importorskip("torch")
    branch = tiletime.parse_kernel("tile 1; tensor x: f32; vector { if load(x[5]) > 0 { print 1 } }")
    with tiletime.Device(None, _native.Options(), card=True):
        x = torch.ones(8, device="npu")
        partly = torch.empty(8, device="npu")
        partly[:5] = 0
        made = [torch.empty(8, device="npu"), torch.empty_like(x), x.new_empty(8), x.new_empty_strided([8], [1])]
        for tensor in [*made, partly, partly.clone(), torch.empty(8).npu(), x.new_empty(0).resize_(8)]:
            with pytest.raises(tiletime.KernelFault, match="uninit"):
                branch(tensor)
        assert branch(torch.empty(8).uniform_().npu()).findings == []
        for tensor in [made[0].zero_(), made[1].copy_(torch.ones(8)), torch.neg(x, out=made[2]), torch.rand_like(x)]:
            assert branch(tensor).findings == []


def undefined_elements(tensor):
    """As `x` for each that a kernel may not branch on, and else `.`."""
    branch = tiletime.parse_kernel("tile 1; tensor x: u8; param at: i32; vector { if load(x[at]) > 0 { print 1 } }")
    cells, found = tensor.reshape(-1).view(pytest.importorskip("torch").uint8), ""
    for at in range(0, cells.numel(), tensor.element_size()):
        try:
            found += "." if branch(cells, at).assumptions == [] else "?"
        except tiletime.KernelFault:
            found += "x"
    return found


@pytest.mark.parametrize("dtype", ["float32", "int32", "float16"])
def test_it_is_followed_through_torchs_operators(dtype):
    torch = pytest.importorskip("torch")
    operators = [
        (lambda x: x.clone(), "..xx"),
        (lambda x: x.cpu().npu(), "..xx"),
        (lambda x: x.to(torch.int8), "..xx"),
        (lambda x: x.view(2, 2).t().contiguous(), ".x.x"),
        (lambda x: torch.cat([x[1:], x[:1]]), ".xx."),
        (lambda x: x + x.flip(0), "xxxx"),
        (lambda x: x == 5, "..xx"),
        (lambda x: (x == 5).zero_(), "...."),
        (lambda x: x.view(2, 2) * 3, "..xx"),
        (lambda x: x.view(2, 2).sum(1), ".x"),
        (lambda x: x.view(2, 2).min(1).values, ".x"),
        (lambda x: x.cumsum(0), "..xx"),
        (lambda x: x[2:].repeat(8).argmax(), "x"),
        (lambda x: x[torch.tensor([3, 0])], "x."),
        (lambda x: torch.where(torch.arange(4).npu() < 3, x, 0), "..x."),
        (lambda x: torch.ones_like(x).copy_(x[1:3].repeat(2)), ".x.x"),
        (lambda x: torch.ones_like(x).index_copy_(0, torch.tensor([1]).npu(), x[3:]), ".x.."),
        (lambda x: x.index_fill_(0, torch.tensor([2]).npu(), 0), "...x"),
        (lambda x: x.index_add_(0, torch.tensor([2]).npu(), x[:1].clone()), "..xx"),
        (lambda x: x.add_(1), "..xx"),
        (lambda x: x.resize_(6), "..xxxx"),
        (lambda x: x[:2].clone().resize_(4), "..xx"),
    ]
    with tiletime.Device(None, _native.Options(), card=True):
        for operator, expected in operators:
            x = torch.empty(4, dtype=getattr(torch, dtype), device="npu")
            x[:2] = 1
            assert undefined_elements(operator(x)) == expected, operator


def test_what_the_host_relies_on_is_listed_by_later_launches():
    torch = pytest.importorskip("torch")
    kernel = tiletime.parse_kernel("tile 1; tensor x: f32; tensor y: f32; vector { print load(x[0]), load(y[0]) }")
    deeds = {
        "undefined memory": lambda: torch.empty(1, device="npu").item(),
        "streams": lambda: torch.npu.set_stream(torch.npu.Stream()),
    }
    for words, deed in deeds.items():
        with tiletime.Device(None, _native.Options(), card=True):
            x = torch.ones(1, device="npu")
            assert kernel(x, x).assumptions == []
            assert "`y`, which is on the CPU" in kernel(x, x.cpu()).assumptions[0].message
            deed()
            assert words in kernel(x, x).assumptions[0].message


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_writes_to_narrow_integers_define_just_their_elements(dtype):
    torch = pytest.importorskip("torch")
    with tiletime.Device(None, _native.Options(), card=True):
        head, even, copied, chosen = (torch.empty(8, dtype=getattr(torch, dtype), device="npu") for _ in range(4))
        head[:5], even[::2], chosen[torch.tensor([1, 6])] = 1, 1, 1
        copied.copy_(torch.tensor([0xFD, 0x7F] * 8, dtype=torch.uint8).view(copied.dtype)[:8])
        found = [undefined_elements(tensor) for tensor in (head, even, chosen, copied)]
        assert found == [".....xxx", ".x.x.x.x", "x.xxxx.x", "........"]
