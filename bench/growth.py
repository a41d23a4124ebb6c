#!/usr/bin/env python3
"""Measure how import time, memory, the store's size and reports grow with the history.

    growth.py SMALL LARGE --annals BIN [--runs 21]

SMALL and LARGE are folders written by make_corpus.py. Reports are whole commands, in median
milliseconds. Memory is the peak of the annals process. The totals of each import are checked.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(annals: str, corpus: Path, runs: int) -> dict[str, float]:
    truth = json.loads((corpus / "truth.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        env = {"HOME": str((corpus / "home").resolve()), "PATH": os.environ["PATH"], "TZ": "UTC"}
        env |= {"ANNALS_HOME": f"{scratch}/annals", "ANNALS_AUTO_IMPORT": "0"}

        def run(*command: str) -> str:
            return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout.strip()

        def milliseconds(*arguments: str) -> float:
            start = time.perf_counter()
            run(annals, *arguments, "--json")
            return (time.perf_counter() - start) * 1000

        try:
            start = time.perf_counter()
            process = subprocess.Popen([annals, "import"], env=env, stdout=subprocess.DEVNULL)
            _, status, resources = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            totals = json.loads(run(annals, "usage", "--json"))["totals"]
            if status != 0 or any(totals[name] != truth[name] for name in ("prompts", "tool_calls")):
                sys.exit(f"wait status {status}; the totals of {corpus} are {totals}")
            size = int(run("psql", run(annals, "db", "url"), "-Atc", "select pg_database_size(current_database())"))
            reports = {
                "List, ms": ["list", "--limit", "50"],
                "100 steps of the largest session, ms": ["show", truth["largest_session"], "--step", "101-200"],
                "Usage by day, ms": ["usage", "--by", "day"],
            }
            figures = {
                "Import, s": seconds,
                "Peak memory, MB": resources.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
                "Store, MB": size / 1e6,
                "Store over files": size / truth["bytes"],
            } | {name: statistics.median(milliseconds(*it) for _ in range(runs)) for name, it in reports.items()}
            time.sleep(5)
            files = (file.lstat().st_size for file in Path(scratch).rglob("*"))
            figures["Home at rest over store"] = sum(files) / size
            smallest = run("psql", run(annals, "db", "url"), "-Atc", "select session from v1_sessions order by steps limit 1")
            return figures | {"Forget a small session, s": milliseconds("forget", smallest, "--yes") / 1000}
        finally:
            run(annals, "db", "stop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--runs", type=int, default=21)
    args = parser.parse_args()

    small, large = (measure(args.annals, corpus, args.runs) for corpus in (args.small, args.large))
    for name, figure in small.items():
        print(f"{name:38} {figure:9.3f} {large[name]:9.3f}  ({large[name] / figure:.2f}x)")


if __name__ == "__main__":
    main()
