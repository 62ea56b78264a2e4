"""The autotuner, the benchmark helpers and the driver."""

import numpy as np
import pytest
import triton
import triton.language as tl

import tiletime

COUNT = 8192


@triton.jit
def double(out, count, TILE: tl.constexpr, SHIFT: tl.constexpr = 0):
    tl.static_assert(TILE >= 8, "too narrow")
    lane = tl.program_id(0) * TILE + tl.arange(0, TILE) + SHIFT
    tl.store(out + lane, tl.load(out + lane) * 2)


def grid(meta):
    return (triton.cdiv(COUNT, meta["TILE"]),)


def tuned(*configs):
    return triton.autotune([triton.Config(config) for config in configs], ["count"], restore_value=["out"])(double)


def test_the_fastest_wins_and_each_dropped_config_is_explained(npu, caplog):
    kernel, out = tuned(*({"TILE": tile} for tile in (4, 8, 1024, 65536))), np.ones(COUNT, np.float32)
    kernel[grid](out, COUNT)
    assert kernel.best_config.kwargs == {"TILE": 1024}
    narrow, wide, final = npu.runs
    assert narrow.time_us > wide.time_us == final.time_us
    np.testing.assert_array_equal(out, 2)
    assert caplog.messages == [
        "tiletime: autotuning `double` dropped TILE=4: too narrow",
        "tiletime: autotuning `double` dropped TILE=65536: "
        "capacity: UB needs 262144 bytes, and the compiler has 196608",
    ]


def test_a_faulty_config_stops_the_tuning_by_name(npu, caplog):
    with pytest.raises(tiletime.KernelFault, match="out-of-bounds"):
        tuned({"TILE": 1024}, {"TILE": 1024, "SHIFT": 8})[grid](np.ones(COUNT, np.float32), COUNT)
    assert caplog.messages == ["tiletime: autotuning `double` stopped at TILE=1024, SHIFT=8"]


def test_each_chip_is_tuned_once_and_a_real_card_inherits_nothing():
    with tiletime.device() as npu:
        kernel = tuned({"TILE": 8}, {"TILE": 1024})
        for chip in ("ascend910b1", "ascend910b2", "ascend910b1"):
            with tiletime.device(chip):
                kernel[grid](np.ones(COUNT, np.float32), COUNT)
    assert [run.chip[-1] for run in npu.runs] == list("1112221")
    assert kernel.cache == {}


def test_a_tuner_keeps_its_winners_in_an_object_of_its_own(npu):
    class Shelf:
        def __init__(self):
            self.held = {}

        def __contains__(self, key):
            return key in self.held

        def __getitem__(self, key):
            return self.held[key]

        def __setitem__(self, key, value):
            self.held[key] = value

    kernel = tuned({"TILE": 8}, {"TILE": 1024})
    kernel.cache = shelf = Shelf()
    kernel[grid](np.ones(COUNT, np.float32), COUNT)
    assert [winner.kwargs for winner in shelf.held.values()] == [{"TILE": 1024}]


def test_benchmark_helpers_give_simulated_time(npu):
    def launch():
        double[grid](np.ones(COUNT, np.float32), COUNT, TILE=1024)

    milliseconds = triton.testing.do_bench_cudagraph(launch)
    assert milliseconds == npu.runs[0].time_us / 1000
    assert triton.testing.do_bench(launch, quantiles=[0.5, 0.2]) == [milliseconds] * 2
    assert triton.backends.ascend.testing.do_bench_npu([launch, launch]) == [milliseconds] * 2
