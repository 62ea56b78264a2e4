"""Element-wise work in a cube scope, which the 910B's compiler drops without a word."""

import numpy as np
import triton
import triton.language as tl
import triton.language.extra.cann.extension as al


@triton.jit
def wrong_scope(lhs, rhs, out, S: tl.constexpr):
    at = tl.arange(0, S)[:, None] * S + tl.arange(0, S)[None, :]
    with al.scope(core_mode="cube"):
        product = tl.dot(tl.load(lhs + at), tl.load(rhs + at))
        tl.store(out + at, tl.sqrt(product))  # finding: scope


if __name__ == "__main__":
    out = np.zeros((64, 64), np.float32)
    wrong_scope[(1,)](*np.ones((2, 64, 64), np.float16), out, S=64)
    np.testing.assert_array_equal(out, 8)
