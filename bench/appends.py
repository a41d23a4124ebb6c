#!/usr/bin/env python3
"""Time single durable appends beside pgbench's bare one-row INSERT, on the private PostgreSQL.

    appends.py --annals BIN --appends BIN [--seconds 3] [--runs 3]

The second program is built by `cargo build --release -p annals-eventstore --example appends`.
Figures are median commits a second, taken in turn. Both write 200 bytes of text a row.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

INSERT = "insert into bare (text) values (repeat('word ', 40))"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--appends", type=os.path.abspath, required=True)
    parser.add_argument("--seconds", default="3")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        env = {"HOME": scratch, "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}

        def run(*command: str) -> str:
            return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

        script = Path(scratch, "insert.sql")
        script.write_text(INSERT)
        try:
            url = run(args.annals, "db", "url")
            run("psql", url, "-c", "create table bare (id bigserial primary key, text text)")
            for clients in ("1", "16"):
                ours, bare = [], []
                for _ in range(args.runs):
                    ours.append(float(run(args.appends, url, clients, args.seconds)))
                    report = run("pgbench", "-n", "-M", "prepared", "-c", clients, "-T", args.seconds, "-f", str(script), url)
                    bare.append(float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0]))
                rate, base = statistics.median(ours), statistics.median(bare)
                print(f"{clients:>2} at once: annals {rate:.0f}/s  pgbench {base:.0f}/s  ({rate / base:.2f}x)")
            run(args.annals, "verify")
        finally:
            run(args.annals, "db", "stop")


if __name__ == "__main__":
    main()
