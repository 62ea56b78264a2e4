"""Runs both passes of Liger's attention residuals, with default options: `CHECKOUT COMMIT BLOCKS TOKENS WIDTH`."""

import subprocess
import sys
import tarfile
import tempfile
from importlib import import_module
from pathlib import Path

import torch
from serving import stand_in, vector_cores

if __name__ == "__main__":
    checkout, commit, *sizes = sys.argv[1:]
    # Triton reads a kernel's source from its file.
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "source.tar")
        subprocess.check_call(["git", "-C", checkout, "archive", "-o", archive, f"{commit}:src/liger_kernel/ops"])
        with tarfile.open(archive) as source:
            source.extractall(folder, filter="data")
        # The `__init__` files would import every operator.
        stand_in("ascend", __path__=[f"{folder}/backends/_ascend/ops"])
        stand_in("liger_kernel.ops.backends._ascend", __path__=[f"{folder}/backends/_ascend"])
        stand_in("liger_kernel.ops.utils", ensure_contiguous=lambda function: function, get_npu_core_count=vector_cores)
        stand_in("liger_kernel.utils", is_npu_available=lambda: True)
        module = import_module("ascend.attn_res")
        shape = tuple(map(int, sizes))
        blocks, query, norm = (torch.empty(it, dtype=torch.bfloat16, device="npu") for it in (shape, *[shape[2:]] * 2))
        out, blocks, *saved = module.attn_res_forward(blocks, query, norm)
        module.attn_res_backward(out, blocks, query, norm, *saved)
