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


if __name__ == "__main__":
    checkout, commit, name, *sizes = sys.argv[1:]
    stand_in("vllm.triton_utils", tl=tl, triton=triton)
    stand_in("vllm_ascend.ops.triton.triton_utils", get_vectorcore_num=vector_cores)
    tl.get_element = extension.get_element
    as_in_cann_9()
    # Triton reads a kernel's source from its file.
    with tempfile.TemporaryDirectory() as folder:

        def load(stem: str) -> dict[str, Any]:
            source, path = f"{commit}:vllm_ascend/ops/triton/{stem}.py", Path(folder, f"{stem}.py")
            path.write_bytes(subprocess.check_output(["git", "-C", checkout, "show", source]))
            return run_path(str(path))

        kernels: list[Any] = [rms, rejection]
        {each.__name__: each for each in kernels}[name](load, *map(int, sizes))
