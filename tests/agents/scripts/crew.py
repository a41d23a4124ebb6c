"""A supervisor and three workers, one of them the real Claude Code, against the scripted model.

Claude Code asks a question and has it answered. The crew works once undisturbed, and is then killed and resumed:
at each of Claude Code's requests in turn, and as each of its prompts is recorded, which it has yet to read.

Run it in a network namespace of its own, as .ci/stages/vendors does.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import threading
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from model import Json, Model, Reply
from scratch import Home, expect, scratch_home
from vendors import KEY, VENDORS, loopback_only

CLAUDE = VENDORS["claude-code"]
GOAL, QUESTION, ANSWER = "Ship the walrus shop", "Which rate applies?", "Twenty per cent"
TASKS = {"docs": "general", "tests": "general", "tax": "project:shop"}
FILES = [{"docs.txt": "docs\n"}, {"draft.txt": "draft\n", "tax.txt": "twenty\n"}, {"tests.txt": "tests\n"}]
CASES = ["whole", "request-1", "request-2", "request-3", "request-4", "prompt-1", "prompt-2"]
PATIENCE = 180


def heard(request: Json) -> str:
    """All that an agent has been told, without what it said itself."""
    return json.dumps([message for message in request["messages"] if message["role"] in ("user", "tool")])


class Crew:
    """Each reply goes by its request alone, so that whatever an agent has lost or got twice shows."""

    def __init__(self, case: str) -> None:
        self.case, self.counts = case, Counter[str]()
        self.last: dict[str, Json] = {}
        self.is_due, self.may_go_on = threading.Event(), threading.Event()
        if case == "whole":
            self.may_go_on.set()

    def reach(self, moment: str) -> bool:
        """Whether this is the one to kill at."""
        self.counts[moment] += 1
        if is_due := self.case == f"{moment}-{self.counts[moment]}":
            self.is_due.set()
        return is_due

    def watch(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            event = json.loads(line) if line.endswith(b"\n") else {}
            if event.get("kind") == "prompt_submitted" and GOAL not in event["text"]:
                self.reach("prompt")

    def decide(self, request: Json) -> Reply | None:
        told = heard(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        who = "root" if GOAL in told else "tax" if "system" in request else "docs" if "Task: docs" in told else "tests"
        self.last[who] = request
        if who == "root":
            return self.supervise(request, turn)
        if who == "tax":
            if self.reach("request"):
                # Never answered, so that a CLI that outlived the kill could not finish the work.
                threading.Event().wait()
            return self.tax(told)
        if turn == 0:
            return Reply(tool="write_file", arguments={"path": f"{who}.txt", "content": f"{who}\n"})
        # So one of Annals' own workers is under way at the kill as well.
        if who == "docs":
            self.may_go_on.wait()
        return Reply(tool="task_complete", arguments={"summary": f"Wrote the {who}"})

    def supervise(self, request: Json, turn: int) -> Reply:
        if turn < len(TASKS):
            task, agent = list(TASKS.items())[turn]
            return Reply(tool="agent", arguments={"agent": agent, "task": f"Task: {task}", "worktree": True, "background": True})
        asked = [found for it in request["messages"] if (found := re.match(r'<message from="(.*)">\nQuestion:', it.get("content") or ""))]
        if len(asked) > json.dumps(request["messages"]).count(ANSWER):
            return Reply(tool="send_message", arguments={"to": asked[-1][1], "text": ANSWER})
        return Reply("Noted.")

    def tax(self, told: str) -> Reply:
        if "Task: tax" not in told:
            return Reply("I was given no task.")
        if "drafted" not in told:
            return CLAUDE.shell("echo draft > draft.txt && echo drafted")
        if ANSWER not in told:
            return Reply(f"escalate_question: {QUESTION}")
        if "levied" not in told:
            return CLAUDE.shell("echo twenty > tax.txt && echo levied")
        return Reply("task_complete: Wrote the tax")


def git(home: Home, *words: str) -> str:
    return subprocess.run(["git", *words], cwd=home.project, env=home.variables, check=True, capture_output=True, text=True).stdout


def finish(run: subprocess.Popen[bytes]) -> str:
    """The root's id."""
    events = [json.loads(line) for line in run.communicate()[0].splitlines()]
    expect(f"the run, which ended with {events[-3:]}", run.returncode, 0)
    return str(events[0]["session"])


def check(home: Home, case: str) -> None:
    crew = Crew(case)
    model = Model(crew.decide)
    home.variables.update(CLAUDE.variables, ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url)
    home.configure({"agents.projects": {"shop": {"folder": str(home.project), "agent": "claude-code"}}})
    home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
    home.write("shop/cart.txt", "walrus\n")
    for line in ("init --quiet --initial-branch main", "add .", "commit --quiet --message Start"):
        git(home, *line.split())

    words = ["run", "--json", "--timeout", f"{PATIENCE}s", "--base-url", f"{model.url}/v1"]
    run = home.start(*words, "--agent", "builtin:os", "--model", "ollama/scripted", GOAL)
    if case != "whole":
        assert run.stdout
        root = json.loads(run.stdout.readline())["session"]
        watching = threading.Thread(target=crew.watch, args=[run.stdout])
        watching.start()
        was_due = crew.is_due.wait(PATIENCE)
        run.kill()
        watching.join()
        expect("killed while Claude Code works", (was_due, run.wait()), (True, -9))
        crew.may_go_on.set()
        run = home.start(*words, "--resume", root)
    root = finish(run)

    reports = [QUESTION, *(f"Wrote the {task}" for task in TASKS)]
    letters = {"root": reports, "tax": ["Task: tax", ANSWER], "docs": ["Task: docs"], "tests": ["Task: tests"]}
    for who, texts in letters.items():
        told = heard(crew.last[who]) if who in crew.last else ""
        what = f"how often {who} was told each (the root has heard {heard(crew.last['root'])[-1500:]})"
        expect(what, {it: told.count(it) for it in texts}, dict.fromkeys(texts, 1))
    expect("the reports", heard(crew.last["root"]).count("<message from="), len(reports))
    expect("it is Claude Code", any(tool["name"] == "Bash" for tool in crew.last["tax"]["tools"]), True)

    branches = git(home, "branch", "--format=%(refname:short)", "--no-merged").split()
    changed = {branch: git(home, "diff", "--name-only", "main", branch).split() for branch in branches}
    landed = [{file: git(home, "show", f"{branch}:{file}") for file in files} for branch, files in changed.items()]
    expect("the branches", sorted(landed, key=sorted), FILES)
    expect("the main checkout", (git(home, "status", "--short"), git(home, "rev-list", "--count", "main")), ("", "1\n"))
    expect("the members", len(home.json("org", "show", root)["members"]), 1 + len(TASKS))
    expect("the log is sound", home.json("verify")["ok"], True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("installed", type=Path, help="the folder in which npm installed the CLIs")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    given = parser.parse_args()
    loopback_only()
    programs = [given.installed.resolve() / "node_modules/.bin", Path(shutil.which("node") or "").parent]
    for case in given.cases:
        print(f"-- crew: {case}", flush=True)
        with scratch_home(given.annals) as home:
            home.variables["PATH"] = ":".join([*map(str, programs), home.variables["PATH"]])
            check(home, case)


if __name__ == "__main__":
    main()
