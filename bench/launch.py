#!/usr/bin/env python3
"""From a child's output line to its committed event, with many sessions running.

Each session is an `annals run --json`, which prints an event only once it is committed. Its child
prints lines that hold the time, at random moments. The delay is measured here, on reading the
event, so it includes both pipes.
"""

from __future__ import annotations

import argparse
import json
import random
import selectors
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def child(go: Path, lines: int, pause: float) -> None:
    name = sys.stdin.read().strip()
    chance = random.Random(name)
    print(json.dumps({"type": "system", "subtype": "init", "session_id": name}), flush=True)
    while not go.exists():
        time.sleep(0.05)
    for _ in range(lines):
        time.sleep(chance.uniform(0, 2 * pause))
        content = [{"type": "text", "text": f"{time.time_ns()} {'and so on ' * 100}"}]
        print(json.dumps({"type": "assistant", "message": {"content": content}}), flush=True)
    # No session winds up while another is still being measured.
    while go.exists():
        time.sleep(0.2)
    print(json.dumps({"type": "result", "subtype": "success"}), flush=True)


def measure(runs: list[subprocess.Popen[bytes]], go: Path, expected: int) -> list[float]:
    delays: list[float] = []
    started = 0
    with selectors.DefaultSelector() as waiting:
        for run in runs:
            assert run.stdout
            waiting.register(run.stdout, selectors.EVENT_READ, (run.stdout, bytearray()))
        while len(delays) < expected:
            for key, _ in waiting.select():
                pipe, held = key.data
                chunk, now = pipe.read(1 << 16), time.time_ns()
                if not chunk:
                    sys.exit("A run ended early.")
                *lines, held[:] = (held + chunk).split(b"\n")
                for event in map(json.loads, lines):
                    started += event["kind"] == "session_started"
                    if event["kind"] == "assistant_spoke":
                        delays.append((now - int(event["text"].split()[0])) / 1e6)
                    elif started == len(runs):
                        go.touch()
    go.unlink()
    return delays


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        return child(Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--sessions", type=int, default=20)
    parser.add_argument("--lines", type=int, default=100, help="for each session")
    parser.add_argument("--pause", type=float, default=0.2, help="mean seconds between a session's lines")
    parser.add_argument("--serve", action="store_true", help="with `annals serve` keeping the read models up")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        command = [sys.executable, str(Path(__file__).resolve()), "--child", f"{home}/go", str(given.lines), str(given.pause)]
        settings = {"privacy.offlineMode": True, "agents.custom": {"bench": {"command": command, "output": "claude-code"}}}
        (home / ".annals").mkdir()
        (home / ".annals/settings.jsonc").write_text(json.dumps(settings))

        def annals(*words: str) -> subprocess.Popen[bytes]:
            variables = {"HOME": folder, "PATH": "/usr/bin:/bin", "ANNALS_AUTO_IMPORT": "0"}
            return subprocess.Popen(
                [given.annals.resolve(), *words], bufsize=0, cwd=home, env=variables,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            )  # fmt: skip

        annals("list").communicate()
        servers = [annals("serve", "--no-open", "--port", "0")] if given.serve else []
        runs = [annals("run", "--json", "--agent", "bench", f"session-{number}") for number in range(given.sessions)]
        try:
            delays = measure(runs, home / "go", given.sessions * given.lines)
            for run in runs:
                run.communicate()
        finally:
            for process in runs + servers:
                process.terminate()
                process.wait()
            annals("db", "stop").communicate()
    cuts = statistics.quantiles(delays, n=100)
    print(f"{len(delays)} lines from {given.sessions} sessions, {given.sessions / given.pause:.0f} a second")
    print(f"median {cuts[49]:.1f} ms, 95th percentile {cuts[94]:.1f} ms, 99th {cuts[98]:.1f} ms")
    return None


if __name__ == "__main__":
    main()
