import copy
import csv
import json
import math
import os
import pickle
import re
import subprocess
import sys
import threading

import pytest

import tiletime
from tiletime import _native

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

ADD_ONE = "tile 1; tensor x: f32[4]; vector { for i in 0..4 { store x[i], load(x[i], bypass) + 1, bypass } }"


@pytest.fixture
def card():
    with tiletime.Device(_native.Chip("ascend910b3"), _native.Options(), card=True) as npu:
        yield npu


def test_every_way_to_name_the_card_gives_a_tensor_there(card):
    made = [
        torch.ones(2, device="npu"),
        torch.ones(2, device=torch.device("npu", 0)),
        torch.ones(2, device=torch.npu.current_device()),
        torch.ones(2).npu(),
        torch.ones(2).to("npu:0", torch.float16),
        torch.ones_like(torch.zeros(2), device="npu"),
        torch.rand(2, device="npu", generator=torch.Generator(device="npu")) * 0 + 1,
        torch.nn.LayerNorm(2).to("npu").weight,
    ]
    thread = threading.Thread(target=lambda: made.append(torch.ones(2, device="npu")))
    thread.start()
    thread.join()
    assert [(tensor.tolist(), tensor.is_npu) for tensor in made] == [([1, 1], True)] * 9


def test_a_move_to_the_card_copies(card):
    host = torch.zeros(4)
    for moved in (host.npu(), host.to("npu"), host.to(device="npu")):
        tiletime.parse_kernel(ADD_ONE)(moved)
        assert (host.tolist(), moved.cpu().tolist()) == ([0] * 4, [1] * 4)


def test_conversions_that_name_the_card_copy(card, tmp_path):
    host, x = torch.zeros(4), torch.zeros(4, device="npu")
    torch.save(host, tmp_path / "saved")
    made = [torch.as_tensor(host, device="npu"), torch.asarray(host.numpy(), device=x.device), host.type_as(x)]
    for moved in [*made, torch.load(tmp_path / "saved", map_location="npu")]:
        tiletime.parse_kernel(ADD_ONE)(moved)
        assert (host.tolist(), moved.tolist()) == ([0] * 4, [1] * 4)
        assert (moved.is_cpu, moved.get_device(), host.is_cpu, host.get_device()) == (False, 0, True, -1)
    assert torch.as_tensor(x, device="npu") is x


def test_the_cards_random_state_can_be_restored(card):
    state, first = torch.npu.get_rng_state(), torch.rand(4, device="npu")
    torch.npu.set_rng_state(state)
    assert torch.equal(torch.rand(4, device="npu"), first)


def test_transfer_to_npu_makes_cuda_mean_the_card_while_it_lasts():
    for _ in range(2):
        with tiletime.Device(_native.Chip("ascend910b3"), _native.Options(), card=True):
            from torch_npu.contrib import transfer_to_npu  # noqa: F401

            made = [torch.ones(1, device="cuda:0"), torch.ones(1).cuda(), torch.nn.Linear(1, 1).cuda().bias]
            assert all(tensor.is_npu for tensor in made)
            assert torch.cuda.get_device_name() == "Ascend910B3"
        assert torch.cuda.get_device_name.__module__ == "torch.cuda"


def test_a_move_off_the_card_copies_and_one_that_stays_does_not(card):
    x = torch.zeros(4, device="npu")
    before = [x.cpu(), x.to("cpu"), x.to(torch.ones(1))]
    tiletime.parse_kernel(ADD_ONE)(x.npu().to("npu").to(x.device))
    assert [tensor.tolist() for tensor in [x, *before]] == [[1] * 4] + [[0] * 4] * 3


def test_results_are_on_the_device_of_their_operands(card):
    host, x = torch.ones(4), torch.ones(4).npu()
    with torch.device("npu"):
        by_default = torch.ones(4)
    on_card = [x[1:], x.half(), torch.cat([x, x]), x.sort().indices, x.new_zeros(1), host.to(x), by_default]
    on_card += [torch.empty(1, device=x.device), torch.empty(1, device=str(x.device)), torch.nn.Parameter(x)]
    on_host = [host + 1, x.cpu(), torch.empty_like(x, device="cpu"), host.copy_(x), torch.ones(4)]
    assert [tensor.device.type for tensor in on_card + on_host] == ["npu"] * 10 + ["cpu"] * 5
    assert {x.device, copy.deepcopy(x.device), torch.device("npu", 0)} == {x.device} != {host.device}
    assert isinstance(x.device, torch.device) and f"{x.device}" == "npu:0"


def test_the_card_is_there_in_a_backward_pass_and_under_autocast(card):
    class Triple(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="npu")
        def forward(context, x):
            return x * 3

        @staticmethod
        def backward(context, gradient):
            assert gradient.device.type == "npu"
            return gradient * torch.full((1,), 3.0, device="npu")

    layer = torch.nn.Linear(2, 2).npu()
    Triple.apply(layer.bias).sum().backward()
    assert (layer.bias.grad.tolist(), layer.bias.grad.is_npu) == ([3, 3], True)
    torch.optim.Adam(layer.parameters()).step()
    with torch.autocast(layer.weight.device.type, torch.bfloat16):
        assert layer(torch.ones(2).npu()).dtype == torch.bfloat16


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_products_of_16_bit_tensors_are_rounded_once(card, dtype):
    a = torch.randint(-64, 64, (8, 512), generator=torch.Generator().manual_seed(0))
    exact = torch.from_numpy(a.numpy() @ a.numpy().T / 256).to("npu", dtype)
    x, out = (a / 16).to("npu", dtype), torch.empty(8, 8, dtype=dtype, device="npu")
    assert torch.mm(x, x.T, out=out) is out
    for product in (out, x @ x.T, torch.nn.functional.linear(x, x, None), torch.bmm(x[None], x.T[None])[0]):
        assert product.is_npu and product.dtype == dtype and torch.equal(product, exact)
    with pytest.raises(RuntimeError, match="dtype"):
        x @ x.T.float()


def test_operators_that_the_cpu_does_worse_or_not_at_all(card):
    rows = torch.arange(12).view(2, 6).npu()
    rows[:, 1:].copy_(rows[:, :-1])
    assert rows.tolist() == [[0, 0, 1, 2, 3, 4], [6, 6, 7, 8, 9, 10]]
    assert torch.cat([rows, torch.empty_like(rows)[:, 6:]], 1).tolist() == rows.tolist()
    truths = torch.tensor([False, True], device="npu")
    assert (truths // truths[1]).tolist() == [False, True]
    assert torch.rand(3, dtype=torch.int32, device="npu").tolist() == [0, 0, 0]
    scores, labels = torch.full((1000, 2), -3.0).bfloat16().npu(), torch.zeros(1000, dtype=torch.long).npu()
    assert torch.nn.functional.nll_loss(scores, labels, reduction="sum").item() == pytest.approx(3000, abs=8)
    logits = torch.linspace(-4, 4, 3000).bfloat16()
    assert torch.equal(logits.npu().log_softmax(0).cpu(), logits.float().log_softmax(0).bfloat16())


def test_a_number_that_is_too_large_wraps_on_the_card_only(card):
    host, x = torch.zeros(2, dtype=torch.int8), torch.zeros(2, dtype=torch.int8).npu()
    x[0], x[1] = 1000, -3
    assert x.tolist() == [1000 - 1024, -3]
    with pytest.raises(RuntimeError, match="overflow"):
        host[0] = 1000


@pytest.mark.parametrize(("name", "ours"), [("exp", "exp"), ("log", "ln")])
def test_torch_and_a_kernel_agree_to_the_bit(card, name, ours):
    store = f"store x[i], {ours}(load(x[i], bypass)), bypass"
    text = f"tile 1; tensor x: f32[4096]; vector {{ for i in 0..4096 {{ {store} }} }}"
    x = torch.linspace(0.01, 9, 4096).npu().requires_grad_()
    by_torch, by_kernel = getattr(torch, name)(x.view(64, 64).T), x.detach().clone()
    tiletime.parse_kernel(text)(by_kernel)
    assert torch.equal(by_torch.T.flatten(), by_kernel)
    torch.testing.assert_close(by_kernel, getattr(torch, name)(x.double()).float(), rtol=2e-7, atol=0)
    by_torch.sum().backward()
    torch.testing.assert_close(x.grad, by_kernel if name == "exp" else 1 / x)


def test_events_measure_simulated_time(card):
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    runs = [tiletime.parse_kernel(ADD_ONE)(torch.zeros(4)) for _ in range(2)]
    end.record()
    assert start.elapsed_time(end) == pytest.approx(sum(run.time_us for run in runs) / 1000)


def test_properties_are_the_chips(card):
    import torch_npu

    properties = torch_npu.npu.get_device_properties(0)
    assert (properties.name, properties.cube_core_num, properties.vector_core_num) == ("Ascend910B3", 20, 40)


def test_the_drivers_node_is_there_and_no_other_file_appears(card, tmp_path):
    assert [os.path.exists(path) for path in ("/dev/davinci_manager", tmp_path, tmp_path / "no")] == [True, True, False]


def test_the_toolkit_gives_the_chips_sizes(card):
    from tbe.common.platform import get_soc_spec

    assert (get_soc_spec("UB_SIZE"), get_soc_spec("VECTOR_CORE_CNT")) == (192 * 1024, 40)
    with pytest.raises(tiletime.UnsupportedError, match="SMASK_SIZE"):
        get_soc_spec("SMASK_SIZE")


def test_the_profiler_lists_the_launches_of_its_active_steps(card, tmp_path):
    from torch_npu import profiler

    steps = profiler.schedule(wait=1, warmup=1, active=2, repeat=1)
    with profiler.profile(schedule=steps, on_trace_ready=profiler.tensorboard_trace_handler(tmp_path)) as recording:
        for _ in range(5):
            run = tiletime.parse_kernel(ADD_ONE)(torch.zeros(4, device="npu"))
            recording.step()
    (folder,) = tmp_path.glob("*_ascend_pt/ASCEND_PROFILER_OUTPUT")
    details, totals = (list(csv.DictReader(table.read_text().splitlines())) for table in sorted(folder.iterdir()))
    assert [(row["Name"], row["Timed"]) for row in details] == [("zero", "estimated"), (run.kernel, "simulated")] * 2
    assert float(details[-1]["Duration(us)"]) == pytest.approx(run.time_us, abs=1e-3)
    assert {(total["OP Type"], total["Count"]) for total in totals} == {(run.kernel, "2"), ("zero", "2")}


def test_only_the_device_outlasts_the_card():
    before = torch.Generator, threading.Thread.run, os.path.exists, torch.UntypedStorage.resize_
    with tiletime.Device(None, _native.Options(), card=True):
        import torch_npu  # noqa: F401
    assert (torch.Generator, threading.Thread.run, os.path.exists, torch.UntypedStorage.resize_) == before
    assert "torch_npu" not in sys.modules and not torch.overrides._get_current_function_mode_stack()


def test_what_fails_on_a_card_fails_here(card):
    host, x = torch.ones(4), torch.ones(4, device="npu")
    for mistake, kind, message in [
        (lambda: x + host, RuntimeError, "same device"),
        (lambda: torch.cat([host, x]), RuntimeError, "same device"),
        (lambda: torch.neg(x, out=host), RuntimeError, "same device"),
        (lambda: host[x.long()], RuntimeError, "device"),
        (x.numpy, TypeError, "cpu"),
        (lambda: torch.ones(2, device="npu:1"), RuntimeError, "one card"),
        (lambda: host.npu(1), RuntimeError, "one card"),
        (lambda: torch.npu.set_device(1), RuntimeError, "one card"),
    ]:
        with pytest.raises(kind, match=message):
            mistake()
    assert (x * torch.tensor(2.0))[torch.tensor([0])].tolist() == [2]


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_libraries_define_and_replace_operators_for_the_card(card):
    def add_one(x):
        y = x.clone()
        tiletime.parse_kernel(ADD_ONE)(y)
        return y

    custom = torch.library.custom_op(
        "mine::add_one", add_one, mutates_args=(), device_types="npu", schema="(Tensor x) -> Tensor"
    )
    custom.register_autograd(lambda context, gradient: gradient * 5)
    x = torch.zeros(4, device="npu", requires_grad=True)
    custom(x).sum().backward()
    assert (x.grad.tolist(), len(card.runs)) == ([5] * 4, 1)
    with pytest.raises(NotImplementedError, match="CPU"):
        custom(torch.zeros(4))
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", add_one, "PrivateUse1")
        assert ((-x).tolist(), (-torch.ones(1)).tolist()) == ([1] * 4, [-1])
    assert (-x.grad).tolist() == [-5] * 4


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: 2 - x % 0.25 + torch.where(x > 0, x, 0.5) // 0.25 + (x.long() & 3),
        lambda x: torch.add(x, x, out=x.new_empty(0)) + torch.arange(6, device=x.device) + x.nonzero().sum(),
        lambda x: x.clone().resize_(8, 6)[:4].T.contiguous().view(torch.int32).unfold(1, 2, 1),
        lambda x: x.clone().index_put_((x > 0,), torch.tensor(7.0)).sort(descending=True).values.cumsum(0),
        lambda x: torch.view_as_real(torch.view_as_complex(x.view(4, 3, 2)).conj() @ torch.fft.fft(x[:3])),
        lambda x: torch.autograd.functional.jacobian(lambda y: torch.conv1d(y[None], y[None, :, :3]).softmax(-1), x),
        lambda x: torch.nn.functional.layer_norm(x, [6]) @ torch.linalg.inv(x.T @ x + torch.eye(6, device=x.device)),
        lambda x: copy.deepcopy(x).add_(pickle.loads(pickle.dumps(x))).to("cpu", non_blocking=True).to(x.device),
        lambda x: x.new_empty(0).set_(x.untyped_storage().clone(), 2, (3,)) + torch.ones(3, pin_memory=True).to(x),
    ],
)
def test_operators_give_what_they_do_on_the_cpu(card, compute):
    x = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    result = compute(x.npu())
    assert result.is_npu
    torch.testing.assert_close(result.cpu(), compute(x))


def test_the_card_is_torchs_accelerator(card):
    start, end = torch.Event(enable_timing=True), torch.Event(enable_timing=True)
    start.record()
    x = torch.ones(4, device=torch.accelerator.current_accelerator())
    end.record()
    torch.accelerator.synchronize()
    torch.accelerator.empty_cache()
    assert x.is_npu and torch.accelerator.device_count() == 1 and start.elapsed_time(end) > 0


def test_what_is_not_modelled_is_refused_by_name_and_line_and_recorded(card):
    import torch_npu

    for name, call in [
        ("npu_lightning_indexer", lambda: torch_npu.npu_lightning_indexer()),
        ("npu_mla_prolog", lambda: torch.ops.npu.npu_mla_prolog()),
        (
            "hccl",
            lambda: torch.distributed.init_process_group(
                "hccl", store=torch.distributed.HashStore(), rank=0, world_size=1
            ),
        ),
    ]:
        with pytest.raises(tiletime.UnsupportedError, match=name) as refusal:
            call()
        assert refusal.value.site[0] == __file__ and card.runs[-1].status == "unsupported"


def elapsed_us(call):
    start, end = torch.npu.Event(), torch.npu.Event()
    start.record()
    call()
    end.record()
    return 1000 * start.elapsed_time(end)


def test_operators_take_an_estimated_time_that_the_chips_peaks_bound(card, caplog):
    x = torch.ones(1024, 1024, dtype=torch.float16).npu()
    at_peak_us = 2 * 1024**3 / (20 * 8192 * 1800)
    assert at_peak_us < elapsed_us(lambda: x @ x) < 3 * at_peak_us
    y = torch.ones(4096, 1024).npu()
    cold, warm = elapsed_us(y.neg), elapsed_us(y.neg)
    assert cold > 2 * y.nbytes / 1.6e6 > warm > y.nbytes / 4e6
    assert elapsed_us(lambda: x.T[1:].unsqueeze(0)) == 0
    assert math.isnan(elapsed_us(x[0].median)) and "`median`, which is not timed" in caplog.text


def test_what_an_operator_computes_from_unknown_data_cannot_decide_a_branch(card):
    branch = tiletime.parse_kernel("tile 1; tensor x: i64[4]; vector { if load(x[0]) > 0 { print 1 } }")
    x = torch.zeros(4, device="npu")
    with tiletime.device(values=False):
        tiletime.parse_kernel(ADD_ONE)(x)
        with pytest.raises(tiletime.UnsupportedError):
            branch((x + 3).long().cpu())


PROGRAM = f"""
import multiprocessing, tiletime, torch, torch_npu

def child():
    tiletime.parse_kernel({ADD_ONE!r})(torch.zeros(4).npu())

if __name__ == "__main__":
    x = torch.ones(8, device="npu")
    for _ in range(7):
        tiletime.parse_kernel({ADD_ONE!r}.replace("tile 1", "tile 1; kernel half").replace("0..4", "0..2"))(x[:4])
        x = x.sort().values * 2
    process = multiprocessing.get_context("spawn").Process(target=child)
    process.start()
"""


def test_a_program_and_its_child_end_in_one_table(tmp_path):
    (tmp_path / "script.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "tiletime", "run", "script.py", "--json", "out.json", "--trace", "trace.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    results = json.loads((tmp_path / "out.json").read_text())
    totals = {row["name"]: row for row in results["totals"]}
    assert {name: (row["calls"], row["timed"]) for name, row in totals.items()} == {
        "half": (7, "simulated"),
        results["runs"][-1]["kernel"]: (1, "simulated"),
        "mul": (7, "estimated"),
        "fill": (1, "estimated"),
        "sort": (7, "no"),
        "copy to the card": (1, "no"),
    }
    assert totals["half"]["time_us"] == pytest.approx(sum(run["time_us"] for run in results["runs"][:7]))
    assert totals["sort"]["time_us"] is None
    assert done.stdout.count(" cycles, ") == 5 and re.search(r"sort +7 +- +- +not timed", done.stdout), done.stdout
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    steps = sorted((it for it in events if it.get("cat") in ("launch", "estimated")), key=lambda it: it["ts"])
    assert [step["name"] for step in steps[:15]] == ["fill", *["half", "mul"] * 7]


def test_conjugate_and_negative_views_have_the_cpus_values(card):
    z = torch.tensor([1 + 2j, 3 - 1j])
    for view in (torch.conj, lambda z: z * z.conj(), lambda z: z.conj().imag, lambda z: z.conj().resolve_conj()):
        assert view(z.npu()).cpu().tolist() == view(z).tolist()


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_recurrent_layers_have_the_cpus_values_and_gradients(card, kind):
    torch.manual_seed(0)
    layer, x = getattr(torch.nn, kind)(4, 5), torch.randn(3, 2, 4)
    layers = layer, copy.deepcopy(layer).npu()
    outputs = layers[0](x)[0], layers[1](x.npu())[0]
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(outputs[1].cpu(), outputs[0])
    torch.testing.assert_close(layers[1].weight_hh_l0.grad.cpu(), layer.weight_hh_l0.grad)


def test_the_vendors_operators_refuse_floats_on_the_cpu(card):
    import torch_npu

    x = torch.ones(4, 4)
    for operands in ((x.npu(), x[0]), (x, x[0])):
        with pytest.raises(RuntimeError, match="`npu_rms_norm` to be on npu:0, but found cpu"):
            torch_npu.npu_rms_norm(*operands)
