"""Prints how many test cases passed, failed and were skipped, from Bazel's build events."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_shard(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    # A crash can come after the report is written.
    if result["status"] != "PASSED" and counts["failed"] == 0:
        counts["failed"] = 1
    return counts


def main() -> None:
    counts: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        event = json.loads(line)
        if "testResult" in event:
            counts += count_shard(event["testResult"])
        elif "completed" in event and not event["completed"].get("success"):
            counts["failed"] += 1  # it did not build
    print(counts["passed"], counts["failed"], counts["skipped"])


if __name__ == "__main__":
    main()
