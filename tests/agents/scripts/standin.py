"""A stand-in for a CLI. It plays the script in $STANDIN_SCRIPTS/PROMPT.json, and notes how it was started.

A step is {"print": JSON or text}, {"raw": text with no line end}, {"stderr": text, "times": N},
{"exit": N}, {"sh": command}, {"await": file}, or {"call": command}, which asks leave to run that.
With `acp` among its arguments it speaks ACP, {"say": text} is a reply, and {"request": method}
sends {"params"} and waits for the answer, which is kept in PROMPT.answers.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SCRIPTS = Path(os.environ["STANDIN_SCRIPTS"])
WORDS = sys.argv[1:]


def emit(line: object) -> None:
    print(line if isinstance(line, str) else json.dumps(line), flush=True)


def steps(message: str, **notes: object) -> list[Json]:
    name = message.split()[0]
    started = {"words": WORDS, "message": message, "folder": str(Path.cwd()), "variables": dict(os.environ), **notes}
    if "CURSOR_CONFIG_DIR" in os.environ:
        started["settings"] = json.loads(Path(os.environ["CURSOR_CONFIG_DIR"], "cli-config.json").read_text())
    (SCRIPTS / f"{name}.started").write_text(json.dumps(started))
    script: list[Json] = json.loads((SCRIPTS / f"{name}.json").read_text())
    return script


def play(step: Json) -> None:
    if "print" in step:
        emit(step["print"])
    elif "raw" in step:
        print(step["raw"], end="", flush=True)
    elif "stderr" in step:
        for _ in range(step.get("times", 1)):
            print(step["stderr"], file=sys.stderr, flush=True)
    elif "sh" in step:
        subprocess.run(step["sh"], shell=True, check=True)
    elif "await" in step:
        while not (SCRIPTS / step["await"]).exists():
            time.sleep(0.02)
    elif "exit" in step:
        sys.exit(step["exit"])


def hooked(step: Json) -> None:
    """A call as Claude Code makes it."""
    call, given = str(uuid.uuid4()), {"command": step["call"]}
    emit({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": call, "name": "Bash", "input": given}]}})
    hook = json.loads(WORDS[WORDS.index("--settings") + 1])["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    payload = json.dumps({"tool_name": "Bash", "tool_input": given, "tool_use_id": call})
    said = subprocess.run(hook, shell=True, input=payload, capture_output=True, text=True, check=True).stdout
    verdict = json.loads(said)["hookSpecificOutput"]
    result = {"tool_use_id": call, "is_error": verdict["permissionDecision"] != "allow"}
    emit({"type": "user", "message": {"content": [{"type": "tool_result", "content": verdict["permissionDecisionReason"], **result}]}})


def acp() -> None:
    session, heard = str(uuid.uuid4()), []

    def send(**message: object) -> None:
        emit({"jsonrpc": "2.0", **message})

    def update(kind: str, /, **fields: object) -> None:
        send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})

    def ask(command: str) -> None:
        call = {"toolCallId": str(uuid.uuid4()), "title": "Run it", "kind": "execute", "rawInput": {"command": command}}
        update("tool_call", **call)
        options = [{"optionId": it, "name": it, "kind": it} for it in ("allow_always", "reject_once", "allow_once")]
        send(id=0, method="session/request_permission", params={"sessionId": session, "toolCall": call, "options": options})
        answer = next(it for it in map(json.loads, sys.stdin) if "result" in it)["result"]["outcome"]
        status = "completed" if answer.get("optionId") == "allow_once" else "failed"
        update("tool_call_update", toolCallId=call["toolCallId"], status=status)

    for request in map(json.loads, sys.stdin):
        method, given = request["method"], request.get("params", {})
        heard.append([method, given.get("modelId")])
        result: Json = {}
        if method == "initialize":
            result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        elif method == "session/new":
            result = {"sessionId": session}
        elif method == "session/load":
            session = given["sessionId"]
            update("agent_message_chunk", content={"type": "text", "text": "Replayed"})
        elif method == "session/prompt":
            for step in steps(given["prompt"][0]["text"], heard=heard):
                if "say" in step:
                    update("agent_message_chunk", content={"type": "text", "text": step["say"]})
                elif "request" in step:
                    send(id=0, method=step["request"], params=step["params"])
                    with (SCRIPTS / f"{given['prompt'][0]['text'].split()[0]}.answers").open("a") as answers:
                        answers.write(sys.stdin.readline())
                elif "call" in step:
                    ask(step["call"])
                else:
                    play(step)
            result = {"stopReason": "end_turn"}
        if "id" in request:
            send(id=request["id"], result=result)


def main() -> None:
    if WORDS in (["--version"], ["--help"]) or "app-server" in WORDS:
        emit("stand-in 1.2.3")
    elif "acp" in WORDS or "--acp" in WORDS:
        acp()
    else:
        for step in steps(sys.stdin.read() or WORDS[-1]):
            (hooked if "call" in step else play)(step)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
