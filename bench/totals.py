#!/usr/bin/env python3
"""Count the tokens in a home folder without Annals, and compare them with `annals usage`.

    totals.py HOME [--annals BIN]

It shares no code with the readers, and holds all the calls in memory. It knows Claude Code, Codex,
Gemini CLI, Copilot CLI and OpenCode's first database. HOME is only read: Annals imports it into a
scratch home. The exit status is 1 if a total differs.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

Record = dict[str, Any]


class Tokens(NamedTuple):
    """No token is in two fields."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def of(cls, usage: Record, *fields: str) -> "Tokens":
        return cls(*(usage.get(field) or 0 for field in fields))

    def without_cache_in_input(self) -> "Tokens":
        return self._replace(input=self.input - self.cache_read - self.cache_write)


def total(calls: Iterable[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*calls, strict=True)))


def part(record: Any, *path: str) -> Record:
    """The object at `path`, or an empty one."""
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record if isinstance(record, dict) else {}


def records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield part(json.loads(line.decode(errors="replace")))
            except ValueError:
                continue


def claude_code(home: Path) -> Iterable[Tokens]:
    """Every row of a response repeats its usage, in the transcript, in forks and in the parent's progress rows."""
    calls: dict[tuple[object, ...], Tokens] = defaultdict(Tokens)
    calls_of_agent: dict[str, set[tuple[object, ...]]] = defaultdict(set)
    closing_reports: list[tuple[str, Tokens]] = []

    def tokens(usage: Record) -> Tokens:
        return Tokens.of(usage, "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

    for path in home.glob(".claude/projects/**/*.jsonl*"):
        prompt = None
        for row in records(path):
            agent = row.get("agentId") or part(row, "data").get("agentId")
            row = part(row, "data", "message") if row.get("type") == "progress" else row
            if row.get("type") == "user":
                prompt = row.get("uuid")
            if usage := part(row, "toolUseResult", "usage"):
                closing_reports.append((row["toolUseResult"].get("agentId"), tokens(usage)))
            if unlisted := part(row, "attachment", "came"):
                calls[(unlisted.get("requestId"),)] = tokens(part(unlisted, "usage"))
            if usage := part(row, "message", "usage"):
                name = str(row["message"].get("id"))
                # A gateway may give every response the same id.
                key = (name,) if row.get("requestId") or name.startswith(("msg_01", "msg_bdrk", "msg_vrtx")) else (name, prompt)
                calls[key] = max(calls[key], tokens(usage), key=sum)
                calls_of_agent[str(agent)].add(key)
                extras = [it for it in usage.get("iterations") or [] if it.get("type") in ("advisor_message", "compaction")]
                calls.update({(*key, number): tokens(extra) for number, extra in enumerate(extras)})

    # Only the parent has the final output count of a sub-agent's last call.
    for agent, final in closing_reports:
        for call in calls_of_agent[agent]:
            if calls[call]._replace(output=final.output) == final:
                calls[call] = max(calls[call], final, key=sum)
                break
    return calls.values()


def codex(home: Path) -> Iterable[Tokens]:
    """Newer files have a record of each call. In older ones, a call counts when the running total moves."""
    calls: dict[tuple[object, ...], Tokens] = {}

    def tokens(usage: Record) -> Tokens:
        fields = "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"
        return Tokens.of(usage, *fields).without_cache_in_input()

    for path in home.glob(".codex/*sessions/**/*.jsonl"):
        turn, previous, has_records = path.name, Tokens(), False
        for line in records(path):
            payload = part(line, "payload")
            # A fork replays its parent's turns under their own ids.
            turn = payload.get("turn_id") or turn
            if line.get("type") == "token_usage_record":
                has_records, used = True, tokens(part(payload, "usage"))
                calls[payload.get("response_id"), used] = used
            elif not has_records and (usage := part(payload, "info", "total_token_usage")) and tokens(usage) != previous:
                now, last = tokens(usage), tokens(part(payload, "info", "last_token_usage"))
                # The growth also includes an interrupted call. A first total may be inherited, and one may restart.
                growth = Tokens(*(after - before for after, before in zip(now, previous, strict=True)))
                calls[turn, now] = growth if any(previous) and now != last and min(growth) >= 0 else last
                previous = now
    return calls.values()


def gemini(home: Path) -> Iterable[Tokens]:
    """A message is written again under its id as it grows."""
    calls: dict[str, Tokens] = {}
    for path in home.glob(".gemini/tmp/*/chats/**/*.json*"):
        for record in records(path) if path.suffix == ".jsonl" else [json.loads(path.read_bytes())]:
            for message in [record, *record.get("messages", []), *part(record, "$set").get("messages", [])]:
                if usage := part(message, "tokens"):
                    besides = Tokens.of(usage, "tool", "thoughts")
                    calls[message["id"]] = total([Tokens.of(usage, "input", "output", "cached").without_cache_in_input(), besides])
    return calls.values()


def copilot(home: Path) -> Iterator[Tokens]:
    """A launch has a record of each call, or totals at its shutdown, or only the output of each response."""

    def tokens(usage: Record) -> Tokens:
        return Tokens.of(usage, "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens").without_cache_in_input()

    for path in home.glob(".copilot/session-state/*/events.jsonl"):
        settled, recorded, outputs = Tokens(), list[Tokens](), list[Tokens]()
        for event in records(path):
            kind, data = event.get("type"), part(event, "data")
            if kind == "session.usage_record":
                recorded.append(tokens(part(data, "usage")))
            elif kind == "assistant.message":
                outputs.append(Tokens(output=data.get("outputTokens") or 0))
            elif kind == "session.shutdown":
                stated = total(tokens(part(model, "usage")) for model in part(data, "modelMetrics").values())
                # After a resume, some versions carry their totals on and others start again.
                is_carried_on = stated.output >= settled.output + total(recorded or outputs).output
                settled, recorded, outputs = stated if is_carried_on else total([settled, stated]), [], []
        yield from [settled, *(recorded or outputs)]


def opencode(home: Path) -> Iterable[Tokens]:
    """A fork copies messages under new ids, but with their times."""
    calls: dict[tuple[int, Tokens], Tokens] = {}
    for path in home.glob(".local/share/opencode/opencode.db"):
        with tempfile.TemporaryDirectory() as folder:
            # Even a reader writes beside a database that has a write-ahead log.
            for file in path.parent.glob(f"{path.name}*"):
                Path(folder, file.name).write_bytes(file.read_bytes())
            with closing(sqlite3.connect(Path(folder, path.name))) as database:
                messages = database.execute("select time_created, data from message").fetchall()
        for created, data in messages:
            usage = part(json.loads(data), "tokens")
            used = Tokens.of(usage | part(usage, "cache"), "input", "output", "read", "write")
            if usage.get("total") != sum(used):
                used = used._replace(output=used.output + usage.get("reasoning", 0))
            calls[created, used] = used
    return calls.values()


COUNTERS: dict[str, Callable[[Path], Iterable[Tokens]]] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
}


def reported_by(annals: str, home: Path) -> dict[str, Record]:
    with tempfile.TemporaryDirectory() as scratch:
        env = {"HOME": scratch, "ANNALS_AUTO_IMPORT": "0"} | {k: v for k, v in os.environ.items() if k in ("PATH", "ANNALS_PG_BIN")}

        def run(*arguments: str) -> bytes:
            return subprocess.run([annals, *arguments], env=env, cwd=scratch, check=True, stdout=subprocess.PIPE).stdout

        try:
            run("import", str(home))
            return {agent: json.loads(run("usage", "--agent", agent, "--json"))["totals"] for agent in COUNTERS}
        finally:
            run("db", "stop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=lambda path: Path(path).resolve())
    parser.add_argument("--annals", type=os.path.abspath, help="without it, only the counts are printed")
    args = parser.parse_args()

    def show(agent: str, tokens: Iterable[object], note: str = "") -> None:
        print(f"{agent:12}{''.join(f'{figure:>14}' for figure in tokens)}  {note}".rstrip())

    reported = reported_by(args.annals, args.home) if args.annals else {}
    show("agent", Tokens._fields)
    differs = False
    for agent, count in COUNTERS.items():
        counted = total(count(args.home))
        theirs = Tokens(**reported[agent]["tokens"]) if reported else counted
        if theirs != counted:
            differs = True
            show(agent, counted, "DIFFERS")
            show("  Annals", theirs, reported[agent]["accuracy"])
        elif any(counted):
            show(agent, counted, f"same in Annals ({reported[agent]['accuracy']})" if reported else "")
    sys.exit(differs)


if __name__ == "__main__":
    main()
