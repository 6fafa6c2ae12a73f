#!/usr/bin/env python3
"""Times attention, language models and convolutional networks in PyTorch, with random weights.

    models.py [--device cuda|cpu] [--small] [--only NAME,...] [--peers eager,compile,cudnn]

The folders in bench/workloads have the same workloads in Muricea. On a GPU every peer is replayed
as a CUDA graph. `compile` applies torch.compile, and `cudnn` does that with cuDNN's attention.
The method and the lines of JSON are those of peers.py. On a GPU they add `peak_mib`, the most
memory that the workload's tensors took.
"""

import argparse
import contextlib
import gc
import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from peers import batch_ms, measure
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

Tensor = Any
Step = Callable[[], Any]
# Chooses among a size for a GPU, one for a CPU, and one for a quick check.
Pick = Callable[[int, int, int], int]
# Compiles a step, or returns it as it is.
Jit = Callable[[Step], Step]

BF16 = torch.bfloat16


def normal(*shape: int, scale: float = 1.0, dtype: Any = BF16) -> Tensor:
    return torch.empty(shape, dtype=dtype).normal_(0, scale)


def attention_inputs(pick: Pick) -> list[Tensor]:
    shape = pick(4, 1, 1), pick(16, 4, 2), pick(4096, 1024, 64), pick(128, 128, 16)
    return [normal(*shape) for _ in range(4)]


# Attention is one library call, so there is nothing to compile.
def attention_fwd(pick: Pick, _: Jit) -> Step:
    q, k, v, _g = attention_inputs(pick)
    return lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_bwd(pick: Pick, _: Jit) -> Step:
    """Both the forward and the backward pass."""
    *qkv, g = attention_inputs(pick)

    def step() -> Any:
        leaves = [each.detach().requires_grad_() for each in qkv]
        mixed = F.scaled_dot_product_attention(*leaves, is_causal=True)
        return torch.autograd.grad(mixed, leaves, g)

    return step


def gelu_layer(rows: int, outputs: int, inputs: int) -> Step:
    """On a GPU this is one call of cuBLASLt, with its epilogue for a bias and GELU."""
    x, bias = normal(rows, inputs), normal(outputs)
    weight = normal(outputs, inputs, scale=inputs**-0.5)
    return lambda: torch._addmm_activation(bias, x, weight.T, use_gelu=True)


def gelu_layer_4096(pick: Pick, _: Jit) -> Step:
    side = pick(4096, 1024, 64)
    return gelu_layer(side, side, side)


def gelu_layer_gpt2(pick: Pick, _: Jit) -> Step:
    width = pick(768, 768, 32)
    return gelu_layer(pick(8192, 512, 64), 4 * width, width)


class Llama:
    """The network of models/llama.h, with a billion weights or with 135 million."""

    def __init__(self, pick: Pick, large: bool) -> None:
        def size(of_1b: int, on_cpu: int, of_135m: int, small: int) -> int:
            return pick(of_1b, on_cpu, small) if large else pick(of_135m, of_135m, small)

        width, hidden = size(2048, 512, 576, 64), size(8192, 2048, 1536, 128)
        self.heads, self.kv_heads = size(32, 8, 9, 4), size(8, 2, 3, 2)
        self.head, self.length = width // self.heads, pick(1024, 256, 32)
        shapes = (
            [(self.heads + 2 * self.kv_heads) * self.head, width],
            [width] * 2,
            [2 * hidden, width],
            [width, hidden],
        )
        self.layers = [
            [normal(width), normal(width), *(normal(*shape, scale=0.02) for shape in shapes)]
            for _ in range(size(16, 4, 30, 2))
        ]
        self.words = normal(size(128256, 8192, 49152, 256), width, scale=0.02)
        self.last_norm = normal(width)
        rates = torch.exp(torch.arange(self.head // 2) * (-2 * math.log(1e5) / self.head))
        angles = torch.outer(torch.arange(self.length), rates)[:, None]
        self.cos = torch.cat([angles.cos(), angles.cos()], -1).to(BF16)
        self.sin = torch.cat([-angles.sin(), angles.sin()], -1).to(BF16)

    def last_logits(self, tokens: Tensor, positions: Any, attend: Callable[..., Tensor]) -> Tensor:
        """`attend` takes a layer's number, and its q, k and v of [1, heads, tokens, head]."""

        def normalised(x: Tensor, weight: Tensor) -> Tensor:
            return F.rms_norm(x, weight.shape, weight, 1e-5)

        x, cos, sin = F.embedding(tokens, self.words), self.cos[positions], self.sin[positions]
        for number, (first_norm, second_norm, qkv, out, gate_up, down) in enumerate(self.layers):
            projected = F.linear(normalised(x, first_norm), qkv).view(len(x), -1, self.head)
            qk, v = projected.split([self.heads + self.kv_heads, self.kv_heads], 1)
            turned = torch.addcmul(qk * cos, qk.roll(self.head // 2, -1), sin)
            q, k = turned.split([self.heads, self.kv_heads], 1)
            mixed = attend(number, *(each.transpose(0, 1)[None] for each in (q, k, v)))
            x = x + F.linear(mixed.transpose(1, 2).reshape(x.shape), out)
            gate, up = F.linear(normalised(x, second_norm), gate_up).chunk(2, 1)
            x = x + F.linear(F.silu(gate) * up, down)
        return F.linear(normalised(x[-1:], self.last_norm), self.words)


def llm_prefill_1b(pick: Pick, jit: Jit) -> Step:
    """A Llama reads a prompt. It gives the last token's logits, and all keys and values."""
    model = Llama(pick, large=True)
    tokens = torch.randint(len(model.words), (model.length,))

    def step() -> Any:
        cache: list[Tensor] = []

        def attend(_: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            cache.extend([k.contiguous(), v.contiguous()])
            return F.scaled_dot_product_attention(q, *cache[-2:], is_causal=True, enable_gqa=True)

        return model.last_logits(tokens, slice(None), attend), cache

    return jit(step)


def decode_step(model: Llama) -> Step:
    """One token after a full cache. Its position is on the device, so one graph serves them all."""
    shape = 1, model.kv_heads, model.length, model.head
    cache = [(normal(*shape), normal(*shape)) for _ in model.layers]
    token, position = torch.tensor([7]), torch.tensor([model.length - 1])
    places = torch.arange(model.length).view(1, 1, 1, -1)

    def step() -> Any:
        mask = torch.zeros(places.shape, dtype=BF16).masked_fill_(places > position, -math.inf)

        def attend(layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            keys = cache[layer][0].index_copy_(2, position, k)
            values = cache[layer][1].index_copy_(2, position, v)
            groups = q.reshape(1, model.kv_heads, -1, model.head)
            return F.scaled_dot_product_attention(groups, keys, values, mask).reshape(q.shape)

        return model.last_logits(token, position, attend).argmax(1)

    return step


def llm_decode_1b(pick: Pick, jit: Jit) -> Step:
    return jit(decode_step(Llama(pick, large=True)))


def llm_decode_135m(pick: Pick, jit: Jit) -> Step:
    return jit(decode_step(Llama(pick, large=False)))


def make_gpt(tokens: int, positions: int, width: int, layers: int) -> Any:
    """The parameters of models/gpt.h, under the same names."""

    def block() -> Any:
        norms = {name: nn.LayerNorm(width) for name in ("first_norm", "second_norm")}
        shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
        dense = {name: nn.Linear(i * width, o * width) for name, (i, o) in shapes.items()}
        return nn.ModuleDict(norms | dense)

    tables = {"words": nn.Embedding(tokens, width), "places": nn.Embedding(positions, width)}
    for table in tables.values():
        nn.init.normal_(table.weight, std=0.02)
    blocks = nn.ModuleList(block() for _ in range(layers))
    return nn.ModuleDict(tables | {"blocks": blocks, "last_norm": nn.LayerNorm(width)})


def gpt_loss(model: Any, heads: int, tokens: Tensor, following: Tensor) -> Tensor:
    batch, length = tokens.shape
    with torch.autocast(tokens.device.type, BF16, cache_enabled=False):
        x = model.words(tokens) + model.places.weight
        for block in model.blocks:
            parts = block.qkv(block.first_norm(x)).chunk(3, 2)
            q, k, v = (part.view(batch, length, heads, -1).transpose(1, 2) for part in parts)
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + block.out(mixed.transpose(1, 2).reshape(x.shape))
            x = x + block.down(F.gelu(block.up(block.second_norm(x)), approximate="tanh"))
        logits = F.linear(model.last_norm(x), model.words.weight)
        return F.cross_entropy(logits.flatten(0, 1), following.flatten())


def gpt2_step(pick: Pick, jit: Jit) -> Step:
    """A step of AdamW, with f32 parameters and bf16 matmuls."""
    vocabulary, length, heads = pick(50304, 8192, 256), pick(1024, 256, 32), pick(12, 4, 4)
    model = make_gpt(vocabulary, length, pick(768, 256, 64), pick(12, 4, 2))
    tokens, following = (torch.randint(vocabulary, (pick(8, 2, 2), length)) for _ in range(2))
    adamw = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True, capturable=tokens.is_cuda)
    forward = jit(lambda: gpt_loss(model, heads, tokens, following))

    def step() -> Tensor:
        loss = forward()
        loss.backward()
        adamw.step()
        adamw.zero_grad(set_to_none=True)
        return loss.detach()

    return step


def last(x: Tensor) -> Tensor:
    """Channels last is the quicker layout, on both devices."""
    return x.contiguous(
        memory_format=torch.channels_last_3d if x.ndim == 5 else torch.channels_last
    )


def vision_dtype(pick: Pick) -> Any:
    return torch.float32 if pick(0, 1, 0) else torch.float16


def convolution(dtype: Any, inputs: int, outputs: int, k: int, stride: int, groups: int = 1) -> Any:
    """A batch norm in evaluation mode is folded into its weight and its bias."""
    layer = nn.Conv2d(inputs, outputs, k, stride, k // 2, groups=groups, dtype=dtype)
    layer.weight = nn.Parameter(last(layer.weight.detach()))
    return layer.requires_grad_(False)


class Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, unit: Callable[..., Any], inputs: int, width: int, stride: int) -> None:
        super().__init__()
        narrow, mix = unit(inputs, width, 1, 1), unit(width, width, 3, stride)
        widen = unit(width, 4 * width, 1, 1)
        self.path = nn.Sequential(narrow, nn.ReLU(True), mix, nn.ReLU(True), widen)
        self.skip = nn.Identity() if inputs == 4 * width else unit(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.path(x).add_(self.skip(x)).relu_()


def make_resnet(pick: Pick, unit: Callable[..., Any]) -> Any:
    """The network of models/resnet.h. `unit` makes a convolution with its norm."""
    base = inputs = pick(64, 64, 8)
    layers = [unit(3, base, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    for stage, count in enumerate((3, 4, 6, 3) if base == 64 else (2, 1, 1, 1)):
        for i in range(count):
            layers.append(Bottleneck(unit, inputs, base << stage, 2 if stage and not i else 1))
            inputs = 4 * base << stage
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, pick(1000, 1000, 10))
    return nn.Sequential(*layers, *head)


def pictures(pick: Pick, batch: int, dtype: Any) -> Tensor:
    side = pick(224, 224, 96)
    return last(normal(batch, 3, side, side, dtype=dtype))


def resnet50(pick: Pick, jit: Jit, batch: int) -> Step:
    dtype = vision_dtype(pick)
    model = make_resnet(pick, partial(convolution, dtype)).to(dtype).requires_grad_(False)
    images = pictures(pick, batch, dtype)
    return jit(lambda: model(images))


def resnet50_b1(pick: Pick, jit: Jit) -> Step:
    return resnet50(pick, jit, 1)


def resnet50_b32(pick: Pick, jit: Jit) -> Step:
    return resnet50(pick, jit, pick(32, 8, 2))


def mobilenet_block(pick: Pick, jit: Jit) -> Step:
    dtype, channels, side = vision_dtype(pick), pick(128, 128, 8), pick(56, 56, 12)
    depth = convolution(dtype, channels, channels, 3, 1, channels)
    point = convolution(dtype, channels, channels, 1, 1)
    x = last(normal(pick(32, 2, 2), channels, side, side, dtype=dtype))
    return jit(lambda: point(depth(x).clamp_(0, 6)).clamp_(0, 6))


def resnet50_step(pick: Pick, jit: Jit) -> Step:
    """A step of SGD with momentum, with f32 parameters and bf16 activations."""

    def unit(inputs: int, outputs: int, k: int, stride: int) -> Any:
        conv = nn.Conv2d(inputs, outputs, k, stride, k // 2, bias=False)
        return nn.Sequential(conv, nn.BatchNorm2d(outputs))

    model = make_resnet(pick, unit).to(memory_format=torch.channels_last)
    images = pictures(pick, pick(64, 4, 2), BF16)
    labels = torch.randint(model[-1].out_features, (len(images),))
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)

    @jit
    def forward() -> Tensor:
        with torch.autocast(images.device.type, BF16, cache_enabled=False):
            return F.cross_entropy(model(images), labels)

    def step() -> Tensor:
        loss = forward()
        loss.backward()
        sgd.step()
        sgd.zero_grad(set_to_none=True)
        return loss.detach()

    return step


def unet3d(pick: Pick, jit: Jit) -> Step:
    dtype, width, side = vision_dtype(pick), pick(16, 16, 4), pick(64, 32, 8)

    def pair(inputs: int, outputs: int) -> Any:
        first, second = (nn.Conv3d(each, outputs, 3, padding=1) for each in (inputs, outputs))
        return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True))

    layers = nn.ModuleList([pair(1, width), pair(width, 2 * width), pair(2 * width, 4 * width)])
    for each in (2 * width, width):
        layers.extend([nn.ConvTranspose3d(2 * each, each, 2, 2), pair(2 * each, each)])
    layers.append(nn.Conv3d(width, 2, 1))
    layers.to(dtype, memory_format=torch.channels_last_3d).requires_grad_(False)
    down1, down2, bottom, grow2, up2, grow1, up1, head = layers
    x = last(normal(pick(2, 1, 2), 1, side, side, side, dtype=dtype))

    def step() -> Tensor:
        fine = down1(x)
        coarse = down2(F.max_pool3d(fine, 2))
        middle = up2(torch.cat([coarse, grow2(bottom(F.max_pool3d(coarse, 2)))], 1))
        return head(up1(torch.cat([fine, grow1(middle)], 1)))

    return jit(step)


WORKLOADS = {
    each.__name__: each
    for each in (
        attention_fwd,
        attention_bwd,
        gelu_layer_4096,
        gelu_layer_gpt2,
        llm_prefill_1b,
        llm_decode_1b,
        llm_decode_135m,
        resnet50_b1,
        resnet50_b32,
        mobilenet_block,
        unet3d,
        resnet50_step,
        gpt2_step,
    )
}


def captured(step: Step) -> Step:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        results = step()
    return lambda: (graph.replay(), results)


def timings(name: str, pick: Pick, peer: str, on_gpu: bool) -> dict[str, float]:
    def wait(_: Any) -> None:
        if on_gpu:
            torch.cuda.synchronize()

    torch.compiler.reset()
    step = WORKLOADS[name](pick, (lambda f: f) if peer == "eager" else torch.compile)
    found = {"first_ms": batch_ms(step, wait, 1)}
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        step()
        found["peak_mib"] = torch.cuda.max_memory_allocated() / 2**20
        step = captured(step)
    found["ms"] = measure(step, wait)[0]
    return {key: round(value, 4) for key, value in found.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--small", action="store_true", help="small sizes, for a quick check")
    parser.add_argument("--only", default=",".join(WORKLOADS))
    parser.add_argument("--peers", default="eager,compile,cudnn")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    torch.set_default_device(options.device)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True

    def pick(for_gpu: int, for_cpu: int, small: int) -> int:
        return small if options.small else for_gpu if on_gpu else for_cpu

    failed = False
    for name in options.only.split(","):
        for peer in options.peers.split(","):
            if peer == "cudnn" and not on_gpu:
                continue
            row: dict[str, Any] = {"workload": name, "peer": peer, "device": options.device}
            choice = sdpa_kernel(SDPBackend.CUDNN_ATTENTION) if peer == "cudnn" else None
            try:
                with choice or contextlib.nullcontext():
                    row |= timings(name, pick, peer, on_gpu)
            except Exception as error:  # one failure must not hide the other rows
                row["error"] = repr(error)[:200]
                failed = True
            print(json.dumps(row), flush=True)
            gc.collect()
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
