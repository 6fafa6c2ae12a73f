"""Writes pytorch_gpt.safetensors, which gpt_test.cc compares with. Needs PyTorch.

It holds a small GPT's first weights, the batches, and the learning rate and the loss of each step.
"""

import sys
from pathlib import Path

import safetensors.torch
import torch
from torch.optim import lr_scheduler

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from models import gpt_loss, make_gpt

TOKENS, POSITIONS, WIDTH, HEADS, LAYERS = 32, 16, 32, 2, 2
STEPS, WARMUP, BATCH = 50, 5, 8


def batches() -> torch.Tensor:
    """Each token exceeds the one before it by 3 or 4, so there is something to learn."""
    rises = torch.randint(3, 5, (STEPS, BATCH, POSITIONS + 1))
    return (torch.randint(TOKENS, (STEPS, BATCH, 1)) + rises.cumsum(2)) % TOKENS


def main() -> None:
    torch.manual_seed(0)
    # The first weights are exact in bf16, which halves the file.
    model = make_gpt(TOKENS, POSITIONS, WIDTH, LAYERS).bfloat16()
    values = {name: each.clone() for name, each in model.state_dict().items()}
    model.float()
    adamw = torch.optim.AdamW(model.parameters(), lr=5e-3)
    warmup = lr_scheduler.LambdaLR(adamw, lambda step: step / WARMUP)
    cosine = lr_scheduler.CosineAnnealingLR(adamw, STEPS - WARMUP, eta_min=5e-4)
    schedule = lr_scheduler.SequentialLR(adamw, [warmup, cosine], [WARMUP])

    rows, rates, losses = batches(), [], []
    for batch in rows:
        loss = gpt_loss(model, HEADS, batch[:, :-1], batch[:, 1:])
        rates.append(schedule.get_last_lr()[0])
        losses.append(loss.item())
        adamw.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        adamw.step()
        schedule.step()

    values["batches"] = rows.to(torch.uint8)
    values["rates"] = torch.tensor(rates, dtype=torch.float64)
    values["losses"] = torch.tensor(losses)
    path = Path(__file__).with_suffix(".safetensors")
    safetensors.torch.save_file(values, path, {"pytorch": torch.__version__})


if __name__ == "__main__":
    main()
