#!/usr/bin/env python3
"""Check the audit against a corpus's known answer, and time its queries, a seal and erasure.

    audit.py CORPUS --annals BIN [--runs 11]

CORPUS is a folder written by make_corpus.py. Times are of whole commands, with their output read.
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

QUERIES = ["commands --risky", "commands", "files --risky", "files", "secrets"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--runs", type=int, default=11)
    args = parser.parse_args()
    truth = json.loads((args.corpus / "truth.json").read_text())

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}

        def run(*words: str) -> tuple[float, bytes]:
            start = time.perf_counter()
            output = subprocess.check_output([args.annals, *words, "--json"], env=env)
            return (time.perf_counter() - start) * 1000, output

        try:
            run("import", str(args.corpus / "home"))
            risky = len(json.loads(run("audit", "commands", "--risky")[1]))
            if risky != truth["risky_commands"]:
                sys.exit(f"{risky} risky commands listed, {truth['risky_commands']} written")
            for query in QUERIES:
                runs = [run("audit", *query.split()) for _ in range(args.runs)]
                times, rows = [ms for ms, _ in runs], len(json.loads(runs[0][1]))
                print(f"audit {query}: {rows} rows, median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")

            needle = next(iter(truth["needles"]))
            for words in (["verify"], ["seal"], ["redact", needle, "--yes"], ["forget", "last", "--yes"]):
                print(f"{words[0]}: {run(*words)[0]:.0f} ms")
            if json.loads(run("search", needle)[1]) or not json.loads(run("verify")[1])["ok"]:
                sys.exit("the redacted text is still found, or the log no longer verifies")
        finally:
            subprocess.run([args.annals, "db", "stop"], env=env, capture_output=True, check=False)


if __name__ == "__main__":
    main()
