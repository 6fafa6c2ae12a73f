"""Writes resnet_logits.npy, which resnet_test.cc compares with. Needs PyTorch.

The argument is the folder of timm/resnet50.a1_in1k.
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F

state = safetensors.torch.load_file(Path(sys.argv[1]) / "model.safetensors")


def unit(x, conv, norm, stride=1):
    weight = state[f"{conv}.weight"]
    fields = (state[f"{norm}.{each}"] for each in ("running_mean", "running_var", "weight", "bias"))
    return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *fields)


def logits(x):
    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage, count in enumerate((3, 4, 6, 3), 1):
        for i in range(count):
            block, stride = f"layer{stage}.{i}.", 2 if stage > 1 and i == 0 else 1
            y = unit(x, block + "conv1", block + "bn1").relu()
            y = unit(y, block + "conv2", block + "bn2", stride).relu()
            if i == 0:
                x = unit(x, block + "downsample.0", block + "downsample.1", stride)
            x = (x + unit(y, block + "conv3", block + "bn3")).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


if __name__ == "__main__":
    # Rings that grow finer outwards, and differ from plane to plane.
    places = torch.arange(224, dtype=torch.float64)
    planes = torch.arange(6, dtype=torch.float64).reshape(2, 3, 1, 1)
    rings = 2 * torch.sin(((places[:, None] - 90) ** 2 + (places - 30 * planes) ** 2) / 400)
    np.save(Path(__file__).with_suffix(".npy"), logits(rings.float()).numpy())
