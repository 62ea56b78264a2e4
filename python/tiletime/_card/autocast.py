"""`torch.autocast("npu")`. Products run in the lower precision, and what is sensitive to rounding in fp32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import dispatch

_KEY = "AutocastPrivateUse1"
_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
_LOWER = (
    "linear matmul mm bmm mv addmm addmv addr addbmm baddbmm einsum prelu scaled_dot_product_attention convolution "
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input conv_transpose3d.input"
)
_FP32 = (
    "exp expm1 log log2 log10 log1p reciprocal rsqrt acos asin cosh sinh tan erfinv softplus pow.Tensor_Scalar "
    "pow.Tensor_Tensor pow.Scalar layer_norm native_layer_norm group_norm softmax.int log_softmax.int logsumexp "
    "sum sum.dim_IntList prod prod.dim_int cumsum cumprod linalg_vector_norm cosine_similarity cdist nll_loss "
    "nll_loss2d mse_loss l1_loss smooth_l1_loss huber_loss kl_div binary_cross_entropy_with_logits"
)


def _casting(name: str, dtype: Callable[[], Any]) -> Callable[..., Any]:
    def cast(tensor: Any) -> Any:
        is_eligible = not tensor.is_cpu and tensor.is_floating_point() and tensor.dtype != torch.float64
        return tensor.to(dtype()) if is_eligible else tensor

    def kernel(*args: Any, **kwargs: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(_KEYS):
            return dispatch.find(name)(*(dispatch.map_tensors(cast, value) for value in args), **kwargs)

    return kernel


def register(library: Any, fallbacks: Any) -> None:
    fallbacks.fallback_fallthrough(_KEY)
    for names, dtype in [(_LOWER, lambda: torch.get_autocast_dtype("npu")), (_FP32, lambda: torch.float32)]:
        for name in names.split():
            library.impl(name, _KEY, _casting(name, dtype), False)
