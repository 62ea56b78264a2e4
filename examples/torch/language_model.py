"""A language model on the card, with its norms replaced by a Triton kernel. It must give the CPU's tokens.

pip install transformers
tiletime run examples/torch/language_model.py                # SmolLM2-135M-Instruct, from the Hugging Face hub
tiletime run examples/torch/language_model.py -- --random    # a small model with random weights
"""

import argparse

import torch
import torch_npu  # noqa: F401
import transformers
import triton
import triton.language as tl
from transformers.models.llama.modeling_llama import LlamaRMSNorm


@triton.jit
def rms_norm(x, weight, out, epsilon, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * WIDTH + columns, columns < WIDTH
    row = tl.load(x + at, mask=inside, other=0.0)
    scale = tl.rsqrt(tl.sum(row * row) / WIDTH + epsilon)
    tl.store(out + at, row * scale * tl.load(weight + columns, mask=inside), mask=inside)


def norm_on_card(layer, x):
    x, width = x.contiguous(), x.shape[-1]
    out = torch.empty_like(x)
    rms_norm[(x.numel() // width,)](x, layer.weight, out, layer.variance_epsilon, width, triton.next_power_of_2(width))
    return out


def load(options):
    """The model, its prompt, and what turns tokens into text."""
    if options.random:
        torch.manual_seed(0)
        sizes = {"hidden_size": 96, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2}
        config = transformers.LlamaConfig(vocab_size=256, num_hidden_layers=2, eos_token_id=None, **sizes)
        return transformers.LlamaForCausalLM(config).eval(), torch.randint(256, (1, 8)), str
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32, use_kernels=False)
    return model, tokenizer(options.prompt, return_tensors="pt").input_ids, tokenizer.decode


def generate(model, prompt, count):
    settings = {"max_new_tokens": count, "do_sample": False, "pad_token_id": 0}
    return model.generate(prompt, attention_mask=torch.ones_like(prompt), **settings)[0].tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Llama model's name or folder")
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--prompt", default="The capital of France is")
    parser.add_argument("--tokens", type=int, default=4)
    options = parser.parse_args()

    model, prompt, decode = load(options)
    expected = generate(model, prompt, options.tokens)
    LlamaRMSNorm.forward = norm_on_card
    tokens = generate(model.to("npu"), prompt.to("npu"), options.tokens)
    assert tokens == expected, (tokens, expected)
    print("the card gives the CPU's tokens:", decode(tokens))
