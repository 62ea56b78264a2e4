"""The vector scope reads the cube scope's product, and nothing orders the two."""

import numpy as np
import triton
import triton.language as tl
import triton.language.extra.cann.extension as al


@triton.jit
def no_sync(lhs, rhs, mid, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    with al.scope(core_mode="cube", disable_auto_sync=True):
        tl.store(mid + at, tl.dot(tl.load(lhs + at), tl.load(rhs + at)))
    with al.scope(core_mode="vector", disable_auto_sync=True):
        tl.store(out + at, tl.exp(tl.load(mid + at)))  # finding: race


if __name__ == "__main__":
    no_sync[(1,)](*np.ones((2, 64, 64), np.float16), *np.zeros((2, 64, 64), np.float32), S=64)
