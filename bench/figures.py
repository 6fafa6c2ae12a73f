#!/usr/bin/env python3
"""Runs Muricea and its peers side by side, and writes the table and the chart.

The folder gets DEVICE.jsonl with every timing and DEVICE.md with the table. ratios.svg shows all
the .jsonl files that are there. The Python that runs this needs PyTorch and JAX.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import chart
import compare
import peers
import science

import models

Command = list[str | Path]

HERE = Path(__file__).resolve().parent
# These stop malloc from returning memory, or on a CPU the peers spend their time in page faults.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
# The peers of models.py that stand for those of peers.py.
MODEL_PEERS = {"eager": ["eager"], "compile": ["compile", "cudnn"]}


def program(name: str) -> Path:
    """Finds a program in the bundle beside this script, or else builds it in the checkout."""
    if (bundled := HERE / "bin" / name).exists():
        return bundled
    subprocess.run([HERE.parent / "bazelw", "build", f"//bench:{name}"], cwd=HERE, check=True)
    return HERE.parent / "bazel-bin" / "bench" / name


def rows_from(command: Command, settings: dict[str, str]) -> list[compare.Row]:
    print("running", *command, file=sys.stderr)
    done = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True)
    rows = compare.parse(done.stdout)
    if not rows:
        sys.exit(f"{command[0]} gave no timings")
    return rows


def peer_commands(names: list[str], which: str) -> Iterator[Command]:
    """The commands that time the peers on those of the workloads that they have."""
    if some := [name for name in peers.WORKLOADS.split(",") if name in [*names, "copy"]]:
        yield [sys.executable, HERE / "peers.py", "--peers", which, "--only", ",".join(some)]
    if "jax" in which.split(",") and (some := [n for n in names if n in science.PROGRAMS]):
        yield [sys.executable, HERE / "science.py", "--only", ",".join(some)]
    forms = [form for peer in which.split(",") for form in MODEL_PEERS.get(peer, [])]
    if forms and (some := [name for name in names if name in models.WORKLOADS]):
        chosen = ["--peers", ",".join(forms), "--only", ",".join(some)]
        yield [sys.executable, HERE / "models.py", *chosen]


def measure(options: argparse.Namespace) -> Iterator[compare.Row]:
    device = ["--device", options.device]
    ours: Command = [program("bench"), *device, *(["--only", options.only] if options.only else [])]
    on_cpu = options.device == "cpu"
    with tempfile.TemporaryDirectory() as cache:
        own_cache = {"MURICEA_CACHE_DIR": cache}
        cold = [row | {"cache": "cold"} for row in rows_from(ours, own_cache)]
        yield from cold
        timed = [row["workload"] for row in cold]
        for _ in range(options.rounds):
            for command in peer_commands(timed, options.peers):
                yield from rows_from(command + device, KEEP_FREED_MEMORY if on_cpu else {})
            yield from (row | {"cache": "warm"} for row in rows_from(ours, own_cache))
    if not on_cpu:
        yield from (row for row in rows_from([program("cub")], {}) if row["workload"] in timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--only", metavar="NAME,...", help="some of the workloads")
    parser.add_argument("--peers", default="eager,compile,graph,jax", help="see peers.py")
    parser.add_argument("--rounds", type=int, default=1, help="turns of the peers and then Muricea")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    # Rows are written as they come, so that an interrupted run keeps its finished turns.
    rows: list[compare.Row] = []
    for row in measure(options):
        rows.append(row)
        (folder / f"{options.device}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))
    (folder / f"{options.device}.md").write_text(table := compare.table(rows))
    (folder / "ratios.svg").write_text(chart.draw(sorted(folder.glob("*.jsonl"), reverse=True)))
    print(table, end="")


if __name__ == "__main__":
    main()
