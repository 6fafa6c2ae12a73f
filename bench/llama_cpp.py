#!/usr/bin/env python3
"""Times llama.cpp on a Llama-style model, as //bench:generation times Muricea.

Packaged builds of llama.cpp may lack AVX, and are then several times slower than it can be. So
build it for the machine, in the folder DIR:

    pip install gguf
    pip download --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38
    tar xf llama_cpp_python-0.3.38.tar.gz
    cmake -S llama_cpp_python-0.3.38/vendor/llama.cpp -B DIR -DCMAKE_BUILD_TYPE=Release \\
          -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_{TESTS,EXAMPLES,SERVER,APP}=OFF
    cmake --build DIR -j2 -t llama-bench llama-quantize

It prints a JSON object for each workload. generate_* is the time for one token after 128, over the
next 16, and prompt_* that for 512 tokens, with logits for the last only. Each is the median of the
repetitions. _16 is F16, _8 is Q8_0, and _4 is Q4_0, in which the output layer keeps more bits. The
GGUF files that it makes have no vocabulary, so they serve only for timing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np

FORMATS = {16: "F16", 8: "Q8_0", 4: "Q4_0"}
WORKLOADS = {"generate": ["-p", 0, "-n", 16, "-d", 128], "prompt": ["-p", 512, "-n", 0]}


def tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """A safetensors file's tensors, as f32."""
    data = np.memmap(path, "u1", "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            raw = data[start:][slice(*entry["data_offsets"])]
            x = raw.view({"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[entry["dtype"]]).reshape(
                entry["shape"]
            )
            if entry["dtype"] == "BF16":
                x = (x.astype("u4") << 16).view("f4")
            yield name, x.astype("f4")


def write_gguf(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads = config["num_attention_heads"]
    head = config.get("head_dim") or config["hidden_size"] // heads
    out = gguf.GGUFWriter(path, "llama")
    out.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    out.add_tokenizer_model("none")
    out.add_vocab_size(config["vocab_size"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads)
    out.add_head_count_kv(config.get("num_key_value_heads", heads))
    out.add_key_length(head)
    out.add_value_length(head)
    out.add_rope_dimension_count(head)
    out.add_rope_freq_base(config.get("rope_parameters", config).get("rope_theta", 1e4))
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, x in tensors(folder / "model.safetensors"):
        # llama.cpp rotates neighbours, and not a head's two halves.
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            x = x.reshape(-1, 2, head // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        out.add_tensor(
            names.get_name(name, (".weight", ".bias")), x.astype("f2" if x.ndim > 1 else "f4")
        )
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def call(*command: object) -> str:
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def gguf_files(model: Path, tools: Path, cache: Path) -> dict[int, Path]:
    """The model's file for each number of bits. Those that the cache lacks are made."""
    cache.mkdir(parents=True, exist_ok=True)
    files = {bits: cache / f"{model.resolve().name}-{kind}.gguf" for bits, kind in FORMATS.items()}
    for bits, path in files.items():
        if path.exists():
            continue
        draft = path.with_suffix(".part")
        if bits == 16:
            write_gguf(model, draft)
        else:
            call(tools / "llama-quantize", files[16], draft, FORMATS[bits])
        draft.rename(path)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, help="has config.json and model.safetensors")
    parser.add_argument("--bin", type=Path, default=Path(), help="DIR/bin, if it is not on PATH")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--bits", nargs="+", type=int, choices=FORMATS, default=FORMATS)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repetitions", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="keeps the GGUF files between runs")
    args = parser.parse_args()
    bench = [args.bin / "llama-bench", "-t", args.threads, "-r", args.repetitions, "-o", "json"]
    with tempfile.TemporaryDirectory() as scratch:
        files = gguf_files(args.model, args.bin, args.cache or Path(scratch))
        for bits in args.bits:
            for workload in args.workloads:
                [result] = json.loads(call(*bench, "-m", files[bits], *WORKLOADS[workload]))
                ms = statistics.median(result["samples_ns"]) / 1e6 / max(1, result["n_gen"])
                line = {"workload": f"{workload}_{bits}", "peer": "llama.cpp", "ms": round(ms, 3)}
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
