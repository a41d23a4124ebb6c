"""Has validators and the vendors' real CLIs read what `annals setup` writes.

Run it in a network namespace of its own, as .ci/stages/setup does. Setup is run from a folder with
an awkward name. A script that notes each call then takes the program's place there.
"""

from __future__ import annotations

import argparse
import json
import os
import plistlib
import pty
import select
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from model import Json, Model, Reply
from scratch import Home, expect, scratch_home
from vendors import KEY, VENDORS, loopback_only

AWKWARD = "it's \"100%\" $HOME & <co>"
THEIR_LINE = "echo 'my own' \"line\""
RECORDER = """#!/usr/bin/env python3
import json, os, sys
if sys.argv[1] == "mcp":
    os.execv({real!r}, sys.argv)
call = {{"arguments": sys.argv[1:], "home": os.environ.get("ANNALS_HOME"), "event": json.load(sys.stdin).get("hook_event_name")}}
with open({log!r}, "a") as log:
    log.write(json.dumps(call) + "\\n")
"""


def executable(home: Home, path: str | Path, text: str) -> None:
    home.write(path, text).chmod(0o755)


def run(home: Home, *command: str) -> str:
    done = subprocess.run(
        command, env=home.variables, cwd=home.project, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240, check=False
    )
    expect(f"{command} printed {done.stdout}{done.stderr}", done.returncode, 0)
    return done.stdout + done.stderr


def link(home: Home, folder: str) -> Path:
    program = home.root / folder / "annals"
    program.parent.mkdir()
    program.symlink_to(home.annals)
    return program


def validate(home: Home) -> None:
    """The managers are stand-ins that refuse, so the service is started without them."""
    home.variables["PATH"] += f":/opt/{AWKWARD}"
    home.variables["XDG_RUNTIME_DIR"] = str(home.root)
    try:
        executable(home, "bin/systemctl", "#!/bin/sh\nexit 1\n")
        for folder in ("plain", "with space 100%", AWKWARD):
            program = link(home, folder)
            run(home, str(program), "setup", "--service", "--yes")
            [unit] = (home.root / ".config/systemd/user").glob("*.service")
            expect("the complaints", run(home, "systemd-analyze", "--user", "verify", str(unit)), "")
            understood = run(home, "env", "SYSTEMD_LOG_LEVEL=debug", "systemd-analyze", "--user", "verify", str(unit))
            expect("the path", f"Environment: PATH={home.variables['PATH']}\n" in understood, True)
            expect("the home", f"Environment: ANNALS_HOME={home.variables['ANNALS_HOME']}\n" in understood, True)
            [line] = [it.split(": ", 1)[1] for it in understood.splitlines() if "Command Line: " in it]
            # It is printed quoted for a shell, and before `$$` becomes `$`.
            words = [word.replace("\\$", "$").replace("$$", "$") for word in shlex.split(line)]
            expect("the command", words in ([str(program), "service", "run"], ["/bin/sh", "-c", 'exec "$0" service run', str(program)]), True)

        executable(home, "bin/launchctl", "#!/bin/sh\nexit 1\n")
        run(home, str(program), "setup", "--service", "--yes")
        [file] = (home.root / "Library/LaunchAgents").glob("*.plist")
        binary = home.root / "binary.plist"
        run(home, "plistutil", "--infile", str(file), "--outfile", str(binary))
        agent = plistlib.loads(file.read_bytes())
        expect("both parsers", plistlib.loads(binary.read_bytes()), agent)
        expect("the agent", (agent["Label"], agent["ProgramArguments"]), (file.stem, [str(program), "service", "run"]))
        expect("its variables", agent["EnvironmentVariables"], {it: home.variables[it] for it in ("ANNALS_HOME", "PATH")})
    finally:
        home.run("service", "stop")


def connect(home: Home, folder: str) -> Callable[[], list[Json]]:
    """Returns a function that gives the calls so far."""
    program, log = link(home, folder), home.write("calls.jsonl", "")
    run(home, str(program), "setup", "--hooks", "--statusline", "--mcp", "--yes")
    program.unlink()
    executable(home, program, RECORDER.format(real=str(home.annals), log=str(log)))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def expect_events(home: Home, calls: list[Json], agent: str, events: str) -> None:
    hooks = [it for it in calls if it["arguments"] == ["hook", agent]]
    expect("the events", sorted({it["event"] for it in hooks}), sorted(events.split()))
    expect("the home", {it["home"] for it in calls}, {home.variables["ANNALS_HOME"]})


def at_terminal(home: Home, command: list[str], steps: list[tuple[Callable[[], bool], str]]) -> None:
    """Types each step's keys once its condition holds, and waits for the program to end."""
    screen, device = pty.openpty()
    variables = {**home.variables, "TERM": "xterm"}
    with subprocess.Popen(command, env=variables, cwd=home.project, stdin=device, stdout=device, stderr=device) as process:
        shown, deadline = b"", time.monotonic() + 180
        try:
            for holds, keys in [*steps, (lambda: process.poll() is not None, "")]:
                while not holds():
                    assert time.monotonic() < deadline, f"it never came to {keys!r}: {shown[-3000:]!r}"
                    shown += os.read(screen, 65536) if select.select([screen], [], [], 0.1)[0] else b""
                for key in keys.split("|"):
                    # Keys that arrive together are taken for a paste.
                    time.sleep(1.5)
                    os.write(screen, key.encode())
        finally:
            process.kill()


def claude_code(home: Home, model: Model) -> None:
    home.variables.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_AUTH_TOKEN=KEY, CLAUDE_CONFIG_DIR=str(home.root / "work"))
    home.write("work/settings.json", json.dumps({"statusLine": {"type": "command", "command": THEIR_LINE}, "permissions": {"defaultMode": "default"}}))
    trusted = {str(home.project): {"hasTrustDialogAccepted": True}}
    home.write("work/.claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": trusted}))
    calls = connect(home, AWKWARD)
    listed = run(home, "claude", "mcp", "list")
    expect(listed, "annals" in listed and "Connected" in listed, True)

    def has(event: str) -> Callable[[], bool]:
        return lambda: any(it["event"] == event for it in calls())

    shell = VENDORS["claude-code"].shell
    model.script += [shell("ls"), shell("touch made; exit 3"), Reply("Done.")]
    at_terminal(home, ["claude", "Go"], [(has("PermissionRequest"), "\r"), (has("Stop"), "/exit|\r")])
    events = "UserPromptSubmit PreToolUse PermissionRequest PostToolUse PostToolUseFailure Stop SessionEnd"
    expect_events(home, calls(), "claude-code", events)
    expect("the status line", ["statusline", "--wrap", THEIR_LINE] in [it["arguments"] for it in calls()], True)


def codex_hooks(home: Home) -> Json:
    client = {"clientInfo": {"name": "test", "version": "1"}}
    requests = [{"id": 1, "method": "initialize", "params": client}, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}}]
    with subprocess.Popen(["codex", "app-server"], env=home.variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdin and server.stdout
        server.stdin.write("".join(json.dumps(it) + "\n" for it in requests))
        server.stdin.flush()
        return next(it for it in map(json.loads, server.stdout) if it.get("id") == 2)["result"]["data"][0]


def codex(home: Home, model: Model, own_hooks: str = "") -> None:
    home.variables.update(CODEX_API_KEY=KEY, CODEX_HOME=str(home.root / "work"))
    settings = VENDORS["codex"].files(model.url)[".codex/config.toml"]
    config = home.write("work/config.toml", f'{settings}openai_base_url = "{model.url}/v1"\n{own_hooks}')
    calls = connect(home, AWKWARD)
    expect("the server", json.loads(run(home, "codex", "mcp", "get", "annals", "--json"))["transport"]["args"], ["mcp"])
    listed = codex_hooks(home)
    ours = [it for it in listed["hooks"] if it["command"].endswith("hook codex")]
    expect("the warnings", (listed["warnings"], listed["errors"]), ([], []))
    expect("the hooks", (len(ours), {it["trustStatus"] for it in ours}), (6, {"untrusted"}))

    def turn() -> None:
        model.script += [VENDORS["codex"].shell("ls"), Reply("Done.")]
        run(home, "codex", "exec", "--skip-git-repo-check", "--model", VENDORS["codex"].model, "Go")

    def problem() -> str | None:
        found = json.loads(run(home, str(home.root / "plain/annals"), "doctor", "--json"))["connections"]
        return next(it["problem"] for it in found if (it["part"], it["agent"]) == ("hooks", "codex"))

    def trust() -> None:
        """This test is the person, and writes what /hooks would."""
        states = (f"[hooks.state.{json.dumps(it['key'])}]\ntrusted_hash = {json.dumps(it['currentHash'])}\n" for it in codex_hooks(home)["hooks"])
        config.write_text(config.read_text().split("[hooks.state")[0] + "".join(states))

    turn()
    expect("the calls before trust", calls(), [])
    untrusted = config.read_text()
    trust()
    turn()
    # `codex exec` never asks for permission.
    expect_events(home, calls(), "codex", "UserPromptSubmit PreToolUse PostToolUse Stop SessionEnd")

    config.write_text(untrusted)
    run(home, str(link(home, "plain")), "setup", "--hooks", "--yes")
    expect("doctor, before trust", "/hooks" in (problem() or ""), True)
    trust()
    expect("doctor, after trust", problem(), None)


def codex_inline(home: Home, model: Model) -> None:
    codex(home, model, '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "true"\n')


def gemini(home: Home, model: Model) -> None:
    home.variables.update(GEMINI_API_KEY=KEY, GOOGLE_GEMINI_BASE_URL=model.url, GEMINI_CLI_HOME=str(home.root / "work"))
    home.write("work/.gemini/settings.json", "// Mine.\n" + VENDORS["gemini"].files(model.url)[".gemini/settings.json"])
    # It expands variables in an MCP server's path, and nothing can escape them.
    calls = connect(home, AWKWARD.replace("$HOME", "$"))
    expect("the server, in a folder that is not trusted", "Connected" in run(home, "gemini", "mcp", "list"), False)
    home.write("work/.gemini/trustedFolders.json", json.dumps({str(home.project): "TRUST_FOLDER"}))
    listed = run(home, "gemini", "mcp", "list")
    expect(listed, "annals" in listed and "Connected" in listed, True)

    def has(event: str) -> Callable[[], bool]:
        return lambda: any(it["event"] == event for it in calls())

    model.script += [VENDORS["gemini"].shell("touch made"), Reply("Done.")]
    command = ["gemini", "--model", VENDORS["gemini"].model, "--prompt-interactive", "Go"]
    at_terminal(home, command, [(has("Notification"), "\r"), (has("AfterAgent"), "/quit|\r")])
    expect_events(home, calls(), "gemini", "BeforeAgent BeforeTool AfterTool Notification AfterAgent SessionEnd")


CHECKS: dict[str, Callable[[Home, Model], None]] = {
    "validators": lambda home, _: validate(home),
    "claude-code": claude_code,
    "codex": codex,
    "codex-inline": codex_inline,
    "gemini": gemini,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("installed", type=Path, help="the folder in which npm installed the CLIs")
    parser.add_argument("checks", nargs="*", default=list(CHECKS))
    given = parser.parse_args()
    loopback_only()
    programs = [given.installed.resolve() / "node_modules/.bin", Path(shutil.which("node") or "").parent]
    for name in given.checks:
        print(f"-- {name}", flush=True)
        # Codex refuses a home in the temporary folder.
        with scratch_home(given.annals, within=given.installed) as home:
            home.variables["PATH"] = ":".join([*map(str, programs), home.variables["PATH"]])
            home.variables.update(VENDORS["claude-code"].variables)
            CHECKS[name](home, Model())


if __name__ == "__main__":
    main()
