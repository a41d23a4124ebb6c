#!/usr/bin/env python3
"""Time `annals statusline` from start to exit, with the figures of a corpus and the database stopped.

    statusline.py CORPUS --annals BIN [--runs 500]

CORPUS is a folder with home/, such as make_corpus.py writes. Starting `true` is timed for comparison.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path


def status(session: str, used: float, resets_at: int) -> bytes:
    window = {"used_percentage": used, "resets_at": resets_at}
    given = {
        "session_id": session,
        "model": {"display_name": "Opus"},
        "cost": {"total_cost_usd": 1.5},
        "context_window": {"used_percentage": 34},
        "rate_limits": {"five_hour": window, "seven_day": window},
    }
    return json.dumps(given).encode()


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(name: str, command: list[str], env: dict[str, str], runs: int, given: Callable[[int], bytes]) -> bytes:
    """Prints the times, and returns the last output."""
    times, output, before = [], b"", processor_seconds()
    for run in range(runs):
        text = given(run)
        start = time.perf_counter()
        output = subprocess.run(command, input=text, env=env, stdout=subprocess.PIPE, check=True).stdout
        times.append((time.perf_counter() - start) * 1000)
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
    processor = (processor_seconds() - before) * 1000 / runs
    print(f"{name:<18} median {median:5.1f} ms, 99th percentile {slow:5.1f} ms, processor {processor:5.1f} ms")
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--runs", type=int, default=500)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}
        try:
            subprocess.run([args.annals, "import", args.corpus / "home"], env=env, check=True)
            listed = subprocess.check_output([args.annals, "list", "--agent", "claude-code", "--json"], env=env)
        finally:
            subprocess.run([args.annals, "db", "stop"], env=env, stdout=subprocess.DEVNULL, check=False)
        session = next(it["source_id"] for it in json.loads(listed) if it["parent"] is None)
        line, resets_at = [args.annals, "statusline"], int(time.time()) + 3600
        same = status(session, 1, resets_at)
        measure("true", ["true"], env, args.runs, lambda _: b"")
        for name, command, given in [
            ("limits unchanged", line, lambda _: same),
            ("limits changed", line, lambda run: status(session, 2 + run / 100, resets_at)),
            ("wrapping `true`", [*line, "--wrap", "true"], lambda _: same),
        ]:
            output = measure(name, command, env, args.runs, given).decode()
            if not all(part in output for part in ("session ", "today ", "5h ")):
                sys.exit(f"the line lacks a figure: {output}")


if __name__ == "__main__":
    main()
