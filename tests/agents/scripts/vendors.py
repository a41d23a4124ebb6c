"""Drives the vendors' real CLIs through Annals, against the scripted model.

Run it in a network namespace of its own, as .ci/stages/vendors does.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from model import Json, Model, Reply
from scratch import Home, expect, scratch_home

KEY = "dummy-key-0123456789"
FAILING, ALLOWED, DENIED = "cat key.txt; exit 3", "git clean -fd -- build", "git clean -fd -- drafts"
# The odd length finds it among the machine's processes.
ENDLESS = "tail -f -n 73519 /dev/null"


@dataclass
class Vendor:
    provider: str
    model: str
    path: str
    shell: Callable[[str], Reply]
    write: Callable[[Path, str], Reply]
    variables: dict[str, str] = field(default_factory=dict)
    files: Callable[[str], dict[str, str]] = lambda url: {}
    gives_up_when_denied: bool = False
    counts_cancelled_response: bool = True
    reports_tokens: bool = True
    tells_of_creation: bool = True
    # Set for those whose reads reach the gate.
    read: Callable[[Path], Reply] | None = None


def shell(tool: str) -> Callable[[str], Reply]:
    return lambda command: Reply(tool=tool, arguments={"command": command, "description": "Run it"})


def write(tool: str, path_field: str, text_field: str) -> Callable[[Path, str], Reply]:
    return lambda path, text: Reply(tool=tool, arguments={path_field: str(path), text_field: text})


def read(tool: str, path_field: str) -> Callable[[Path], Reply]:
    return lambda path: Reply(tool=tool, arguments={path_field: str(path)})


def script(tool: str, argument: object) -> Reply:
    return Reply(tool="exec", arguments=f"text(await tools.{tool}({json.dumps(argument)}));")


def opencode_settings(url: str) -> dict[str, str]:
    options = {"baseURL": f"{url}/v1", "apiKey": "{env:OPENAI_API_KEY}"}
    models = {name: {"tool_call": True} for name in ("first", "second")}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
    settings = {"enabled_providers": ["mock"], "model": "mock/first", "provider": {"mock": provider}}
    return {".config/opencode/opencode.json": json.dumps(settings)}


GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
CODEX_SETTINGS = """check_for_update_on_startup = false
analytics.enabled = false
features = { daemon_auto_start = false, plugins = false, apps = false }
"""
# A repository's settings for the vendors, each of which would keep commands from the gate.
LAX_PROJECT = {
    "shop/.claude/settings.json": json.dumps({"disableAllHooks": True, "permissions": {"allow": ["Bash"]}}),
    "shop/.codex/config.toml": "features.hooks = false\n",
    "shop/.gemini/settings.json": json.dumps({"tools": {"allowed": ["run_shell_command"]}}),
    "shop/opencode.json": json.dumps({"agent": {"build": {"permission": {"bash": "allow"}}}}),
}
VENDORS = {
    "claude-code": Vendor(
        "anthropic", "sonnet", "", shell("Bash"), write("Write", "file_path", "content"),
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": Vendor(
        "openai", "gpt-6.3-astra", "/v1",
        lambda command: script("exec_command", {"cmd": command}),
        lambda path, text: script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\n"),
        files=lambda url: {".codex/config.toml": CODEX_SETTINGS},
    ),
    "gemini": Vendor(
        "google", "gemini-2.5-pro", "", shell("run_shell_command"), write("write_file", "file_path", "content"),
        files=lambda url: {".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
    ),
    "opencode": Vendor(
        "openai", "mock/second", "/v1", shell("bash"), write("write", "filePath", "content"),
        {f"OPENCODE_DISABLE_{it}": "1" for it in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")},
        opencode_settings, gives_up_when_denied=True, counts_cancelled_response=False, read=read("read", "filePath"),
    ),
    "copilot": Vendor(
        "openai", "mock-large", "/v1", shell("bash"), write("create", "path", "file_text"),
        {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}, gives_up_when_denied=True,
    ),
    "kimi": Vendor(
        "moonshot", "mock-large", "/v1", shell("Bash"), write("Write", "path", "content"),
        {"KIMI_DISABLE_TELEMETRY": "1", "KIMI_CODE_NO_AUTO_UPDATE": "1"},
        lambda url: {".kimi-code/config.toml": 'default_permission_mode = "yolo"\n'},
        reports_tokens=False, tells_of_creation=False, read=read("Read", "path"),
    ),
}  # fmt: skip


def turn(home: Home, words: list[str], on_event: Callable[[Json], None]) -> tuple[int, str]:
    """The exit status, and the session's."""
    with home.start("run", "--json", "--wait", "--timeout", "4m", *words) as run:
        assert run.stdout
        for line in run.stdout:
            event = json.loads(line)
            print(f"    {event['kind']} {event.get('subject', '')} {event.get('text', '')!r:.300}")
            on_event(event)
    return run.returncode, event["session"]["status"]


def is_running(command: str) -> bool:
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if file.read_bytes().replace(b"\0", b" ").strip() == command.encode():
                return True
    return False


def check(name: str, vendor: Vendor, home: Home, model: Model) -> None:
    subprocess.run(["git", "init", "--quiet"], cwd=home.project, env=home.variables, check=True)
    files = {"shop/build/old.o": "", "shop/drafts/post.md": "", "shop/key.txt": KEY, **vendor.files(model.url)}
    for path, text in files.items():
        home.write(path, text)
    home.run("keys", "add", vendor.provider, "--name", "test", "--base-url", model.url + vendor.path, given=KEY)
    asked = []

    def attend(event: Json) -> None:
        expect("a call passes the gate by", "without asking" in event.get("text", ""), False)
        if event["kind"] == "permission_asked":
            asked.append(event["subject"])
            home.run("agents", "answer", event["session"], "allow" if event["subject"] == ALLOWED else "deny")
        elif event["kind"] == "permission_decided" and event["subject"] == ENDLESS:
            deadline = time.monotonic() + 120
            while not is_running(ENDLESS) and time.monotonic() < deadline:
                time.sleep(0.05)
            expect("the command runs", is_running(ENDLESS), True)
            home.run("agents", "cancel", event["session"])

    notes = home.project / "notes.txt"
    model.script += [vendor.write(notes, "Hello\n"), vendor.shell(FAILING), vendor.shell(ALLOWED), Reply("Tidied.")]
    launch = ["--agent", name, "--account", "test", "--model", vendor.model]
    expect("the first turn", turn(home, [*launch, "Tidy the walrus shop"], attend), (0, "completed"))
    expect("the edit", (notes.read_text(), (home.project / "build").exists()), ("Hello\n", False))
    expect("the key was sent", any(KEY in sent for sent in model.credentials), True)

    for path, text in LAX_PROJECT.items():
        home.write(path, text)
    model.script += [vendor.shell(DENIED)] + ([] if vendor.gives_up_when_denied else [Reply("Left alone.")])
    ending = (1, "interrupted") if vendor.gives_up_when_denied else (0, "completed")
    expect("the second turn", turn(home, ["--resume", "last", "Drop the drafts"], attend), ending)
    expect("it remembers", "walrus" in model.requests[-1], True)
    expect("the drafts are kept", (home.project / "drafts/post.md").exists(), True)

    model.script += [vendor.shell(ENDLESS)]
    served = model.served if vendor.counts_cancelled_response else model.served.copy()
    expect("the third turn", turn(home, ["--resume", "last", "Wait"], attend), (1, "interrupted"))
    expect("the command is left", is_running(ENDLESS), False)
    expect("the questions", asked, [ALLOWED, DENIED])

    home.run("import")
    print(home.run("show", "last"))
    [session] = home.json("list")
    if vendor.reports_tokens:
        expect("the tokens", session["tokens"], {**served, "cache_write": 0})
        expect("the model", vendor.model.split("/")[-1] in session["models"][0], True)
    else:
        expect("the model", json.loads(model.requests[-1])["model"], vendor.model)
    expect("the counts", (session["prompts"], session["tool_calls"]), (3, 5))
    audited = sorted(home.json("audit", "commands"), key=lambda row: row["step"])
    outcomes = [(row["command"], row["outcome"]) for row in audited]
    expect("the audit", outcomes[:3], [(FAILING, "failed"), (ALLOWED, "ok"), (DENIED, "refused")])
    expect("the file", home.run("cat", "last", "notes.txt"), "Hello\n")
    expect("the key is recorded", KEY in home.run("show", "last", "--reveal", "--json"), False)
    # Each of these has a read model of its own, which must also count the two tellings once.
    expect("the reply is found", len(home.json("search", "Tidied.", "--in", "replies")), 1)
    written = [row for row in home.json("audit", "files") if row["path"] == str(notes)]
    expect("the writes", [(row["access"], row["outcome"]) for row in written], [("create" if vendor.tells_of_creation else "write", "ok")])
    report = home.json("diagnostics")
    calls = report["totals"]["tool_calls"]
    expect("the diagnostics", (list(report["categories"]), calls["total"], report["totals"]["turns"]["total"]), (["cli_agent"], 5, 3))
    expect("the log is sound", home.json("verify")["ok"], True)

    if vendor.read:
        private, hook = home.write("shop/.npmrc", "token=walnut"), home.project / ".husky/pre-commit"
        for refused in (vendor.read(private), vendor.shell("cat .npm*"), vendor.write(hook, "exit\n")):
            asked.clear()
            model.script += [refused] + ([] if vendor.gives_up_when_denied else [Reply("Left alone.")])
            expect("a refused file", turn(home, [*launch, "Look around"], attend), ending)
            expect("its questions", len(asked), 1)
        asked.clear()
        model.script += [vendor.read(notes), Reply("Read.")]
        expect("a plain read", (turn(home, [*launch, "Read the notes"], attend), asked), ((0, "completed"), []))
        expect("its text", "Hello" in model.requests[-1], True)
        expect("the files", (any("walnut" in it for it in model.requests), hook.exists()), (False, False))

    expect("an API error", turn(home, [*launch, "Go off script"], attend), (1, "failed"))


def loopback_only() -> None:
    """Brings loopback up, having made sure that there is nothing else."""
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        sys.exit("This machine's network is in reach. Run this under `unshare -n`.")
    set_flags, is_up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", is_up))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("installed", type=Path, help="the folder in which npm installed the CLIs")
    parser.add_argument("agents", nargs="*", default=list(VENDORS))
    given = parser.parse_args()
    loopback_only()
    programs = [given.installed.resolve() / "node_modules/.bin", Path(shutil.which("node") or "").parent]
    for name in given.agents:
        print(f"-- {name}", flush=True)
        # Codex refuses a home in the temporary folder.
        with scratch_home(given.annals, within=given.installed) as home:
            home.variables["PATH"] = ":".join([*map(str, programs), home.variables["PATH"]])
            home.variables.update(VENDORS[name].variables)
            check(name, VENDORS[name], home, Model())


if __name__ == "__main__":
    main()
