#!/usr/bin/env python3
"""Time how soon one new message in a large Cursor database is picked up.

    cursor.py BINARY [--mb 1000] [--runs 9]

Writes a database in Cursor's layout, imports it, and keeps it open as Cursor does. Each run then
adds a message to some conversation. It is timed through `annals import`, start to exit, and under
`annals serve`, from the commit until the API lists the message. Exits 1 if one takes a second.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

BUBBLES = 100
START_MS = 1_772_359_200_000


class Cursor:
    """The editor's database, open for writing."""

    def __init__(self, home: Path) -> None:
        self.path = home / ".config/Cursor/User/globalStorage/state.vscdb"
        self.path.parent.mkdir(parents=True)
        self.db = sqlite3.connect(self.path)
        self.db.execute("pragma journal_mode = wal")
        self.db.execute("create table cursorDiskKV (key text unique on conflict replace, value blob)")
        self.random = random.Random(1)
        self.words = ["".join(self.random.choices("etaoinshrdlu_", k=7)) for _ in range(20_000)]
        self.headers: dict[str, list[dict[str, Any]]] = {}

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, k=words))

    def put(self, key: str, value: dict[str, Any]) -> None:
        self.db.execute("insert into cursorDiskKV values (?, ?)", (key, json.dumps(value)))

    def add(self, conversation: str, bubbles: list[dict[str, Any]]) -> None:
        headers = self.headers.setdefault(conversation, [])
        for bubble in bubbles:
            headers.append({"bubbleId": self.new_id(), "type": bubble["type"]})
            self.put(f"bubbleId:{conversation}:{headers[-1]['bubbleId']}", bubble | headers[-1])
        composer = {
            "createdAt": START_MS,
            "workspaceIdentifier": {"uri": {"fsPath": "/home/dev/shop"}},
            "fullConversationHeadersOnly": headers,
        }
        self.put(f"composerData:{conversation}", composer)
        self.db.commit()

    def bubble(self, index: int) -> dict[str, Any]:
        if index % 10 == 0:
            return {"type": 1, "text": self.text(40)}
        if index % 2 == 1:
            return {"type": 2, "text": self.text(250)}
        tool = {
            "name": "run_terminal_command_v2",
            "status": "completed",
            "params": json.dumps({"command": self.text(4)}),
            "result": json.dumps({"output": self.text(self.random.randrange(2500)), "exitCodeV2": 0}),
        }
        return {"type": 2, "toolFormerData": tool}

    def fill(self, megabytes: int) -> None:
        while self.path.stat().st_size < megabytes * 1_000_000:
            self.add(self.new_id(), [self.bubble(index) for index in range(BUBBLES)])

    def time_prompt(self, wait: Callable[[str, int], None]) -> float:
        """Adds a prompt, and times `wait`, which is told its conversation and how many that now has."""
        conversation = self.random.choice(list(self.headers))
        self.add(conversation, [{"type": 1, "text": self.text(10)}])
        start = time.perf_counter()
        wait(conversation, sum(header["type"] == 1 for header in self.headers[conversation]))
        return time.perf_counter() - start


def await_listed(url: str, conversation: str, prompts: int) -> None:
    address, token = url.split("/?token=")
    headers = {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(f"{address}/api/v1/sessions/{conversation}", headers=headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with opener.open(request) as response:
            if json.load(response)["prompts"] == prompts:
                return
        time.sleep(0.01)
    sys.exit("the message was not picked up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}

        def annals(*words: str) -> Any:
            return json.loads(subprocess.check_output([args.binary, *words, "--json"], env=env, cwd=home))

        def import_one(_conversation: str, _prompts: int) -> None:
            if (events := annals("import")["events"]) != 1:
                sys.exit(f"one message gave {events} events")

        cursor = Cursor(Path(home))
        cursor.fill(args.mb)
        count = len(cursor.headers)
        print(f"{cursor.path.stat().st_size / 1e6:.0f} MB, {count} conversations of {BUBBLES} messages")
        try:
            start = time.perf_counter()
            events = annals("import")["events"]
            print(f"first import: {events} events in {time.perf_counter() - start:.1f} s")
            if (prompts := annals("usage")["totals"]["prompts"]) != count * BUBBLES // 10:
                sys.exit(f"{prompts} prompts were counted")
            timings = {"import": [cursor.time_prompt(import_one) for _ in range(args.runs)]}

            serve = [args.binary, "serve", "--port", "0", "--no-open"]
            with subprocess.Popen(serve, env=env, cwd=home, stdout=subprocess.PIPE, text=True) as server:
                try:
                    assert server.stdout
                    wait = partial(await_listed, server.stdout.readline().strip())
                    cursor.time_prompt(wait)  # includes the server's start
                    timings["serve"] = [cursor.time_prompt(wait) for _ in range(args.runs)]
                finally:
                    server.terminate()
        finally:
            subprocess.run([args.binary, "db", "stop"], env=env, capture_output=True, check=False)
    for name, seconds in timings.items():
        print(f"one new message, {name}: median {statistics.median(seconds):.3f} s, worst {max(seconds):.3f} s")
    sys.exit(any(max(seconds) >= 1 for seconds in timings.values()))


if __name__ == "__main__":
    main()
