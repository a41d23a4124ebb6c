"""Runs the built-in agent against llama.cpp's server and a real model, in each of the three wire formats.

Run it in a network namespace of its own, as .ci/stages/providers does.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from model import Json
from scratch import Home, expect, scratch_home
from vendors import loopback_only

PORT, CONTEXT = 8123, 1024
URL = f"http://127.0.0.1:{PORT}"
WIRES = {"/v1/chat/completions": "openai-compatible", "/v1/messages": "anthropic", "/v1/responses": "openai"}
# So small a model makes a call only by copying one.
CALL = 'Repeat exactly:\n<tool_call>\n{"name": "read_file", "arguments": {"path": "cart.txt"}}\n</tool_call>'
AGENT = [
    "soulContent=Answer briefly.", "sovereignPrompt=true", "tools.systemRestrictToTools=read_file", "skillsConfig.enabled=false",
    "tools.excludedTools=agent,send_message,ask_user", "maxTokens=40", "sessionModel.maxIterations=2", "reliability.maxRetries=1",
    "sessionModel.compaction.summaryMaxTokens=16",
]  # fmt: skip


@contextmanager
def serving(server: Path, model: Path, home: Home) -> Iterator[None]:
    options = f"--host 127.0.0.1 --port {PORT} --ctx-size {CONTEXT} --parallel 1 --threads 1 --temp 0 --metrics --jinja".split()
    command = [str(server), "--model", str(model), "--chat-template-file", str(Path(__file__).with_name("chat.jinja")), *options]
    log = home.root / "server.log"
    with log.open("w") as file, subprocess.Popen(command, env=home.variables, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_ready():
                expect("the server is starting", (process.poll(), time.monotonic() < deadline), (None, True))
                time.sleep(0.2)
            yield
        except AssertionError:
            print(log.read_text()[-2000:])
            raise
        finally:
            process.kill()


def is_ready() -> bool:
    with suppress(OSError), urlopen(f"{URL}/health"):
        return True
    return False


def counted() -> tuple[int, int]:
    """The server's own count of the tokens that it has read anew, and written."""
    with urlopen(f"{URL}/metrics") as response:
        metrics = dict(line.split()[:2] for line in response.read().decode().splitlines())
    return int(metrics["llamacpp:prompt_tokens_total"]), int(metrics["llamacpp:tokens_predicted_total"])


def turn(home: Home, url: str, *words: str) -> tuple[int, list[Json]]:
    with home.start("run", "--json", "--timeout", "5m", "--base-url", f"{url}/v1", *words) as run:
        events = [json.loads(line) for line in run.communicate()[0].splitlines()]
    for event in events:
        if event["kind"] in ("assistant_spoke", "tool_called", "tool_finished", "turn_ended") or event.get("notice") == "api_error":
            print(f"    {event['kind']} {event.get('subject', '')} {event.get('text', '')!r:.200}", flush=True)
    return run.returncode, events


def texts(events: list[Json], kind: str) -> str:
    return "\n".join(it.get("text", "") for it in events if kind in (it["kind"], it.get("notice")))


def check(home: Home, provider: str) -> None:
    launch, before = ["--agent", "small", "--model", f"{provider}/small"], counted()
    status, events = turn(home, URL, *launch, "What is the capital of France?")
    expect("the reply", (status, "Paris" in texts(events, "assistant_spoke")), (0, True))
    # This makes no sense without the turn before it.
    status, events = turn(home, URL, "--resume", "last", "And of Italy?")
    expect("the follow-up", (status, "Rome" in texts(events, "assistant_spoke")), (0, True))
    tokens = events[-1]["session"]["tokens"]
    expect("the tokens", (before[0] + tokens["input"], before[1] + tokens["output"]), counted())
    expect("the server's cache was used", tokens["cache_read"] > 0, True)

    status, events = turn(home, URL, "--resume", "last", "walrus " * CONTEXT)
    errors = texts(events, "api_error")
    expect("an overflow is recognised", [it in errors for it in ("context size", "to make room", "Retry")], [True, True, False])
    status, events = turn(home, URL, *launch, "walrus " * CONTEXT)
    expect("and reported, when there is nothing to summarise", (status, "context size" in texts(events, "turn_ended")), (1, True))

    _, events = turn(home, URL, *launch, CALL)
    expect("the call's result", "walrus" in texts(events, "tool_finished"), True)
    responses = sum(it["kind"] == "model_responded" for it in events)
    expect("the server takes the result", (responses, texts(events, "api_error")), (2, ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("server", type=Path)
    parser.add_argument("model", type=Path)
    given = parser.parse_args()
    loopback_only()
    with scratch_home(given.annals) as home, serving(given.server, given.model, home):
        home.write("shop/cart.txt", "walrus\n")
        home.run("agents", "new", "small", *AGENT)
        for path, provider in WIRES.items():
            print(f"-- {path}", flush=True)
            check(home, provider)
        expect("the log is sound", home.json("verify")["ok"], True)


if __name__ == "__main__":
    main()
