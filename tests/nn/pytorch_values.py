"""Writes pytorch_values.safetensors, which pytorch_test.cc compares with. Needs PyTorch.

A tensor's name is CASE/GROUP/NAME. The groups are `before` and `after` (the state_dict), `inputs`,
`result` (y, and the weights w of the loss sum(w * y)) and `gradients`. Floats are float64.
"""

from functools import partial
from pathlib import Path

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn, optim

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
values = {}


def keep(case, group, tensors):
    for name, tensor in tensors.items():
        values[f"{case}/{group}/{name}"] = tensor.detach().clone().contiguous()


def randomised(module):
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5 if name == "running_var" else -1, 1)
    return module


def layer(case, module, *inputs, call=None):
    """An input is a tensor, or the shape of a random one."""
    if not isinstance(module, nn.Module):
        module, call = nn.Module(), module
    xs = [x.clone() if torch.is_tensor(x) else torch.randn(x) for x in inputs]
    named = {str(i): x for i, x in enumerate(xs)}
    keep(case, "before", randomised(module).state_dict())
    keep(case, "inputs", named)
    varying = {name: x.requires_grad_() for name, x in named.items() if x.is_floating_point()}
    varying |= dict(module.named_parameters())
    y = (call or module)(*xs)
    w = torch.randn_like(y)
    keep(case, "result", {"y": y, "w": w})
    gradients = torch.autograd.grad(y, list(varying.values()), w)
    keep(case, "gradients", dict(zip(varying, gradients, strict=True)))
    keep(case, "after", module.state_dict())


def dense_layers():
    layer("linear", nn.Linear(4, 3), (2, 5, 4))
    layer("linear_no_bias", nn.Linear(4, 3, bias=False), (4,))
    layer("embedding", nn.Embedding(5, 3), torch.randint(5, (2, 6)))
    cell = nn.LSTMCell(3, 2)
    layer("lstm", cell, (4, 3), (4, 3), call=lambda a, b: torch.stack(cell(b, cell(a))))


def spatial_layers():
    layer("conv1d", nn.Conv1d(2, 3, 3, stride=2, padding=2, dilation=2), (2, 2, 9))
    layer("conv2d", nn.Conv2d(2, 3, 3, padding=1), (2, 2, 4, 5))
    layer(
        "conv2d_uneven", nn.Conv2d(2, 2, (2, 3), (2, 1), (0, 2), (1, 2), bias=False), (1, 2, 7, 5)
    )
    layer("conv2d_wide", nn.Conv2d(2, 5, 2), (3, 2, 3, 2))
    ties = torch.randint(3, (2, 2, 5, 6)).double()
    layer("max_pool1d", nn.MaxPool1d(3, 2, 1), (2, 2, 8))
    layer("max_pool2d_ties", nn.MaxPool2d(2), ties)
    layer("max_pool2d_overlapping", nn.MaxPool2d((3, 2), (2, 1), 1), (1, 2, 5, 4))
    layer("avg_pool1d", nn.AvgPool1d(3), (2, 2, 8))
    layer("avg_pool2d", nn.AvgPool2d(3, 2, 1), (1, 2, 5, 6))
    layer("global_max_pool", lambda x: F.adaptive_max_pool2d(x, 1).flatten(1), ties)
    layer("global_avg_pool", lambda x: F.adaptive_avg_pool2d(x, 1).flatten(1), (2, 2, 3, 4))
    layer("upsample_nearest", nn.Upsample(scale_factor=(2, 3)), (1, 2, 3, 2))
    layer("upsample_linear", nn.Upsample(scale_factor=(2, 3), mode="bilinear"), (1, 2, 3, 2))


def normalising_layers():
    norm = nn.BatchNorm2d(3, momentum=0.3)
    layer("batch_norm_twice", norm, (2, 3, 2, 3), call=lambda x: norm(norm(x).tanh()))
    layer("batch_norm_evaluation", nn.BatchNorm1d(3).eval(), (4, 3))
    layer("layer_norm", nn.LayerNorm((2, 3), eps=1e-3), (4, 2, 3))
    layer("group_norm", nn.GroupNorm(2, 6), (2, 6, 3))


def attention():
    attend = F.scaled_dot_product_attention
    qkv = (2, 3, 4), (2, 5, 4), (2, 5, 2)
    seen = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 0, 1]]).bool()
    layer("attention_causal", lambda *x: attend(*x, is_causal=True), *qkv)
    layer("attention_masked", attend, *qkv, seen)
    layer("attention_biased", lambda *x: attend(*x, scale=0.3), *qkv, (3, 5))
    heads = nn.MultiheadAttention(4, 2, batch_first=True)
    layer(
        "multihead_attention",
        heads,
        (2, 2, 4),
        (2, 5, 4),
        seen[::2],
        call=lambda q, kv, mask: heads(q, kv, kv, attn_mask=~mask)[0],
    )


def functions():
    wide = torch.tensor([-30, -4, -1, -0.1, 0, 0.3, 2, 15])
    layer("leaky_relu", nn.LeakyReLU(0.2), wide)
    layer("gelu", F.gelu, wide)
    layer("gelu_tanh", nn.GELU("tanh"), wide)
    layer("silu", F.silu, wide)
    layer("mish", F.mish, wide)
    layer("cross_entropy", F.cross_entropy, 40 * torch.randn(6, 4), torch.randint(4, (6,)))
    layer(
        "cross_entropy_map",
        nn.CrossEntropyLoss(reduction="none"),
        (2, 4, 3),
        torch.randint(4, (2, 3)),
    )
    layer(
        "cross_entropy_soft",
        nn.CrossEntropyLoss(reduction="sum"),
        (3, 4),
        torch.randn(3, 4).softmax(1),
    )
    layer("binary_cross_entropy", F.binary_cross_entropy, torch.rand(8), torch.rand(8))
    layer(
        "binary_cross_entropy_with_logits", F.binary_cross_entropy_with_logits, wide, torch.rand(8)
    )
    layer("mse_loss", F.mse_loss, (3, 2), (3, 2))


def optimiser(case, kind, clip=None, **options):
    """Six steps on a line's squared error. The learning rate is 0.1, and then 0.03."""
    model = randomised(nn.Linear(3, 2))
    x, y = torch.randn(5, 3), torch.randn(5, 2)
    keep(case, "before", model.state_dict())
    keep(case, "inputs", {"0": x, "1": y})
    rule = kind(model.parameters(), **options)
    for rate in [0.1] * 3 + [0.03] * 3:
        rule.param_groups[0]["lr"] = rate
        rule.zero_grad()
        F.mse_loss(model(x), y).backward()
        if clip:
            clip(model.parameters(), 0.4)
        rule.step()
    keep(case, "after", model.state_dict())


def optimisers():
    optimiser("sgd", optim.SGD)
    optimiser("sgd_momentum", optim.SGD, momentum=0.9, weight_decay=0.1)
    optimiser("sgd_nesterov", optim.SGD, momentum=0.8, nesterov=True)
    optimiser("sgd_clipped_norm", optim.SGD, nn.utils.clip_grad_norm_)
    optimiser("sgd_clipped_values", optim.SGD, nn.utils.clip_grad_value_)
    optimiser("adagrad", optim.Adagrad, weight_decay=0.1)
    optimiser("rmsprop", optim.RMSprop)
    optimiser("rmsprop_momentum", optim.RMSprop, alpha=0.9, momentum=0.5, weight_decay=0.1)
    optimiser("adam", optim.Adam)
    optimiser("adam_decay", optim.Adam, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.1)
    optimiser("adamw", optim.AdamW)


def sequences():
    cell = nn.GRUCell(3, 2)
    layer("gru_cell", cell, (4, 3), (4, 3), call=lambda a, b: cell(b, cell(a)))
    lstm = nn.LSTM(3, 2, num_layers=2, bidirectional=True)

    def from_state(x, h, c):
        output, state = lstm(x, (h, c))
        return torch.cat([part.flatten() for part in (output, *state)])

    layer("lstm_layers", lstm, (5, 3, 3), (4, 3, 2), (4, 3, 2), call=from_state)
    lone = nn.LSTM(3, 2, bias=False)
    layer("lstm_unbatched", lone, (9, 3), call=lambda x: lone(x)[0])
    gru = nn.GRU(3, 2, num_layers=2, batch_first=True, bidirectional=True)
    layer("gru_layers", gru, (3, 5, 3), call=lambda x: torch.cat([y.flatten() for y in gru(x)]))

    # The items have a repeated label, no label, just enough steps, and too few.
    targets = torch.tensor([[1, 1, 3], [3, 3, 3], [3, 3, 1], [1, 1, 1]])
    lengths = torch.tensor([7, 5, 4, 4]), torch.tensor([3, 0, 3, 3])
    for case, blank, reduction in ("ctc_loss", 0, "mean"), ("ctc_loss_each", 2, "none"):
        loss = nn.CTCLoss(blank, reduction, zero_infinity=True)
        layer(
            case, lambda x, *rest, f=loss: f(x.log_softmax(2), *rest), (7, 4, 4), targets, *lengths
        )


def rotated(x, positions, base):
    """Llama's rotary embedding."""
    width = x.shape[-1]
    angles = positions[..., None] * base ** (-torch.arange(0, width, 2) / width)
    angles = torch.cat([angles, angles], -1)
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


def transformers():
    layer("rms_norm", nn.RMSNorm(5), 1e-8 * torch.randn(3, 5))
    layer("rms_norm_planes", nn.RMSNorm((2, 3), eps=0.1), (4, 2, 3))
    layer("rope", lambda *x: rotated(*x, 10000), (2, 3, 6), torch.tensor([0, 1, 9]))
    layer("rope_by_item", lambda *x: rotated(*x, 50), (2, 2, 3, 4), (2, 1, 3))
    padded = torch.tensor([2, -100, 0, 3, -100])
    layer("cross_entropy_padded", F.cross_entropy, (5, 4), padded)
    smoothed = nn.CrossEntropyLoss(ignore_index=1, label_smoothing=0.2)
    layer("cross_entropy_smoothed", smoothed, (2, 4, 3), torch.tensor([[1, 0, 3], [2, 1, 2]]))
    soft = nn.CrossEntropyLoss(label_smoothing=0.3)
    layer("cross_entropy_soft_smoothed", soft, (3, 4), torch.randn(3, 4).softmax(1))


def every_spatial_kind():
    layer("conv1d_same", nn.Conv1d(4, 6, 4, padding="same", dilation=3, groups=2), (2, 4, 7))
    layer("conv2d_depthwise", nn.Conv2d(3, 6, 3, 2, 1, groups=3), (2, 3, 5, 6))
    layer(
        "conv2d_reflected", nn.Conv2d(2, 2, 3, padding=(2, 1), padding_mode="reflect"), (1, 2, 4, 3)
    )
    layer("conv3d", nn.Conv3d(2, 3, (2, 3, 2), (1, 2, 1), 1), (2, 2, 3, 4, 3))
    layer("conv_transpose1d", nn.ConvTranspose1d(2, 3, 3, 3, 1, 2, dilation=2), (2, 2, 4))
    layer("conv_transpose2d", nn.ConvTranspose2d(4, 2, 3, 2, 1, (1, 0), 2), (2, 4, 3, 2))
    layer("conv_transpose3d", nn.ConvTranspose3d(2, 2, 2, 2), (1, 2, 2, 3, 2))
    ties = torch.randint(3, (1, 2, 5, 7)).double()
    layer("max_pool2d_ceil", nn.MaxPool2d(2, 2, 1, (1, 2), ceil_mode=True), ties)
    layer("avg_pool3d_ceil", nn.AvgPool3d(3, 2, 1, ceil_mode=True), (1, 2, 4, 5, 6))
    layer("adaptive_max_pool2d", nn.AdaptiveMaxPool2d((3, 4)), ties)
    layer("bicubic", nn.Upsample((7, 3), mode="bicubic", align_corners=True), (1, 2, 4, 5))
    shrunk = partial(F.interpolate, size=(3, 4), mode="bicubic", antialias=True)
    layer("bicubic_antialiased", shrunk, (1, 2, 10, 7))
    reflected = partial(
        F.grid_sample, mode="bicubic", padding_mode="reflection", align_corners=False
    )
    layer("grid_sample_cubic", reflected, (2, 2, 4, 3), (2, 3, 2, 2))
    bordered = partial(F.grid_sample, padding_mode="border", align_corners=True)
    layer("grid_sample_volume", bordered, (1, 2, 3, 4, 2), (1, 2, 2, 3, 3))


if __name__ == "__main__":
    layers = dense_layers, spatial_layers, normalising_layers, attention
    for part in *layers, functions, optimisers, sequences, transformers, every_spatial_kind:
        part()
    path = Path(__file__).with_suffix(".safetensors")
    safetensors.torch.save_file(values, path, {"pytorch": torch.__version__})
