"""Launches one of the examples in TileLang's sdist, as its own benchmark does: `FOLDER KERNEL [NAME=NUMBER ...]`.

Only times are wanted, so tensors on which no address or branch depends are left empty.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import tilelang
import torch

FAST_MATH = {"tl.enable_fast_math": True}
HEAD = 128
"""The size of a head in the attention examples."""
SEED = 42


def empty(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.empty(shape, dtype=dtype, device="npu")


def indices(rows: int, count: int, limit: int) -> Any:
    """`count` different tokens for each row, all of them valid."""
    order = torch.rand(rows, limit, generator=torch.Generator().manual_seed(SEED)).argsort()
    return order[:, :count].to(torch.int32).contiguous().npu()


def lengths(rows: int, length: int) -> Any:
    return torch.full((rows,), length, dtype=torch.int32, device="npu")


def mha(length: int) -> None:
    kernel = tilelang.compile(import_module("example_mha").mha(HEAD, length), out_idx=-1, pass_configs=FAST_MATH)
    kernel(*(empty(length, HEAD) for _ in "qkv"))


def gqa(length: int, group: int, manual: int = 0) -> None:
    program = import_module("example_gqa").gqa(length, group, length, HEAD, manual_schedule=bool(manual))
    kernel = tilelang.compile(program, out_idx=-1, pass_configs=FAST_MATH)
    kernel(empty(length * group, HEAD), empty(length, HEAD), empty(length, HEAD))


def gqa_backward(length: int, group: int) -> None:
    rows = length * group
    build = import_module("core_bwd").flash_attention_bwd_fused_dq_atomic_staged
    kernel = tilelang.compile(build(rows, length, HEAD, softmax_scale=HEAD**-0.5), out_idx=[], pass_configs=FAST_MATH)
    q, do, dq = (empty(rows, HEAD) for _ in range(3))
    k, v, dk, dv = (empty(length, HEAD) for _ in range(4))
    kernel(q, k, v, do, empty(rows, dtype=torch.float32), empty(rows, dtype=torch.float32), dq, dk, dv)


def mla_prefill(queries: int, keys: int, chosen: int) -> None:
    kernel = import_module("examples.ascend.flashmla.prefill").compile_prefill(queries, keys, chosen)
    sink = empty(64, dtype=torch.float32)
    kernel(empty(queries, 64, 512), empty(keys, 512), indices(queries, chosen, keys), sink, lengths(queries, chosen))


def mla_decode(batch: int) -> None:
    """Each sequence has four queries. They take 128 of its 256 fp8 tokens, and 512 of its 2,048 fp4 tokens."""
    queries = 4 * batch

    def cache(tokens: int, chosen: int, token_bytes: int) -> list[Any]:
        firsts = (torch.arange(queries, dtype=torch.int32) // 4 * tokens).npu()[:, None]
        storage = empty(batch * tokens * token_bytes, dtype=torch.uint8)
        return [storage, firsts + indices(queries, chosen, tokens), lengths(queries, chosen)]

    main, extra = cache(256, 128, 528), cache(2048, 512, 288)
    sizes = {"kv_storage_bytes": main[0].numel(), "extra_storage_bytes": extra[0].numel()}
    build = import_module("examples.ascend.flashmla.decode").compile_decode
    kernel = build(queries, batch * (256 + 2048), 128, extra_topk=512, extra_format="fp4", **sizes)
    kernel(empty(queries, 64, 512), *main[:2], empty(64, dtype=torch.float32), main[2], *extra)


def cast(m: int, n: int) -> None:
    import_module("example_per_token_cast_to_fp8").per_token_cast_to_fp8(m, n)(empty(m, n, dtype=torch.float32))


def gemm(m: int, n: int, k: int) -> None:
    tilelang.compile(import_module("example_gemm").gemm(m, k, n), out_idx=-1)(empty(m, k), empty(n, k))


def deepgemm(m: int, n: int, k: int) -> None:
    import_module("examples.ascend.deepgemm").bf16_gemm_nt(empty(m, k), empty(n, k), empty(m, n, dtype=torch.float32))


if __name__ == "__main__":
    folder, name, *words = sys.argv[1:]
    examples = Path(folder, "examples", "ascend")
    sys.path += [folder, str(examples), str(examples / "flash_attention")]
    kernels: list[Any] = [mha, gqa, gqa_backward, mla_prefill, mla_decode, cast, gemm, deepgemm]
    launch = {kernel.__name__: kernel for kernel in kernels}[name]
    launch(**{word.split("=")[0]: int(word.split("=")[1]) for word in words})
