#!/usr/bin/env python3
"""What the built-in agent itself costs: its time for each tool step, and its memory with many workers.

The model is scripted, on loopback. A step runs from just before the model sends its response, in one piece, until the
last byte of the next request has arrived. It includes the tool, the gate and the commits. Nothing is compacted, so
every request holds all steps before it.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Call = tuple[str, dict[str, Any]]
# A request's body and the time of its arrival give the calls to make. None at all ends the turn.
Script = Callable[[bytes, float], list[Call]]

SOURCE = "count = 0\n" + "total = sum(price for price in prices)\n" * 25
# Each tool's arguments at a step, and what its result must hold.
TOOLS: dict[str, tuple[Callable[[int], dict[str, Any]], str]] = {
    "read_file": (lambda step: {"path": "cart.py"}, "total = sum"),
    "edit_file": (lambda step: {"path": "cart.py", "old_text": f"count = {step}\n", "new_text": f"count = {step + 1}\n"}, "Replaced 1"),
    "run_shell": (lambda step: {"command": f"echo step {step}"}, "step "),
}
# The steps on either side of the 5th and of the last that count with them.
EARLY, REACH = 5, 4


class Model(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.sent: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        calls = [
            {"index": index, "id": f"call_{time.time_ns()}_{index}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (name, arguments) in enumerate(self.server.script(body, time.perf_counter()))
        ]
        choice = {"delta": {"tool_calls": calls} if calls else {"content": "Done"}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10}
        events = f"data: {json.dumps({'choices': [choice], 'usage': usage})}\n\ndata: [DONE]\n\n"
        self.server.sent.append(time.perf_counter())
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(events)}\r\n\r\n{events}".encode())


class Shop:
    """A repository in a scratch home."""

    def __init__(self, annals: Path, home: Path, workers: int) -> None:
        self.annals, self.folder = annals.resolve(), home / "shop"
        self.variables = {"HOME": str(home), "PATH": "/usr/bin:/bin", "ANNALS_AUTO_IMPORT": "0"}
        settings = {"privacy.offlineMode": True, "agents.maxWorkers": workers, "agents.maxMessages": 4 * workers}
        for folder in (home / ".annals", self.folder):
            folder.mkdir()
        (home / ".annals/settings.jsonc").write_text(json.dumps(settings))
        (self.folder / "cart.py").write_text(SOURCE)
        for line in ("init --quiet", "add .", "-c user.name=Ada -c user.email=ada@example.com commit --quiet --message Start"):
            self.do("git", *line.split())

    def do(self, *command: str | Path) -> None:
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)

    def run(self, model: Model) -> float:
        """Plays one session to its end, and gives the process's peak resident memory in MB."""
        url = f"http://127.0.0.1:{model.server_port}/v1"
        command = [str(self.annals), "run", "--json", "--agent", "bench", "--model", "ollama/scripted", "--base-url", url, "Lead"]
        with subprocess.Popen(command, cwd=self.folder, env=self.variables, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as run:
            _, status, usage = os.wait4(run.pid, 0)
        model.shutdown()
        model.server_close()
        if status:
            sys.exit("A run failed.")
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def time_steps(shop: Shop, tool: str, count: int) -> list[float]:
    """The milliseconds of each step of one session."""
    (arguments, result), arrived, last = TOOLS[tool], list[float](), b""

    def script(body: bytes, now: float) -> list[Call]:
        nonlocal last
        last = body
        arrived.append(now)
        return [(tool, arguments(len(arrived) - 1))] if len(arrived) <= count else []

    (shop.folder / "cart.py").write_text(SOURCE)
    model = Model(script)
    shop.run(model)
    results = [it["content"] for it in json.loads(last)["messages"] if it["role"] == "tool"]
    if sum(result in it for it in results) != count or len(arrived) != count + 1:
        sys.exit(f"Not every {tool} worked. The last result: {results[-1:]}")
    return [(end - start) * 1000 for start, end in zip(model.sent, arrived[1:], strict=False)]


def weigh_workers(shop: Shop, count: int) -> float:
    """No worker's second request is answered until all of them have made theirs."""
    all_in_flight, heard = threading.Barrier(count, timeout=300), ""

    def script(body: bytes, _: float) -> list[Call]:
        nonlocal heard
        messages = json.loads(body)["messages"]
        task, is_first = messages[1]["content"], all(it["role"] != "assistant" for it in messages)
        if task == "Lead":
            heard = body.decode()
            return [("agent", {"agent": "general", "task": f"Part #{it}#", "background": True}) for it in range(count) if is_first]
        if is_first:
            return [("read_file", {"path": "cart.py"})]
        try:
            all_in_flight.wait()
        except threading.BrokenBarrierError:
            return []
        return [("task_complete", {"summary": f"Finished #{task.split('#')[1]}#"})]

    peak = shop.run(Model(script))
    reported = sum(heard.count(f"Task complete: Finished #{it}#") == 1 for it in range(count))
    if all_in_flight.broken or reported != count:
        sys.exit(f"Of {count} workers, {reported} were in flight with all others and then reported once.")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annals", type=Path, default=Path("target/release/annals"))
    parser.add_argument("--tools", nargs="*", choices=list(TOOLS), default=list(TOOLS))
    parser.add_argument("--step", type=int, default=500, help=f"the late step, to compare with step {EARLY}")
    parser.add_argument("--runs", type=int, default=5, help="sessions for each tool")
    parser.add_argument("--workers", type=int, default=100, help="0 leaves memory out")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(given.annals, Path(folder), given.workers)
        shop.do(shop.annals, "agents", "new", "bench", "sessionModel.maxIterations=100000", "sessionModel.compaction.enabled=false")
        try:
            # The database is started here, so that it is no child of a process that is weighed.
            shop.do(shop.annals, "list", "--json")
            # Memory comes first, since a child's peak is never less than this process's at the fork.
            for count in (1, given.workers) if given.workers else ():
                print(f"Workers in flight at once: {count}. All completed, at a peak RSS of {weigh_workers(shop, count):.0f} MB")
            for tool in given.tools:
                sessions = [time_steps(shop, tool, given.step + REACH) for _ in range(given.runs)]
                for step in (EARLY, given.step):
                    times = [it for session in sessions for it in session[step - REACH - 1 : step + REACH]]
                    cuts = statistics.quantiles(times, n=100, method="inclusive")
                    figures = f"median {cuts[49]:.1f} ms, 95th percentile {cuts[94]:.1f} ms of {len(times)}"
                    print(f"{tool}, steps {step - REACH} to {step + REACH}: {figures}", flush=True)
        finally:
            shop.do(shop.annals, "db", "stop")


if __name__ == "__main__":
    main()
