#!/usr/bin/env python3
"""Measure whether what a change costs follows the change, and not the size of what it is made to.

    changes.py --annals BIN [--lines 100] [lines] [forks]

lines   Appends lines one at a time, under `annals serve`, to sessions of 500, 5,000 and 50,000 steps.
        Reports the mean processor time of Annals and PostgreSQL together, and the write-ahead log,
        for each line; then how much the database grows with 600 more lines to the second session.
forks   Imports chains of forks, each a copy of its parent with one more turn, and forgets the first.

It needs Linux and psql. The totals are checked.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from make_corpus import ClaudeSession, Material, Record, Truth

# Longer than the file watcher's delay, so that each line is imported by itself.
PAUSE = 0.15


class Home:
    def __init__(self, annals: str, folder: Path) -> None:
        self.annals, self.folder = annals, folder
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"], "TZ": "UTC", "ANNALS_AUTO_IMPORT": "0"}

    def run(self, *arguments: str) -> str:
        done = subprocess.run([self.annals, *arguments], env=self.env, cwd=self.folder, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def seconds(self, *arguments: str) -> float:
        start = time.perf_counter()
        self.run(*arguments)
        return time.perf_counter() - start

    def sql(self, query: str) -> int:
        return int(subprocess.check_output(["psql", self.run("db", "url"), "-Atc", query], env=self.env))

    def append(self, session: ClaudeSession, records: list[Record]) -> int:
        path = self.folder / session.path()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            return file.write("".join(json.dumps(it, separators=(",", ":")) + "\n" for it in records).encode())

    def check(self, name: str, expected: int) -> None:
        found = json.loads(self.run("usage", "--json"))["totals"][name]
        if found != expected:
            sys.exit(f"{found} {name} were counted, and {expected} written")


@contextmanager
def scratch_home(annals: str) -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(annals, Path(folder))
        try:
            yield home
        finally:
            home.run("db", "stop")


def processor_seconds(pid: int) -> float:
    """Of a process, its children, and those of them that have ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(processor_seconds(int(it)) for it in children)


def appended_lines(annals: str, steps: int, lines: int, more: int) -> None:
    truth = Truth()
    session = ClaudeSession(Material(1), truth)
    # A row is a step, and an edit's result is two.
    while len(session.records) < steps / 1.07:
        session.turn()
    written = len(session.records)
    # The same lines are appended to each session.
    session.m = Material(2)
    session.rng = session.m.rng
    while len(session.records) < written + lines + more:
        session.turn()
    waiting = iter(session.records[written:])

    with scratch_home(annals) as home:
        home.append(session, session.records[:written])
        home.run("import")
        steps = home.sql("select steps from v1_sessions")
        command = [annals, "serve", "--no-open", "--port", "0"]
        server = subprocess.Popen(command, env=home.env, cwd=home.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        postmaster = int((home.folder / ".annals/postgres/data/postmaster.pid").read_text().split()[0])

        def append(count: int) -> int:
            size = 0
            for _ in range(count):
                size += home.append(session, [next(waiting)])
                time.sleep(PAUSE)
            time.sleep(1)
            return size

        try:
            # What the import left to do must not be counted.
            subprocess.run(["psql", home.run("db", "url"), "-qc", "vacuum analyze", "-c", "checkpoint"], env=home.env, check=True)
            time.sleep(3)
            log = home.sql("select pg_current_wal_insert_lsn() - '0/0'")
            used = processor_seconds(server.pid) + processor_seconds(postmaster)
            append(lines)
            used = processor_seconds(server.pid) + processor_seconds(postmaster) - used
            log = home.sql("select pg_current_wal_insert_lsn() - '0/0'") - log
            print(f"{steps:7,} steps: {used / lines * 1000:6.1f} ms and {log / lines / 1000:6.1f} kB of write-ahead log a line")
            if more:
                before = home.sql("select pg_database_size(current_database())")
                added = append(more)
                grown = home.sql("select pg_database_size(current_database())") - before
                print(f"{'':15}{more} more lines, of {added / 1e6:.2f} MB: the database grows by {grown / 1e6:.2f} MB")
            home.append(session, list(waiting))
        finally:
            server.terminate()
            server.wait()
        home.run("import")
        home.check("tool_calls", truth.tool_calls)


def chain_of_forks(annals: str, forks: int) -> None:
    truth, rows = Truth(), 0
    session = root = ClaudeSession(Material(1), truth)
    with scratch_home(annals) as home:
        home.run("list")
        for _ in range(forks + 1):
            session.add("user", {"role": "user", "content": session.prompt_text()})
            session.respond([{"type": "text", "text": session.m.prose(20)}], "end_turn")
            home.append(session, session.records)
            rows += len(session.records)
            session = session.fork()
        imported = home.seconds("import")
        home.check("prompts", truth.prompts)
        forgotten = home.seconds("forget", root.id, "--yes")
        each = [f"{seconds:5.1f} s, {seconds / rows * 1e6:3.0f} µs a row" for seconds in (imported, forgotten)]
        print(f"{rows:7,} rows: import {each[0]}; forget {each[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["lines", "forks"])
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--lines", type=int, default=100)
    args = parser.parse_args()
    if "lines" in args.cases:
        for steps, more in ((500, 0), (5_000, 600), (50_000, 0)):
            appended_lines(args.annals, steps, args.lines, more)
    if "forks" in args.cases:
        for forks in (100, 200, 500):
            chain_of_forks(args.annals, forks)


if __name__ == "__main__":
    main()
