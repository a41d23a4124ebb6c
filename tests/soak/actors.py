"""What goes on at once during the soak. Each method is one round, and is called again and again."""

from __future__ import annotations

import json
import random
import re
import urllib.request
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.client import HTTPException

from model import Model, Reply

from machine import Machine

SERVER = "127.0.0.1:4748"
# A fresh session is listed as running for ten minutes, and so could change between two lists that must be equal.
AGE = timedelta(hours=1)
PAGES = ["/", "/usage", "/api/v1/sessions", "/api/v1/usage", "/api/v1/search?q=soaked", "/audit", "/diagnostics"]


class Actors:
    def __init__(self, laptop: Machine, server: Machine) -> None:
        self.laptop, self.server = laptop, server
        self.done: Counter[str] = Counter()
        # What Annals has said that it stored: prompts that it imported, and events of its own agent.
        self.prompts: set[str] = set()
        self.keys: set[str] = set()
        self.unfinished: str | None = None
        self.pages: tuple[str, str] | None = None
        self.served_by: int | None = None
        self.model = Model(self.decide)
        self.history = laptop.root / ".claude/projects/-shop"
        self.history.mkdir(parents=True)
        self.shop = laptop.root / "shop"
        self.shop.mkdir()

    def decide(self, request: dict[str, list[object]]) -> Reply:
        self.model.requests.clear()
        step = len(request["messages"]) // 2
        if step > 12:
            return Reply("Done")
        if step % 2:
            return Reply(tool="run_shell", arguments={"command": f"seq {step * 100}"})
        return Reply(tool="write_file", arguments={"path": "notes.txt", "content": f"step {step}\n"})

    def vendor(self, chance: random.Random) -> None:
        """Writes a session in pieces. Once it is imported the file goes, so that no loss could be made good."""
        session, prompts = f"{chance.getrandbits(64):x}", set()
        file = self.history / f"{session}.jsonl"
        for piece in range(chance.randint(1, 3)):
            with file.open("a") as lines:
                for turn in range(chance.randint(1, 40)):
                    name, text = f"{session}-{piece}-{turn}", " ".join(f"{chance.getrandbits(20):x}" for _ in range(chance.randint(5, 400)))
                    common = {"sessionId": session, "timestamp": (datetime.now(UTC) - AGE).isoformat(), "cwd": "/shop"}
                    usage, content = {"input_tokens": turn, "output_tokens": 9}, [{"type": "text", "text": text}]
                    reply = {"id": name, "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage, "content": content}
                    for kind, message in [("user", {"role": "user", "content": f"soaked {name}"}), ("assistant", reply)]:
                        lines.write(json.dumps({"type": kind, "uuid": f"{kind}-{name}", "message": message, **common}) + "\n")
                    prompts.add(name)
            has_imported = self.laptop.attempt("import", "import")[0]
        if has_imported:
            file.unlink()
            self.prompts |= prompts
            self.done["imports"] += 1

    def agent(self, _: random.Random) -> None:
        words = ["--resume", self.unfinished] if self.unfinished else ["--model", "ollama/x", "--base-url", self.model.url, "Work"]
        has_succeeded, printed = self.laptop.attempt("agent", "run", "--json", *words, folder=self.shop)
        events = [json.loads(line) for line in printed.splitlines(keepends=True) if line.endswith("\n")]
        self.keys |= {event["id"] for event in events if "id" in event}
        self.done["resumed runs" if self.unfinished else "runs"] += has_succeeded
        self.unfinished = events[0]["session"] if events and not has_succeeded and not self.unfinished else None

    def sync(self, _: random.Random) -> None:
        self.done["syncs"] += self.laptop.attempt("sync", "sync")[0]

    def rebuild(self, _: random.Random) -> None:
        self.done["rebuilds"] += self.laptop.attempt("rebuild", "rebuild")[0]

    def reader(self, chance: random.Random) -> None:
        if self.pages:
            address, token = self.pages
            request = urllib.request.Request(address + chance.choice(PAGES), headers={"authorization": f"Bearer {token}"})
            try:
                with urllib.request.urlopen(request, timeout=120) as response:
                    self.done["pages"] += bool(response.read())
            except (OSError, HTTPException):
                self.done["pages refused"] += 1

    def keep_serving(self, _: random.Random) -> None:
        """The service is started once, and must come back by itself. This only fetches its new token."""
        status = self.laptop.json("service", "status")
        if status["running"] and status["pid"] != self.served_by:
            self.served_by = status["pid"]
            self.done["servers"] += 1
            printed = self.laptop.start("opener", "serve", "--no-open").stdout
            found = re.match(r"(.*)/\?token=(.*)", printed.readline() if printed else "")
            self.pages = (found[1], found[2]) if found else None

    def keep_hosting(self, _: random.Random) -> None:
        if not self.server.alive("server"):
            printed = self.server.start("server", "server", "--listen", SERVER, "--rate-limit", "1000000", "--json").stdout
            assert printed
            printed.readline()
