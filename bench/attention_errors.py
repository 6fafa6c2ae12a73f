#!/usr/bin/env python3
"""Measures the errors of PyTorch's attention, for //bench:attention_errors to compare with.

    attention_errors.py FILE.safetensors [--device cuda|cpu]

For each case the file gets the operands and the options, the result and the gradients in f64, and
the RMS errors of PyTorch's kernel in those four.
"""

import argparse
import itertools
import math
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

Tensor = Any

# Heads, heads of k and v, queries, keys, width, and the options.
CASES: list[tuple[int, int, int, int, int, dict[str, int]]] = [
    (2, 2, 7, 5, 8, {}),
    (4, 4, 333, 517, 64, {}),
    (4, 2, 1000, 1000, 128, {"causal": 1}),
    (2, 1, 130, 391, 256, {"causal": 1, "offset": 261}),
    (8, 2, 1, 3001, 64, {"length": 2050}),
    (3, 3, 701, 701, 40, {"causal": 1, "window": 100}),
    (2, 2, 257, 129, 96, {"masked": 1}),
    (4, 4, 450, 450, 64, {"causal": 1, "alibi": 1}),
    (2, 2, 450, 450, 128, {"cap": 2}),
    (2, 2, 450, 450, 64, {"cap": 50}),
    (2, 2, 450, 450, 64, {"cap": 50, "spread": 20}),
    (1, 1, 200, 20000, 64, {}),
]


def added_to_scores(queries: int, keys: int, options: dict[str, int], mask: Tensor) -> Tensor:
    ahead = torch.arange(keys) - torch.arange(queries)[:, None] - options.get("offset", 0)
    seen = (torch.arange(keys) < options.get("length", keys)) & mask
    if "causal" in options:
        seen &= ahead <= 0
    if "window" in options:
        seen &= -ahead < options["window"]
    return torch.where(seen, ahead.double() / 16 * options.get("alibi", 0), -math.inf)


def with_gradients(operands: list[Tensor], dtype: Any, **options: Any) -> list[Tensor]:
    *qkv, g = (each.to(dtype).requires_grad_() for each in operands)
    q, k, v = (each.repeat_interleave(g.shape[1] // each.shape[1], 1) for each in qkv)
    mixed = F.scaled_dot_product_attention(q, k, v, **options)
    return [mixed.detach(), *torch.autograd.grad(mixed, qkv, g)]


def capped_with_gradients(operands: list[Tensor], cap: int) -> list[Tensor]:
    q, k, v, g = (each.double().requires_grad_() for each in operands)
    scores = cap * torch.tanh(q @ k.mT / math.sqrt(q.shape[-1]) / cap)
    mixed = scores.softmax(-1) @ v
    return [mixed.detach(), *torch.autograd.grad(mixed, [q, k, v], g)]


def measured(case: int, dtype: Any) -> dict[str, Tensor]:
    heads, kv_heads, queries, keys, width, options = CASES[case]
    sizes = [(heads, queries), (kv_heads, keys), (kv_heads, keys), (heads, queries)]
    operands = [torch.randn(2, *size, width).to(dtype) for size in sizes]
    operands[0] *= options.get("spread", 1)
    mask = torch.rand(queries, keys) < (0.7 if "masked" in options else 2)
    added = added_to_scores(queries, keys, options, mask)
    exact = with_gradients(operands, torch.float64, attn_mask=added)
    # Without a mask, PyTorch uses its flash kernel.
    if options.keys() <= {"causal", "cap", "spread"}:
        found = with_gradients(operands, dtype, is_causal="causal" in options)
    else:
        found = with_gradients(operands, dtype, attn_mask=added.to(dtype))
    errors = [(a - b).square().mean().sqrt() for a, b in zip(found, exact, strict=True)]
    if "cap" in options:
        # PyTorch's kernel has no cap, so its relative errors without one stand in.
        plain, exact = exact, capped_with_gradients(operands, options["cap"])
        errors = [e * a.norm() / b.norm() for e, a, b in zip(errors, exact, plain, strict=True)]
    names = ["q", "k", "v", "g", "result", "dq", "dk", "dv"]
    values = dict(zip(names, operands + exact, strict=True)) | {"errors": torch.stack(errors)}
    values |= {name: torch.tensor(value) for name, value in options.items()}
    return values | ({"masked": mask} if "masked" in options else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    options = parser.parse_args()
    torch.set_default_device(options.device)
    torch.manual_seed(0)
    dtypes = torch.bfloat16, torch.float16, torch.float32
    values = {
        f"{number}.{name}": value.cpu().contiguous()
        for number, (case, dtype) in enumerate(itertools.product(range(len(CASES)), dtypes))
        for name, value in measured(case, dtype).items()
    }
    save_file(values, options.file)


if __name__ == "__main__":
    main()
