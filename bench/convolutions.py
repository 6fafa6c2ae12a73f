#!/usr/bin/env python3
"""Times cuDNN, through PyTorch, on the layers that //bench:convolutions has timed.

    convolutions | convolutions.py

cuDNN gets its best: channels last, a search for the quickest algorithm, a CUDA graph, and no bias,
which would be a kernel of its own. A ratio is its time over Muricea's.
"""

import json
import statistics
import sys
from typing import Any

import torch
import torch.nn.functional as F
from peers import measure

from models import captured

LAYERS_IN_A_RUN = 10


def microseconds_of(layer: dict[str, Any]) -> float:
    rank = layer["rank"]

    def drawn(first: int, channels: int, side: int) -> Any:
        shape = first, *[side] * rank, channels
        x = (torch.randn(shape, dtype=torch.float16, device="cuda") * 0.1).movedim(-1, 1)
        # PyTorch has no channels last for one axis.
        return x.unsqueeze(2) if rank == 1 else x

    x = drawn(layer["batch"], layer["inputs"], layer["side"])
    filters = layer["outputs"], layer["inputs"] // layer["groups"], layer["kernel"]
    weights = [drawn(*filters) for _ in range(LAYERS_IN_A_RUN)]
    settings = {name: layer[name] for name in ("stride", "padding", "dilation", "groups")}
    if rank == 1:
        settings["padding"] = 0, layer["padding"]
    convolve = F.conv3d if rank == 3 else F.conv2d

    def run() -> None:
        for weight in weights:
            convolve(x, weight, **settings)

    ms = measure(captured(run), lambda _: torch.cuda.synchronize())[0]
    return float(1000 * ms / LAYERS_IN_A_RUN)


def main() -> None:
    torch.backends.cudnn.benchmark = True
    ratios = []
    # All lines are read first, so that the two programs never share the GPU.
    for layer in [json.loads(line) for line in sys.stdin]:
        peer = microseconds_of(layer)
        ratios.append(peer / layer["us"])
        print(json.dumps(layer | {"cudnn_us": round(peer, 2), "ratio": round(ratios[-1], 3)}))
    mean = statistics.geometric_mean(ratios)
    print(json.dumps({"geometric_mean": round(mean, 3), "least": round(min(ratios), 3)}))


if __name__ == "__main__":
    main()
