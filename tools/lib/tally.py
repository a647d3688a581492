# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: tally.py FOLDER

Adds up the results in FOLDER, JUnit (*.xml) and TAP (*.tap), and prints the verdict.
STEP.status holds each step's exit status, so a step that died without a report still fails.
"""

import os
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def junit_outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def tap_outcome(line: str) -> str:
    if "# SKIP" in line:
        return "skipped"
    return "passed" if line.startswith("ok") else "failed"


def outcomes(status: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    if (junit := status.with_suffix(".xml")).exists():
        counts.update(map(junit_outcome, ElementTree.parse(junit).iter("testcase")))
    if (tap := status.with_suffix(".tap")).exists():
        lines = tap.read_text().splitlines()
        counts.update(tap_outcome(line) for line in lines if line.startswith(("ok", "not ok")))
    if status.read_text().strip() != "0" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> int:
    counts: Counter[str] = Counter()
    for status in sorted(Path(sys.argv[1]).glob("*.status")):
        step = outcomes(status)
        if step["failed"]:
            print(f"{status.stem}: {step['failed']} failed")
        counts += step
    skip_fails = counts["skipped"] > 0 and os.environ.get("CI") == "true"
    if skip_fails:
        print("a skipped test fails the run when CI=true")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or skip_fails else 0


if __name__ == "__main__":
    sys.exit(main())
