#!/usr/bin/env python3
"""Trains GPT-2's 124M shape for 50 steps in PyTorch, for //bench:gpt_losses to compare with.

    gpt_losses.py FILE.npz [--device cuda|cpu] [--small]

The file gets the first weights, the batches and the loss of each step.
"""

import argparse

import numpy as np
import torch

from models import gpt_loss, make_gpt

STEPS, BATCH, HEAD_WIDTH, RATE = 50, 8, 64, 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--small", action="store_true", help="small sizes, for a quick check")
    options = parser.parse_args()
    torch.set_default_device(options.device)
    torch.manual_seed(0)

    tokens, length, width, layers = (256, 32, 128, 2) if options.small else (50304, 1024, 768, 12)
    model = make_gpt(tokens, length, width, layers)
    values = {name: each.clone() for name, each in model.state_dict().items()}
    # Few tokens occur, and each exceeds the one before it by 1 to 8, so there is much to learn.
    rises = torch.randint(1, 9, (STEPS, BATCH, length + 1))
    values["batches"] = rises.cumsum(2) % (tokens // 8)

    adamw = torch.optim.AdamW(model.parameters(), lr=RATE)
    losses = []
    for batch in values["batches"]:
        loss = gpt_loss(model, width // HEAD_WIDTH, batch[:, :-1], batch[:, 1:])
        losses.append(loss.item())
        adamw.zero_grad()
        loss.backward()
        adamw.step()

    values["losses"] = torch.tensor(losses)
    values["learning_rate"] = torch.tensor(RATE, dtype=torch.float64)
    values["heads"] = torch.tensor(width // HEAD_WIDTH)
    np.savez(options.file, **{name: each.cpu().numpy() for name, each in values.items()})


if __name__ == "__main__":
    main()
