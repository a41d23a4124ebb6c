"""Replays captured output of the vendors' CLIs through `annals run`, and compares it with the known answers.

FOLDER has a folder per agent, with truth.json, and streams in stdout/ and acp/.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scratch import Home, expect, scratch_home

Json = dict[str, Any]
AGENTS = ["claude-code", "codex", "gemini", "copilot", "opencode"]
NOT_COMPLETED = {
    "api-fatal": "failed",
    "api-error": "failed",
    "kill": "failed",
    "claude-code interrupt": "interrupted",
    "claude-code interrupt-stream": "interrupted",
    # Its stream cannot be told from that of a kill.
    "codex interrupt": "failed",
    "codex interrupt-stream": "failed",
    "opencode denied": "interrupted",
}
OUTCOMES = {"ok": "ok", "error": "failed", "nonzero_exit": "failed", "denied": "refused", "rejected": "refused"}


def lines_of(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_bytes().split(b"\n") if line.strip()]


def replay(home: Home, command: list[str], output: str) -> tuple[list[Json], Json]:
    home.configure({"agents.custom": {"replay": {"command": command, "output": output}}})
    events = []
    with home.start("run", "--json", "--wait", "--timeout", "1m", "--agent", "replay", "Replay", quietly=True) as run:
        assert run.stdout
        for line in run.stdout:
            events.append(json.loads(line))
            if events[-1]["kind"] == "permission_asked":
                home.run("agents", "answer", events[-1]["session"], "deny" if events[-1]["subject"].startswith("rm ") else "allow")
    expect("the runs that ended", len(of_kind(events, "run_ended")), 1)
    [ended] = of_kind(events, "run_ended")
    expect("the exit status", run.returncode, int(ended["outcome"] != "completed"))
    expect("unreadable lines", [it for it in events if " printed: " in it.get("text", "")[:30]], [])
    return events, ended


def of_kind(events: list[Json], kind: str) -> list[Json]:
    return [event for event in events if event["kind"] == kind]


def total(usages: list[Json]) -> list[int]:
    def output(usage: Json) -> int:
        return int(usage["output"] if "output" in usage else usage["output_visible"] + usage["reasoning"])

    parts = [(it["input" if "input" in it else "input_uncached"], output(it), it["cache_read"], it["cache_write"]) for it in usages]
    return [sum(part[kind] for part in parts) for kind in range(4)]


def check_stdout(home: Home, agent: str, file: Path, truth: Json) -> None:
    [run] = [it for it in truth["runs"] if it["scenario"] == file.stem]
    vendor_id = run.get("session") or run["session_id"]
    ending = "kill -9 $$" if run["exit_code"] < 0 else f"exit {run['exit_code']}"
    events, ended = replay(home, ["sh", "-c", f'cat "$0"; {ending}', str(file)], agent)
    outcome = NOT_COMPLETED.get(f"{agent} {file.stem}") or NOT_COMPLETED.get(file.stem, "completed")
    expect("the outcome", ended["outcome"], outcome)
    expect("the session", of_kind(events, "run_identified")[0]["subject"], vendor_id)

    [session] = [it for it in truth["sessions"] if vendor_id == (it.get("id") or it["session_id"])]
    tokens = total([it["tokens"] for it in of_kind(events, "usage_reported")])
    is_whole_session = len(session["scenarios"]) == 1
    results = {it["call"]: it["outcome"] for it in of_kind(events, "tool_finished")}
    if agent == "claude-code":
        # A kill leaves no result, and a stream that was cut was never counted.
        if file.stem not in ("kill", "interrupt-stream"):
            expect("the tokens", tokens, total([run["tokens_served"]]))
        if is_whole_session:
            found = [(call, "ok" if outcome == "ok" else "failed") for call, outcome in results.items()]
            expect("the calls", sorted(found), sorted((it["id"], it["result"]) for it in session["tool_calls"]))
    elif agent == "codex":
        # Its figure is the thread's, which has a fork's parent and lacks sub-agents.
        if is_whole_session and outcome == "completed" and not session["parent"]:
            expect("the tokens", tokens, total([session["tokens"]]))
        calls = [inner for call in session["tool_calls"] for inner in call.get("nested", [call])]
        ran = [it["subject"] for it in of_kind(events, "tool_called") if it["action"] == "run_command"]
        expect("commands that never ran", set(ran) - {it.get("command") for it in calls}, set())
        if is_whole_session:
            expect("commands missed", {it["command"] for it in calls if "command" in it and it["result"] == "ok"} - set(ran), set())
    elif is_whole_session:
        check_session(agent, session, truth, events, tokens)
    # In `risky` a shell command deletes a file, of which no stream tells.
    if is_whole_session and agent in ("claude-code", "codex") and file.stem != "risky":
        expect("the files", {it["subject"] for it in of_kind(events, "file_changed")}, set(session["files_changed"]))


def check_session(agent: str, session: Json, truth: Json, events: list[Json], tokens: list[int] | None) -> None:
    replies = [it["text"] for it in session["responses"] if it.get("text")]
    cut_short = [it for it in of_kind(events, "assistant_spoke") if it["text"] not in replies]
    expect("the replies", sorted(it["text"] for it in of_kind(events, "assistant_spoke") if it not in cut_short), sorted(replies))
    expect("replies that were cut short", len(cut_short), len(session["interrupted_responses"]))
    # Gemini's stream does not say that a command failed.
    outcomes = {**OUTCOMES, "nonzero_exit": "ok"} if agent == "gemini" else OUTCOMES
    found = {it["call"].split("__")[-1]: it["outcome"] for it in of_kind(events, "tool_finished")}
    expect("the calls", found, {it["id"]: outcomes[it["outcome"]] for it in session["tool_calls"]})
    if tokens is not None and agent != "copilot":
        children = [it for it in truth["sessions"] if it["parent_id"] == session["session_id"] and agent == "gemini"]
        expect("the tokens", tokens, total([it["tokens"]["total"] for it in [session, *children]]))


def turns(file: Path) -> Iterator[list[Json]]:
    """Each prompt's messages, after those that open the session."""
    messages = lines_of(file)
    starts = [index for index, it in enumerate(messages) if it["msg"].get("method") == "session/prompt"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield messages[: starts[0]] + messages[start:end]


def check_acp(home: Home, agent: str, folder: Path, truth: Json) -> None:
    events = []
    home.run("policy", "add", "ask", "rm")
    runs = [it for it in truth["runs"] if it["transport"] == "acp"]
    for run in runs:
        for turn, stop in zip(turns(folder / f"{run['scenario']}.jsonl"), run["stop_reasons"], strict=True):
            script = home.write("turn.json", json.dumps(turn))
            told, ended = replay(home, [sys.executable, str(Path(__file__).resolve()), "--play", str(script)], "acp")
            prompt = next(it["msg"] for it in turn if it["msg"].get("method") == "session/prompt")
            outcome = {"end_turn": "completed", "cancelled": "interrupted"}.get(str(stop), "failed")
            if "every comment" in json.dumps(prompt):
                outcome = "failed"
            elif "Delete" in json.dumps(prompt) and agent != "gemini":
                outcome = "interrupted"
            expect(f"the outcome of {prompt['params']['prompt']}", ended["outcome"], outcome)
            events += told
    [session] = [it for it in truth["sessions"] if it["session_id"] == runs[0]["session_id"]]
    check_session(agent, session, truth, events, None)


def play(script: Path) -> None:
    """The agent's side of a captured turn, under the ids that Annals gives its requests."""
    ids: dict[int, tuple[object, str]] = {}
    session = None
    for line in json.loads(script.read_text()):
        message = line["msg"]
        if line["dir"] == "agent_to_client":
            if "method" not in message:
                message["id"], method = ids[message["id"]]
                if method == "session/load":
                    message["result"] = {**(message["result"] or {}), "sessionId": session}
            print(json.dumps(message), flush=True)
        elif "id" in message:
            session = message.get("params", {}).get("sessionId", session)
            heard = json.loads(sys.stdin.readline())
            if "method" in message:
                ids[message["id"]] = heard["id"], message["method"]
            else:
                expect("the answer", heard.get("result"), message.get("result"))


def main() -> None:
    if sys.argv[1:2] == ["--play"]:
        return play(Path(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    faults = checked = 0
    with scratch_home(given.annals) as home:
        for agent in AGENTS:
            folder = given.folder.resolve() / agent
            truth = json.loads((folder / "truth.json").read_text())
            for stream in [*sorted(folder.glob("stdout/*.jsonl")), *folder.glob("acp")]:
                streams = len(list(stream.glob("*.jsonl"))) if stream.is_dir() else 1
                checked += streams
                try:
                    (check_acp if stream.is_dir() else check_stdout)(home, agent, stream, truth)
                except AssertionError as fault:
                    faults += streams
                    print(f"{agent} {stream.name}: {fault}")
    print(f"{checked - faults} of {checked} streams read as they should.")
    sys.exit(1 if faults or not checked else 0)


if __name__ == "__main__":
    main()
