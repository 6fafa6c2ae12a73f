"""Writes what transformers computes, for the tests of this folder.

    python model_references.py SMOLLM2_FOLDER

tiny_models/ gets a model with random weights of each supported kind, with its logits.
smollm2_replies.json gets the greedy replies of HuggingFaceTB/SmolLM2-135M-Instruct in f32.
It needs torch and transformers.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

HERE = Path(__file__).parent
SIZES = {
    "num_hidden_layers": 2,
    "hidden_size": 32,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 32,
    "vocab_size": 50,
    "max_position_embeddings": 256,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
KINDS: dict[str, dict[str, Any]] = {
    "llama": {"head_dim": 16, "tie_word_embeddings": True, "rope_parameters": LLAMA3_ROPE},
    "qwen2": {},
    "mistral": {"sliding_window": 5},
}
PROMPTS = [
    "Explain how a rainbow forms.",
    "Write a Python function that checks whether a number is prime, and explain it.",
    "Décris en détail la ville de Paris et ses musées, s'il te plaît.",
]


def write_tiny_model(kind: str) -> None:
    torch.manual_seed(0)
    model = (
        AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **KINDS[kind]))
        .bfloat16()
        .eval()
    )
    for name, parameter in model.named_parameters():
        parameter.normal_(1 if "norm" in name else 0, 0.2)
    folder = HERE / "tiny_models" / kind
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    tokens = torch.randint(SIZES["vocab_size"], (2, 12))
    logits = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(tokens).logits
    save_file({"tokens": tokens, "logits": logits}, folder / "results.safetensors")


def write_replies(folder: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    replies = []
    for prompt in PROMPTS:
        given = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        tokens = model.generate(**given, do_sample=False, max_new_tokens=64)[
            0, given["input_ids"].shape[1] :
        ].tolist()
        replies.append(
            json.dumps({"prompt": prompt, "tokens": tokens, "text": tokenizer.decode(tokens)})
        )
    (HERE / "smollm2_replies.json").write_text("[\n" + ",\n".join(replies) + "\n]\n")


if __name__ == "__main__":
    with torch.no_grad():
        for each in KINDS:
            write_tiny_model(each)
        write_replies(sys.argv[1])
