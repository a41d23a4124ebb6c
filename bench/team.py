#!/usr/bin/env python3
"""Time the team server: accepting events, reading under row-level security, and sharing.

    team.py --annals BIN [--clients 50] [--organisations 100] [--members 200]

One real machine syncs through a recording relay. The uploads that it made are then sent again as
other people's, so that the clients take next to none of the cores that the server needs.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

VERIFIER = "a-verifier-that-is-long-enough-for-the-benchmark"
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
SESSIONS_EACH = 1000
CARDS_EACH = 500
REQUESTS = 200

# A batch, with its signature.
Upload = tuple[bytes, str]


class Home:
    def __init__(self, annals: str, folder: Path) -> None:
        self.annals, self.folder = annals, folder
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"], "TZ": "UTC", "ANNALS_AUTO_IMPORT": "0"}

    def run(self, *words: str) -> Any:
        done = subprocess.run([self.annals, *words, "--json"], env=self.env, capture_output=True, check=False)
        if done.returncode:
            sys.exit(f"annals {words[0]} failed: {done.stderr.decode()}")
        return json.loads(done.stdout)


@contextmanager
def home(annals: str) -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        made = Home(annals, Path(folder))
        try:
            yield made
        finally:
            made.run("db", "stop")
            made.run("server", "db", "stop")


class Server:
    def __init__(self, host: Home, port: int) -> None:
        self.host, self.port = host, port
        self.uploads: list[Upload] = []

    def send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()

    def ask(self, token: str, path: str, body: Any = None, signature: str = "") -> bytes:
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json", "annals-signature": signature}
        data = body if body is None or signature else json.dumps(body).encode()
        status, answer = self.send("GET" if body is None else "POST", path, data, headers)
        assert status == 200, (path, status, answer[:300])
        return answer

    def organisation(self, name: str) -> str:
        return str(self.host.run("server", "organisation", name)["link"])

    def enrol(self, invite: str, public_key: str = "") -> str:
        start = {"email": f"{uuid.uuid4().hex}@example.test", "invite": invite.split("=")[1], "challenge": CHALLENGE, "callback": "shown"}
        code = json.loads(self.ask("", "/auth/v1/start", start))["location"].split("=")[1]
        machine = {"installation": str(uuid.uuid4()), "public_key": public_key}
        return str(json.loads(self.ask("", "/auth/v1/token", {"code": code, "verifier": VERIFIER, "name": "x", "machine": machine}))["token"])

    def relay(self) -> ThreadingHTTPServer:
        server = self

        class Relay(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                if self.path == "/sync/v1/events":
                    server.uploads.append((body, self.headers["annals-signature"]))
                status, answer = server.send(self.command, self.path, body, dict(self.headers))
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(answer)

            do_GET = do_POST

        return ThreadingHTTPServer(("127.0.0.1", 0), Relay)

    def record(self, machine: Home, relay: str, name: str) -> tuple[list[Upload], str]:
        """Has `machine` sync, and gives what it uploaded and its key."""
        machine.run("import")
        machine.run("login", f"{relay}/signin#{self.organisation(name).split('#')[1]}", "--email", f"{name}@example.test")
        self.uploads = []
        machine.run("sync", "on")
        return self.uploads, machine.run("devices")[0]["public_key"]

    def replay(self, tokens: list[str], uploads: list[Upload]) -> int:
        with ThreadPoolExecutor(len(tokens)) as pool:
            return sum(pool.map(lambda token: sum(int(self.ask(token, "/sync/v1/events", *it)) for it in uploads), tokens))


def report(name: str, ask: Callable[[], object], runs: int = REQUESTS) -> None:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        ask()
        times.append((time.perf_counter() - start) * 1000)
    print(f"{name}: median {statistics.median(times):.1f} ms, 95th percentile {sorted(times)[int(0.95 * runs)]:.1f} ms", flush=True)


def throughput(server: Server, machine: Home, relay: str, clients: int) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("make_corpus.py"), machine.folder, "--mb", "10"], check=True, stdout=subprocess.DEVNULL)
    machine.run("import", str(machine.folder))
    uploads, key = server.record(machine, relay, "busy")
    invite = machine.run("members", "invite", "--uses", str(clients))["link"]
    tokens = [server.enrol(invite, key) for _ in range(clients)]
    start = time.perf_counter()
    events = server.replay(tokens, uploads)
    seconds = time.perf_counter() - start
    expected = machine.run("usage")["totals"]["tokens"]
    assert all(json.loads(server.ask(token, "/api/v1/usage"))["totals"]["tokens"] == expected for token in tokens)
    print(f"{clients} clients, {len(uploads)} batches each: {events} events accepted and projected in {seconds:.1f} s, {events / seconds:.0f} a second", flush=True)


def approval(server: Server, machine: Home) -> None:
    reader = server.enrol(machine.run("members", "invite")["link"])
    email = json.loads(server.ask(reader, "/team/v1/me"))["email"]
    machine.run("share", "allow", "/")
    machine.run("share", "access", "full_replay")
    largest = max(machine.run("sync", "preview")["cards"]["busy"], key=lambda card: int(card["steps"]))

    def approve_and_view() -> None:
        replay = machine.run("share", "offer", largest["session"], email, "--yes")["replay"]
        assert b"Shared by" in server.ask(reader, f"/sessions/{replay}")

    report(f"from approving {largest['steps']} steps until the reader has the page", approve_and_view, 10)


def reading(server: Server, machine: Home, relay: str, organisations: int) -> None:
    folder = machine.folder / ".claude/projects/-home-dev-shop"
    folder.mkdir(parents=True)
    words = random.Random(1)
    for number in range(SESSIONS_EACH):
        at = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)).isoformat()
        text = " ".join(f"{words.getrandbits(24):x}" for _ in range(80)) + (" narwhal" if number == 100 else "")
        usage = {"input_tokens": 9, "output_tokens": 9}
        reply = {"id": f"m{number}", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage, "content": [{"type": "text", "text": text}]}
        rows = [("user", {"role": "user", "content": f"Fix the failing test {number}"}), ("assistant", reply)]
        common = {"sessionId": f"s{number}", "timestamp": at, "cwd": "/home/dev/shop"}
        lines = (json.dumps({"type": kind, "uuid": f"{kind}{number}", "message": message, **common}) + "\n" for kind, message in rows)
        (folder / f"s{number}.jsonl").write_text("".join(lines))
    uploads, key = server.record(machine, relay, "many")
    tokens = [server.enrol(server.organisation(f"place {number}"), key) for number in range(organisations)]
    for first in range(0, organisations, 10):
        server.replay(tokens[first : first + 10], uploads)

    print(f"{SESSIONS_EACH * organisations} sessions in {organisations} organisations")
    for name, path, rows_expected in [("list", "sessions", 50), ("search, rare word", "search?q=narwhal", 1), ("search, common phrase", "search?q=failing+test", 50)]:

        def ask(path: str = path, rows_expected: int = rows_expected) -> None:
            assert len(json.loads(server.ask(random.choice(tokens), f"/api/v1/{path}"))["items"]) == rows_expected

        report(f"  {name}", ask)


def card(dice: random.Random, member: int, days: int) -> dict[str, Any]:
    at = datetime.now(UTC) - timedelta(days=dice.randrange(days))
    models = dice.sample(["opus", "sonnet", "haiku"], dice.choice([1, 1, 2]))
    figures = {"prompts": 3, "tool_calls": 20, "input": 900, "output": 400, "cache_read": 9000, "cache_write": 90, "risky_commands": 1, "cost_usd": 0.5, "is_partial": False}
    return {
        "session": str(uuid.uuid4()), "digest": "", "access": "metadata_only", "agent": "claude-code", "title": "Fix the cart",
        "project": f"git.example/acme/project-{(member + dice.randrange(3)) % 40}", "branch": "main", "models": models,
        "status": "completed", "steps": 50, "started_at": at.isoformat(), "updated_at": at.isoformat(),
        "days": [{"day": str(at.date()), "model": model, "sessions": int(model == models[0]), **figures} for model in models],
    }  # fmt: skip


def team_usage(server: Server, members: int, days: int) -> None:
    owner, dice = server.enrol(server.organisation(f"over {days} days")), random.Random(days)
    place = {"organisation": json.loads(server.ask(owner, "/team/v1/me"))["organisations"][0]["organisation"]}
    invite = json.loads(server.ask(owner, "/team/v1/actions", {"action": "invite", "role": "member", "uses": members, "hours": 1, **place}))["link"]
    for member in range(members):
        token, cards = server.enrol(invite), [card(dice, member, days) for _ in range(CARDS_EACH)]
        server.ask(token, "/team/v1/actions", {"action": "choose", "choice": {"access": "metadata_only"}, **place})
        server.ask(token, "/team/v1/actions", {"action": "publish", "cards": cards, "withdrawn": [], **place})
    assert json.loads(server.ask(owner, "/team/v1/usage"))["totals"]["sessions"] == members * CARDS_EACH

    print(f"{members} members, {members * CARDS_EACH} sessions over {days} days")
    for name, path in [("usage, 30 days", "/team/usage"), ("usage, 90 days", "/team/usage?since=90d"), ("usage, all time", "/team/usage?since=1970-01"), ("sessions", "/team")]:
        report(f"  {name}", lambda path=path: server.ask(owner, path), 40)  # type: ignore[misc]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--annals", required=True, type=os.path.abspath)
    for name, default in [("--clients", 50), ("--organisations", 100), ("--members", 200)]:
        parser.add_argument(name, type=int, default=default, help="0 skips that part")
    given = parser.parse_args()

    with ExitStack() as stack:
        host, busy, many = (stack.enter_context(home(given.annals)) for _ in range(3))
        limits = ["--rate-limit", "1000000", "--sign-in-limit", "1000000"]
        command = [given.annals, "server", "--listen", "127.0.0.1:0", "--json", *limits]
        process = stack.enter_context(subprocess.Popen(command, env=host.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        stack.callback(process.terminate)
        assert process.stdout
        server = Server(host, int(json.loads(process.stdout.readline())["listen"].split(":")[1]))
        relay = server.relay()
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{relay.server_port}"
        if given.clients:
            throughput(server, busy, url, given.clients)
            approval(server, busy)
        if given.organisations:
            reading(server, many, url, given.organisations)
        for days in (365, 30) if given.members else ():
            team_usage(server, given.members, days)


if __name__ == "__main__":
    main()
