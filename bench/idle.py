#!/usr/bin/env python3
"""Leave the service idle, and report the processor time and memory of all its processes.

    idle.py CORPUS --annals BIN [--seconds 120]

CORPUS is a folder written by make_corpus.py. The processes are the supervisor, the server,
PostgreSQL with its children, and the database's watcher. It fails above 0.5% of a core.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

LIMIT_PERCENT = 0.5
# PostgreSQL vacuums what was imported within a minute, which is part of the import.
SETTLE_SECONDS = 80


def processes(roots: dict[int, str], watcher_home: str) -> dict[int, str]:
    """Names each of `roots`, the children of PostgreSQL, and the watcher."""
    found = dict(roots)
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if roots.get(int(stat(int(folder.name))[1])) == "PostgreSQL":
                found[int(folder.name)] = "PostgreSQL"
            elif (folder / "cmdline").read_bytes().endswith(b"\0db\0watch\0") and watcher_home in os.readlink(folder / "fd/2"):
                found[int(folder.name)] = "watcher"
        except OSError:
            continue
    return found


def stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(named: dict[int, str]) -> dict[str, float]:
    """Children that have ended, such as vacuums, count with their parent."""
    seconds = dict.fromkeys(named.values(), 0.0)
    for pid, name in named.items():
        seconds[name] += sum(map(int, stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
    return seconds


def megabytes(named: dict[int, str]) -> Counter[str]:
    """Shared pages are divided between the processes that share them."""
    total: Counter[str] = Counter()
    for pid, name in named.items():
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total[name] += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return Counter({name: round(kilobytes / 1000) for name, kilobytes in total.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=os.path.abspath)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--seconds", type=int, default=120)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": f"{args.corpus}/home", "ANNALS_HOME": home, "PATH": os.environ["PATH"]}

        def annals(*words: str) -> Any:
            return json.loads(subprocess.check_output([args.annals, *words, "--json"], env=env))

        try:
            annals("import")
            service = annals("service", "start", "--port", "0")
            roots = {service["supervisor_pid"]: "supervisor", service["pid"]: "server", annals("db", "status")["pid"]: "PostgreSQL"}
            time.sleep(SETTLE_SECONDS)
            named = processes(roots, home)
            before, memory_before = cpu_seconds(named), megabytes(named)
            time.sleep(args.seconds)
            named = processes(roots, home)
            after, memory_after = cpu_seconds(named), megabytes(named)
        finally:
            annals("service", "stop")
            annals("db", "stop")

    shares = {name: 100 * (after[name] - before[name]) / args.seconds for name in before}
    for name, share in shares.items():
        print(f"{name:12}{share:6.2f}% of a core, {memory_before[name]} MB and then {memory_after[name]} MB")
    print(f"{'in all':12}{sum(shares.values()):6.2f}% of a core over {args.seconds} s")
    if sum(shares.values()) >= LIMIT_PERCENT:
        sys.exit(f"that is not under {LIMIT_PERCENT}%")


if __name__ == "__main__":
    main()
