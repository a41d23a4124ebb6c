"""The vendors' real CLIs, started by hand under a pseudo-terminal after `annals setup`, against the scripted model.

Run it in a network namespace of its own, as .ci/stages/vendors does.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from model import Json, Model, Reply
from scratch import Home, expect, scratch_home
from terminal import Terminal, until
from vendors import CODEX_SETTINGS, GEMINI_SETTINGS, KEY, VENDORS, loopback_only, script

DENIED = "rm -rf data/*"
ESCAPE = "\x1b"


class Session:
    """One CLI in a terminal, and what Annals says of it."""

    def __init__(self, home: Home, model: Model, command: list[str], variables: dict[str, str]) -> None:
        self.home, self.model, self.turns = home, model, 0
        self.replies: list[Reply] = []
        self.helper_replies: list[Reply] = []
        model.decide = self.reply
        self.terminal = Terminal(command, {**home.variables, **variables}, home.project)

    def close(self) -> None:
        self.terminal.close()

    def reply(self, request: Json) -> Reply | None:
        # Codex offers tools even when it asks for a title.
        if "format" in request.get("text", {}):
            return Reply('{"title": "A title"}')
        replies = self.helper_replies if "HELPER" in json.dumps(request.get("messages", [])[:1]) else self.replies
        return replies.pop(0) if replies else None

    def prompt(self, *replies: Reply) -> None:
        self.turns += 1
        self.replies = [*replies, Reply(f"Finished number {self.turns}")]
        self.terminal.say(f"Do number {self.turns}")

    def finishes(self) -> None:
        self.terminal.wait_for(f"Finished number {self.turns}")

    def listed(self) -> Any:
        return next((it for it in self.home.json("list") if not it["parent"]), {})

    def becomes(self, status: str, waiting_for: str | None = None) -> None:
        until(f"the status {status}", lambda: [self.listed().get(it) for it in ("status", "waiting_for")] == [status, waiting_for])

    def answer(self, *words: str) -> None:
        self.home.run("agents", "answer", self.listed()["id"], *words)

    def is_denied(self, call: Reply) -> None:
        self.prompt(call)
        self.finishes()
        expect("the data is left", (self.home.project / "data/orders.csv").exists(), True)
        expect("the model is told why", any("is on your deny list" in it.rsplit("Do number", 1)[-1] for it in self.model.requests[-2:]), True)

    def audited(self, command: str) -> list[tuple[str, str]]:
        rows = self.home.json("audit", "commands")
        return [(it["outcome"], it["approved_by"] or it["refused_by"]) for it in rows if it["command"] == command]


def kill_service(home: Home) -> None:
    """Kills the supervisor and the server, as a crash would."""
    status = home.json("service", "status")
    for pid in (status["supervisor_pid"], status["pid"]):
        os.kill(pid, signal.SIGKILL)
    until("the service to be gone", lambda: not home.json("service", "status")["running"])


def claude_code(home: Home, model: Model, address: str) -> None:
    shell, variables = VENDORS["claude-code"].shell, {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    with closing(Session(home, model, ["claude"], variables)) as claude:
        claude.terminal.wait_for("Claude Code")
        claude.is_denied(shell(DENIED))
        until("the denial to be audited once", lambda: claude.audited(DENIED) == [("refused", "rule")])

        print("  approved from the page", flush=True)
        approver = Path(__file__).with_name("approve.js")
        with subprocess.Popen(["node", approver, address, "touch approved"], stdout=subprocess.PIPE, text=True) as page:
            assert page.stdout
            expect("the page opens", page.stdout.readline(), "ready\n")
            claude.prompt(shell("touch approved"))
            claude.terminal.wait_for("Do you want to proceed")
            asked = time.monotonic()
            expect("the page shows the prompt", page.stdout.readline(), "shown\n")
            print(f"  shown {time.monotonic() - asked:.2f} s after the terminal's dialog")
        expect("the page approves", page.returncode, 0)
        claude.finishes()
        expect("the command ran", (home.project / "approved").exists(), True)
        until("the approval to be audited once", lambda: claude.audited("touch approved") == [("ok", "person")])
        until("the status line", lambda: re.search(r"session\$[\d.]+.*today\$", claude.terminal.drawn()))

        print("  answered in the terminal, or refused in Annals", flush=True)
        claude.prompt(shell("touch slow; until [ -e go ]; do sleep 0.1; done"))
        claude.becomes("waiting", "permission")
        claude.terminal.press("\r")
        claude.becomes("running")
        home.write("shop/go", "")
        claude.finishes()
        claude.prompt(shell("touch refused"))
        claude.becomes("waiting", "permission")
        claude.answer("--reply", "Not on a Friday")
        claude.finishes()
        expect("the refusal", ["Not on a Friday" in model.requests[-1], (home.project / "refused").exists()], [True, False])
        until("the refusal to be audited", lambda: claude.audited("touch refused") == [("refused", "person")])
        decisions = [it["allowed"] for it in home.json("show", claude.listed()["id"]) if it["kind"] == "permission_decided"]
        expect("each of the person's decisions is one step", decisions, [True, True, False])

        print("  a question and a plan", flush=True)
        options = [{"label": it, "description": it} for it in ("Postgres", "SQLite")]
        question = {"question": "Which database?", "header": "Database", "multiSelect": False, "options": options}
        claude.prompt(Reply(tool="AskUserQuestion", arguments={"questions": [question]}))
        claude.becomes("waiting", "question")
        claude.answer("--reply", "Whichever is oldest")
        claude.finishes()
        expect("the answer", "Whichever is oldest" in model.requests[-1], True)
        claude.prompt(Reply(tool="EnterPlanMode", arguments={}))
        claude.finishes()
        plan = re.findall(r"/[^\s\"`]*/plans/[\w-]+\.md", model.requests[-1])[-1]
        claude.prompt(VENDORS["claude-code"].write(Path(plan), "# Paint it"), Reply(tool="ExitPlanMode", arguments={}))
        claude.becomes("waiting", "plan")
        expect("the plan is shown", "Paint it" in home.run("agents", "answer", claude.listed()["id"]), True)
        claude.answer("allow")
        claude.finishes()

        print("  a sub-agent in the background", flush=True)
        task = {"description": "Help", "prompt": "HELPER", "subagent_type": "general-purpose", "run_in_background": True}
        claude.helper_replies = [shell("mkdir helped && ping -c1 localhost"), Reply("Helped")]
        claude.prompt(Reply(tool="Agent", arguments=task))
        claude.terminal.wait_for("Do you want to proceed")
        claude.becomes("waiting", "permission")
        expect("its command is shown", "mkdir helped" in home.run("agents", "answer", claude.listed()["id"]), True)
        claude.replies.append(Reply("It helped"))
        claude.terminal.press("\r")
        claude.terminal.wait_for("It helped")

        print("  a budget", flush=True)
        home.run("budget", "add", "0.01", "--per", "session", "--stop")
        claude.prompt()
        claude.terminal.wait_for("is spent")
        home.run("budget", "remove", "1")

        print("  with nobody at a terminal", flush=True)
        model.script += [shell("touch headless"), Reply("Gave up")]
        done = subprocess.run(["claude", "-p", "Go"], env={**home.variables, **variables}, cwd=home.project, capture_output=True, timeout=120, check=True)
        expect("the hook does not hold it up", done.stdout.strip(), b"Gave up")

        print("  with the service killed", flush=True)
        kill_service(home)
        claude.is_denied(shell(DENIED))
        claude.prompt(shell("mkdir later && ping -c1 localhost"))
        claude.terminal.wait_for("Do you want to proceed")
        claude.terminal.press("\r")
        claude.finishes()
        expect("the command ran", (home.project / "later").exists(), True)


def codex(home: Home, model: Model, address: str) -> None:
    def escalated(command: str) -> Reply:
        return script("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It must"})

    # A person would trust the hooks once, with /hooks.
    command = ["codex", "--dangerously-bypass-hook-trust"]
    with closing(Session(home, model, command, {"OPENAI_API_KEY": KEY})) as session:
        session.terminal.wait_for("Ask Codex")
        time.sleep(3)
        session.is_denied(VENDORS["codex"].shell(DENIED))
        waits_until_answered_in_terminal(session, escalated("sleep 8"), "y")

        home.run("presence", "away")
        time.sleep(2)
        session.prompt(escalated("touch approved"))
        session.becomes("waiting", "permission")
        session.answer("allow")
        session.finishes()
        expect("the command ran", (home.project / "approved").exists(), True)

        kill_service(home)
        session.is_denied(VENDORS["codex"].shell(DENIED))


def gemini(home: Home, model: Model, address: str) -> None:
    shell, variables = VENDORS["gemini"].shell, {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model.url}
    with closing(Session(home, model, ["gemini", "-m", "gemini-2.5-pro"], variables)) as session:
        session.terminal.wait_for("Type your message")
        session.is_denied(shell(DENIED))
        waits_until_answered_in_terminal(session, shell("touch slow; sleep 8"), "\r")
        kill_service(home)
        session.is_denied(shell(DENIED))


def hand_off(home: Home, model: Model, address: str) -> None:
    """Claude Code is resumed after its files were deleted, and its session is then handed to Codex."""
    variables = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    with closing(Session(home, model, ["claude"], variables)) as claude:
        claude.terminal.wait_for("Claude Code")
        claude.prompt(Reply("The walrus is called Wanda"))
        claude.terminal.wait_for("Wanda")
        claude.becomes("completed")
        session = claude.listed()["id"]
    shutil.rmtree(home.root / ".claude/projects")
    with closing(Session(home, model, ["sh", "-c", f'cd / && exec "$0" resume {session}', str(home.annals)], variables)) as claude:
        claude.terminal.wait_for("Wanda")
        claude.turns = 1
        claude.prompt()
        claude.finishes()
        expect("the model is sent the earlier turn", "called Wanda" in model.requests[-1], True)
        until("the session to go on", lambda: [claude.listed()[it] for it in ("id", "prompts", "status")] == [session, 2, "completed"])

    home.run("keys", "add", "openai", "--name", "test", "--base-url", f"{model.url}/v1", given=KEY)
    home.write(".codex/config.toml", CODEX_SETTINGS)
    model.script += [Reply("Carried on")]
    printed = home.run("run", "--agent", "codex", "--account", "test", "--model", VENDORS["codex"].model, "--fork", session, "Carry on")
    expect("Codex's request holds the brief", all(it in model.requests[-1] for it in ("Carry on", "## Goal", "called Wanda")), True)
    expect("no history is printed", "Wanda" in printed, False)
    home.run("forget", session, "--yes")
    expect("forgetting the origin erases the brief", home.json("search", "Wanda"), [])


def waits_until_answered_in_terminal(session: Session, slow_call: Reply, yes: str) -> None:
    session.prompt(slow_call)
    session.becomes("waiting", "permission")
    session.terminal.press(yes)
    session.becomes("running")
    session.finishes()
    session.prompt(slow_call)
    session.becomes("waiting", "permission")
    session.terminal.press(ESCAPE)
    until("it to stop waiting", lambda: session.listed()["status"] != "waiting")


def first_run_files(project: Path, url: str) -> dict[str, str]:
    """What each CLI keeps once a person has been through its first questions."""
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    claude = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}, "projects": trusted}
    provider = f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\n'
    choices = f'model = "{VENDORS["codex"].model}"\nmodel_provider = "mock"\napproval_policy = "on-request"\n'
    security = {**GEMINI_SETTINGS["security"], "folderTrust": {"enabled": False}}
    return {
        ".claude.json": json.dumps(claude),
        ".claude/settings.json": json.dumps({"permissions": {"defaultMode": "default"}}),
        ".codex/config.toml": f'{choices}{CODEX_SETTINGS}{provider}[projects."{project}"]\ntrust_level = "trusted"\n',
        ".gemini/settings.json": json.dumps({**GEMINI_SETTINGS, "security": security}),
        "shop/data/orders.csv": "1",
    }


def main() -> None:
    checks = {"claude-code": claude_code, "codex": codex, "gemini": gemini, "hand-off": hand_off}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("installed", type=Path, help="the folder in which npm installed the CLIs")
    parser.add_argument("agents", nargs="*", default=list(checks))
    given = parser.parse_args()
    loopback_only()
    programs = [given.installed.resolve() / "node_modules/.bin", Path(shutil.which("node") or "").parent]
    for name in given.agents:
        print(f"-- {name}", flush=True)
        # Codex refuses a home in the temporary folder.
        with scratch_home(given.annals, within=given.installed) as home:
            model = Model()
            home.variables["PATH"] = ":".join([*map(str, programs), home.variables["PATH"]])
            home.variables.update(VENDORS["claude-code"].variables)
            for path, text in first_run_files(home.project, model.url).items():
                home.write(path, text)
            home.run("policy", "add", "deny", DENIED)
            home.run("setup", "--hooks", "--statusline", "--yes")
            home.run("service", "start")
            try:
                checks[name](home, model, home.json("serve", "--no-open")["url"])
                home.run("verify")
            finally:
                home.run("service", "stop")


if __name__ == "__main__":
    main()
