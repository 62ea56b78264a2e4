"""`torch_npu`'s operators, against NumPy and torch's own on the CPU."""

import numpy as np
import pytest

import tiletime
from tiletime import _native

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
F = torch.nn.functional
TRIANGLE = np.triu(np.ones((2048, 2048), bool), 1)


@pytest.fixture
def npu():
    with tiletime.Device(_native.Chip("ascend910b3"), _native.Options(), card=True):
        import torch_npu

        torch.manual_seed(0)
        yield torch_npu


def close(on_card, expected, **tolerances):
    assert on_card.is_npu
    torch.testing.assert_close(on_card.cpu(), torch.as_tensor(expected), check_dtype=False, **tolerances)


def card(*tensors):
    return [torch.as_tensor(tensor).npu() for tensor in tensors]


def test_norms_and_activations_with_their_gradients(npu):
    x, y, gamma = torch.randn(3, 8, requires_grad=True), torch.randn(3, 8), torch.randn(8, requires_grad=True)
    normed, rstd, total = npu.npu_add_rms_norm(*card(x, y, gamma), 1e-5)
    expected = F.rms_norm(x + y, [8], gamma, 1e-5)
    close(normed, expected)
    close(total * rstd * gamma.npu(), expected)
    close(npu.npu_gemma_rms_norm(*card(x, gamma))[0], F.rms_norm(x, [8], gamma + 1, 1e-6))
    close(npu.npu_fast_gelu(y.npu()), y / (1 + torch.exp(-1.702 * y)))
    ours = torch.autograd.grad(npu.npu_swiglu(normed).sum(), [x, gamma])
    theirs = torch.autograd.grad((F.silu(expected[:, :4]) * expected[:, 4:]).sum(), [x, gamma])
    torch.testing.assert_close(ours, theirs)
    assert torch.ops.npu.npu_rms_norm(*card(x.half(), gamma.half()))[0].dtype == torch.float16


def test_rotary_embeddings_turn_pairs_as_complex_numbers(npu):
    x, angle = torch.randn(1, 3, 2, 8), torch.randn(1, 3, 1, 4)
    halves = torch.complex(x[..., :4], x[..., 4:]) * torch.polar(torch.ones(()), angle)
    pairs = torch.complex(x[..., 0::2], x[..., 1::2]) * torch.polar(torch.ones(()), angle)
    tiled, doubled = angle.repeat(1, 1, 1, 2), angle.repeat_interleave(2, -1)
    close(npu.npu_rotary_mul(*card(x, tiled.cos(), tiled.sin())), torch.cat([halves.real, halves.imag], -1))
    close(
        npu.npu_rotary_mul(*card(x, doubled.cos(), doubled.sin()), "interleave"), torch.view_as_real(pairs).flatten(-2)
    )
    close(npu.npu_interleave_rope(*card(x, tiled.cos(), tiled.sin())), torch.cat([pairs.real, pairs.imag], -1))
    query, key = card(x, 2 * x)
    npu.npu_apply_rotary_pos_emb(query, key, *card(tiled.cos(), tiled.sin()))
    close(key, 2 * torch.cat([halves.real, halves.imag], -1))


def test_quantised_products(npu):
    x = torch.tensor([[1.0, -2.54, 0.5], [0, 0, 0]])
    codes, scale = npu.npu_dynamic_quant(x.npu())
    assert (codes.tolist(), codes.dtype) == ([[50, -127, 25], [0, 0, 0]], torch.int8)
    close(scale, [0.02, 0])
    close(npu.npu_quantize(*card(x, [0.5, 0.01, 0.2], [1, 0, 0]), torch.qint8), [[3, -128, 2], [1, 0, 0]])
    weight, bias = torch.tensor([[1, 2], [3, 4], [5, -6]], dtype=torch.int8).npu(), torch.tensor([6, 8]).int().npu()
    options = {"pertoken_scale": scale, "bias": bias, "output_dtype": torch.float32}
    close(npu.npu_quant_matmul(codes, weight, *card([1.0, 2.0]), **options), [[-4, -22], [0, 0]])
    close(npu.npu_weight_quant_batchmatmul(x.npu(), weight, *card([2.0], [1.0])), x @ (2.0 * (weight.cpu() + 1)))


def test_a_mixture_of_experts(npu):
    tokens, gates, experts = torch.randn(5, 4), torch.randn(5, 3), torch.randn(3, 4, 6)
    weights, chosen, _ = npu.npu_moe_gating_top_k_softmax(gates.npu(), None, 2)
    rows, places = npu.npu_moe_token_permute(tokens.npu(), chosen)
    ends = chosen.flatten().bincount(minlength=3).cumsum(0)
    (products,) = npu.npu_grouped_matmul([rows], [experts.npu()], group_list=ends, split_item=2, group_type=0)
    shares = gates.softmax(-1) * (gates > gates.amin(-1, keepdim=True))
    close(
        npu.npu_moe_token_unpermute(products, places, weights), torch.einsum("te,ti,eio->to", shares, tokens, experts)
    )


def attention(query, key, value, kept=None):
    """Of tensors as [..., S, N, D], with a scale of 0.5."""
    query, key, value = (tensor.transpose(-2, -3) for tensor in (query, key, value))
    kept = None if kept is None else torch.as_tensor(kept)
    return F.scaled_dot_product_attention(query, key, value, kept, scale=0.5, enable_gqa=True).transpose(-2, -3)


LAYOUTS = {
    "BSND": lambda x: x,
    "BNSD": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.flatten(2),
    "SBH": lambda x: x.flatten(2).transpose(0, 1),
    "TND": lambda x: x.flatten(0, 1),
}
ALL = np.ones((3, 5), bool)
MODES = [
    ({"sparse_mode": 2}, ALL),
    ({"atten_mask": np.eye(3, 5, dtype=bool)}, ~np.eye(3, 5, dtype=bool)),
    ({"atten_mask": TRIANGLE, "sparse_mode": 2}, np.tril(ALL)),
    ({"atten_mask": TRIANGLE, "sparse_mode": 3}, np.tril(ALL, 2)),
    ({"atten_mask": TRIANGLE, "sparse_mode": 4, "pre_tockens": 1, "next_tockens": 0}, np.triu(np.tril(ALL, 2), 1)),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mode", MODES)
def test_attention_in_each_layout_and_mode(npu, layout, mode):
    (options, kept), arrange = mode, LAYOUTS[layout]
    options = options | ({"atten_mask": card(options["atten_mask"])[0]} if "atten_mask" in options else {})
    query, (key, value) = torch.randn(2, 3, 4, 8), torch.randn(2, 2, 5, 2, 8)
    given, expected = card(*map(arrange, (query, key, value))), arrange(attention(query, key, value, kept))
    ends = {"actual_seq_qlen": [3, 6], "actual_seq_kvlen": [5, 10]} if layout == "TND" else {}
    close(npu.npu_fusion_attention(*given, 4, layout, scale=0.5, **options, **ends)[0], expected)
    options = {name.replace("tockens", "tokens"): value for name, value in options.items()}
    heads = {"num_query_heads": 4, "num_key_value_heads": 2, "softmax_scale": 0.5}
    close(npu.npu_fused_infer_attention_score_v2(*given, input_layout=layout, **heads, **options, **ends)[0], expected)


def test_decoding_reads_a_paged_cache(npu):
    query, (keys, values), lengths = torch.randn(2, 4, 8), torch.randn(2, 9, 2, 8), [6, 3]
    caches, table = card(*torch.zeros(2, 4, 4, 2, 8)), card([[3, 0], [1, 0]])[0].int()
    npu._npu_reshape_and_cache(*card(keys, values), *caches, *card([12, 13, 14, 15, 0, 1, 4, 5, 6]))
    expected = torch.cat(list(map(attention, query.split(1), keys.split(lengths), values.split(lengths))))
    out = torch.empty(2, 4, 8, device="npu")
    npu._npu_paged_attention(query.npu(), *caches, 2, 4, 0.5, table, torch.tensor(lengths), out)
    close(out, expected)
    options = {"num_heads": 4, "num_key_value_heads": 2, "scale": 0.5, "block_table": table, "softmax_lse_flag": True}
    given = query.flatten(1)[:, None].npu(), *(cache.flatten(2) for cache in caches)
    out, lse = npu.npu_fused_infer_attention_score(*given, actual_seq_lengths_kv=lengths, **options)
    close(out.view(2, 4, 8), expected)
    close(lse[1, 3, 0, 0], (keys[6:, 1] @ query[1, 3] * 0.5).logsumexp(0))


def test_torchs_attention_is_one_operator_with_a_backward_pass(npu):
    x = torch.randn(1, 5, 2, 8, requires_grad=True)
    with tiletime.device() as device:
        (ours,) = torch.autograd.grad(attention(*[x.npu()] * 3).sum(), x)
    torch.testing.assert_close(ours, torch.autograd.grad(attention(x, x, x).sum(), x)[0])
    timed = {name for name, time_us, _ in device._calls if time_us}
    assert {"scaled_dot_product_attention", "scaled_dot_product_attention_backward"} <= timed and "bmm" not in timed


def test_a_tiled_format_keeps_its_values_and_is_refused_to_kernels(npu):
    tiled = npu.npu_format_cast(torch.arange(4.0).npu(), 29)
    assert (tiled.tolist(), npu.get_npu_format(tiled), npu.get_npu_format(tiled + 1)) == ([0, 1, 2, 3], 29, 2)
    kernel = tiletime.parse_kernel("tile 1; tensor x: f32[4]; vector { print load(x[3]) }")
    with pytest.raises(tiletime.UnsupportedError, match="FRACTAL_NZ"):
        kernel(tiled)
    assert kernel(npu.npu_format_cast(tiled, npu.Format.ND)).status == "ok"


def test_an_option_that_is_not_modelled_is_refused_by_name(npu):
    x = torch.ones(1, 1, 1, 8, device="npu")
    with pytest.raises(tiletime.UnsupportedError, match=r"keep_prob.*npu_fusion_attention"):
        npu.npu_fusion_attention(x, x, x, 1, "BSND", keep_prob=0.9)
