"""Prints a Markdown table of ratios from the JSON lines of bench and of the peers' scripts.

    compare.py FILE...

A ratio is the best peer's time over Muricea's, so above 1 Muricea is ahead. With several rounds
each side's best counts. An error in any line of a workload voids its ratio, and so do checksums
that differ. The programs of science.py, which alone have checksums, get a geometric mean of their
own. In a geometric mean a ratio counts as at most 3.
"""

import json
import math
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Checksums agree to four digits, except in these. In mc_grad each side draws its own numbers. In
# mandelbrot the counts near the set's edge depend on whether a multiply and an add round once.
TOLERANCES = {"mc_grad": 0.03, "mandelbrot": 1e-3}


def best(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: float(row["ms"]))


def sides(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Separates Muricea's rows from the peers'."""
    own = [row for row in rows if row["peer"] == "muricea"]
    return own, [row for row in rows if row["peer"] != "muricea"]


def is_void(rows: list[Row]) -> bool:
    checks = [row["check"] for row in rows if "check" in row]
    tolerance = max((TOLERANCES.get(row["workload"], 1e-4) for row in rows), default=0)
    differ = any(not math.isclose(check, checks[0], rel_tol=tolerance) for check in checks)
    return differ or any("error" in row for row in rows)


def ratio(rows: list[Row]) -> float | None:
    own, peers = sides(rows)
    if not own or not peers or is_void(rows):
        return None
    return float(best(peers)["ms"] / best(own)["ms"])


def parse(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def by_workload(rows: list[Row]) -> dict[str, list[Row]]:
    workloads: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["workload"] != "copy":
            workloads[row["workload"]].append(row)
    return workloads


def ratios(rows: list[Row]) -> dict[str, float]:
    return {name: found for name, own in by_workload(rows).items() if (found := ratio(own))}


def first_result(own: list[Row], cache: str) -> str:
    times = [row["first_ms"] for row in own if row.get("cache") == cache]
    return f"{min(times):.0f}" if times else ""


def comparison(name: str, rows: list[Row], copy_rate: float | None) -> list[str]:
    own, peers = sides(rows)
    if not own or is_void(rows):
        return [name, "", "", "", "void", "", ""]
    ours = best(own)
    verdict = ["", ""]
    if peers:
        rival = best(peers)
        verdict = [f"{rival['ms']:.4g} ({rival['peer']})", f"{ratio(rows):.2f}"]
    elif copy_rate and "gb_per_s" in ours:
        verdict = ["", f"{ours['gb_per_s'] / copy_rate:.0%} of a copy"]
    firsts = [first_result(own, cache) for cache in ("cold", "warm")]
    return [name, f"{ours['ms']:.4g}", str(ours.get("kernels", "")), *verdict, *firsts]


def table(rows: list[Row]) -> str:
    copies = [row.get("gb_per_s", 0) for row in rows if row["workload"] == "copy"]
    copy_rate = max(copies, default=None)
    lines = [
        "| workload | Muricea, ms | kernels | best peer, ms | ratio | first, cold | first, warm |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for name, own in by_workload(rows).items():
        lines.append(f"| {' | '.join(comparison(name, own, copy_rate))} |")
    science = {row["workload"] for row in rows if "check" in row}
    for kind, is_science in [("workloads", False), ("scientific programs", True)]:
        found = [each for name, each in ratios(rows).items() if (name in science) == is_science]
        if found:
            mean = statistics.geometric_mean(min(each, 3) for each in found)
            lines.append(f"\nThe geometric mean of {len(found)} {kind} is {mean:.2f}.")
    if copy_rate:
        lines.append(f"\nThe copy rate is {copy_rate:.0f} GB/s, read and written.")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(table([row for name in sys.argv[1:] for row in parse(Path(name).read_text())]), end="")
