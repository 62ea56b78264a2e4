"""Calls one of vllm-ascend's kernels as it was at the commit that was measured: `CHECKOUT COMMIT KERNEL SIZE...`."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from runpy import run_path
from types import ModuleType
from typing import Any

import torch
import triton
import triton.language as tl
from measured_compiler import as_in_cann_9
from triton.language.extra.cann import extension

Loader = Callable[[str], dict[str, Any]]

VOCABULARY = 4096
"""Of the measured 151,936. A request reads one element of its row, so only the host's memory depends on this."""
MARGIN = 1024
PAGE = 128
"""The tokens in a page of the cache, and the pages in a row of its table."""
DRAFTS = 3
"""For each request, as in the kernel's own test."""


def stand_in(name: str, **members: object) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def vector_cores() -> Any:
    return triton.runtime.driver.active.utils.get_device_properties(0)["num_vectorcore"]


def rms(load: Loader, rows: int, width: int) -> None:
    load("rms_norm")["triton_q_rms"](torch.empty(rows, 1, width, dtype=torch.bfloat16, device="npu"), 1e-6)


def rejection(load: Loader, batch: int) -> None:
    """Each request has one draft token, and about half are accepted."""
    module, random = load("reject_sample"), torch.Generator().manual_seed(0)
    tokens = [torch.randint(VOCABULARY, (batch,), generator=random) for _ in range(3)]
    draft, target = (torch.rand(batch, VOCABULARY, generator=random) for _ in range(2))
    # The kernel with a loop reads before the start of this tensor, and past its end.
    ends = torch.arange(1 - MARGIN, batch + 1 + MARGIN, dtype=torch.int32)[MARGIN:]
    out = torch.empty(batch, 2, dtype=torch.int64)
    uniform, greedy = torch.rand(batch, generator=random), torch.zeros(batch, dtype=torch.bool)
    arguments = [out, ends, tokens[0], draft, target, *tokens[1:], uniform, greedy, 1, VOCABULARY]
    kernel = module["rejection_random_sample_kernel"]
    if "cal_grid_and_block_size" in module:
        blocks, size = module["cal_grid_and_block_size"](batch)
        kernel[(blocks,)](*arguments, batch, NO_DRAFT_PROBS=False, BLOCK_SIZE=size)
    else:
        kernel[(batch,)](*arguments, NO_DRAFT_PROBS=False)


def swiglu_step(load: Loader, rows: int, width: int) -> None:
    gates = torch.empty(rows, 2 * width, dtype=torch.bfloat16, device="npu")
    load("activation/swiglustep")["swiglustep_forward_triton"](gates)


def integers(*shape: int) -> Any:
    return torch.zeros(shape, dtype=torch.int32)


def slots(load: Loader, requests: int, length: int, room: int) -> None:
    """Each request has `length` new tokens, of `room` that a batch can hold."""
    starts, positions = length * torch.arange(requests + 1, dtype=torch.int32), torch.arange(length).repeat(requests)
    arguments = [requests * length, room, starts, positions, integers(requests, PAGE), PAGE, PAGE, integers(room)]
    # One rank has all pages, and a tile of 1,024 tokens spans fewer than 16.
    load("compute_slot_mapping")["_compute_slot_mapping_kernel"][(requests + 1,)](
        *arguments, PAGE, 1, 1, 0, 1, -1, 1024, 16
    )


def draft_inputs(load: Loader, requests: int, length: int) -> None:
    """Each request has `length` tokens of context."""
    tokens, queries = requests * length, requests * (DRAFTS + 1)
    inputs = [integers(size) for size in (requests, tokens, tokens)]
    outputs = [integers(size) for size in (queries, tokens, queries, tokens, queries, queries)]
    starts, lengths = length * torch.arange(requests + 1, dtype=torch.int32), integers(requests) + length
    tables = [integers(requests, PAGE), PAGE, starts, lengths, 0]
    kernel = load("spec_decode/utils")["copy_and_expand_dflash_and_dspark_inputs_kernel_single_grid"]
    kernel[(1,)](*inputs, *outputs, *tables, VOCABULARY, PAGE, DRAFTS + 1, DRAFTS, tokens, requests)


if __name__ == "__main__":
    checkout, commit, name, *sizes = sys.argv[1:]
    stand_in("vllm.triton_utils", tl=tl, triton=triton)
    helpers = {"get_vectorcore_num": vector_cores, "init_device_properties_triton": lambda: None}
    stand_in("vllm_ascend.ops.triton.triton_utils", extract_slice=extension.extract_slice, **helpers)
    tl.get_element = extension.get_element
    as_in_cann_9()
    # Triton reads a kernel's source from its file.
    with tempfile.TemporaryDirectory() as folder:

        def load(stem: str) -> dict[str, Any]:
            source, path = f"{commit}:vllm_ascend/ops/triton/{stem}.py", Path(folder, "kernels.py")
            path.write_bytes(subprocess.check_output(["git", "-C", checkout, "show", source]))
            return run_path(str(path))

        kernels: list[Any] = [rms, rejection, swiglu_step, slots, draft_inputs]
        {each.__name__: each for each in kernels}[name](load, *map(int, sizes))
