#!/usr/bin/env python3
"""How long a scan of many skills takes.

Times all of `annals skills check` and `annals skills list`, the start of the process included, beside the same with no
skills. Both read and parse every SKILL.md and decide each skill's status, as the start of a turn does. Only `list`
also asks the database, and prints them all.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOTS = ["shop/.annals/skills", "shop/.claude/skills/team", ".annals/skills", ".codex/skills"]
DESCRIPTIONS = [
    "Fills in the forms of kind {0}. Use it when a request mentions them, or asks for a signature.",
    ">-\n  Fills in the forms of kind {0}.\n  Use it when a request mentions them.",
    "Use when: a form of kind {0} is to be filled in, checked or signed",
]
BODY = "## Steps\n\n" + "1. Read the form, and check each field against the record before filling it in.\n" * 75


def furnish(home: Path, count: int) -> None:
    for number in range(count):
        folder = home / ROOTS[number % len(ROOTS)] / f"form-{number}"
        (folder / "scripts").mkdir(parents=True)
        (folder / "scripts/fill.sh").write_text("true\n")
        description = DESCRIPTIONS[number % len(DESCRIPTIONS)].format(number)
        head = f"name: form-{number}\ndescription: {description}\nversion: 1.0\nbins: [sh]\nenv: [HOME]"
        (folder / "SKILL.md").write_text(f"---\n{head}\n---\n\n{BODY}")


def measure(annals: Path, count: int, runs: int) -> dict[str, list[float]]:
    """The milliseconds that each command takes, in a home with `count` skills."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "shop").mkdir()
        furnish(home, count)
        variables = {"HOME": scratch, "PATH": "/usr/bin:/bin", "ANNALS_AUTO_IMPORT": "0"}

        def run(*words: str) -> tuple[float, Any]:
            start = time.perf_counter()
            done = subprocess.run([annals, *words, "--json"], cwd=home / "shop", env=variables, capture_output=True, check=True)
            return (time.perf_counter() - start) * 1000, json.loads(done.stdout)

        try:
            # This starts the database, from which `skills list` has each skill's uses.
            run("list")
            checks, lists = ([run("skills", command) for _ in range(runs)] for command in ("check", "list"))
        finally:
            run("db", "stop")
    for (_, report), (_, listed) in zip(checks, lists, strict=True):
        ready = {it["name"] for it in listed if it["scope"] != "built_in" and it["status"] == "ready"}
        if ready != {f"form-{it}" for it in range(count)} or report["loaded"] != len(listed) or report["warnings"]:
            sys.exit(f"{len(ready)} of {count} skills are listed as ready, and the check says: {report}")
    return {"check": [took for took, _ in checks], "list": [took for took, _ in lists]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--skills", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--limit-ms", type=float, default=100, help="fail if a median is over this")
    given = parser.parse_args()
    empty, full = (measure(given.annals.resolve(), count, given.runs) for count in (0, given.skills))
    for command, times in full.items():
        figures = f"median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms of {given.runs} runs"
        print(f"skills {command}, {given.skills} of {len(BODY) // 1000} kB: {figures}; with none {statistics.median(empty[command]):.1f} ms")
    sys.exit(max(map(statistics.median, full.values())) > given.limit_ms)


if __name__ == "__main__":
    main()
