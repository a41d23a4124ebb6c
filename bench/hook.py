#!/usr/bin/env python3
"""Time `annals hook` from start to exit, in a git repository, with twenty rules of the person's own.

    hook.py --annals BIN [--runs 500]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

from statusline import measure

CALLS = [
    ("a command", "PreToolUse", "Bash", {"command": "cd src && grep -rn TODO . | sort | head -20; cargo test"}, b"{}"),
    ("a denied command", "PreToolUse", "Bash", {"command": "rm -rf data7/*"}, b'"deny"'),
    ("a write of 100 kB", "PreToolUse", "Write", {"file_path": "src/a.rs", "content": "x" * 100_000}, b"{}"),
    ("the end of a call", "PostToolUse", "Bash", {"command": "ls"}, b"{}"),
    ("a question", "PermissionRequest", "Bash", {"command": "make"}, b"{}"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--runs", type=int, default=500)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"]}
        subprocess.run(["git", "init", "--quiet", f"{home}/shop"], env=env, check=True)
        for number in range(20):
            subprocess.run([args.annals, "policy", "add", "deny", f"rm -rf data{number}/*"], env=env, stdout=subprocess.DEVNULL, check=True)
        for name, event, tool, arguments, wanted in CALLS:
            call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": "toolu_1"}
            given = json.dumps({"session_id": "s", "cwd": f"{home}/shop", "hook_event_name": event, **call}).encode()
            reply = measure(name, [args.annals, "hook", "claude-code"], env, args.runs, ([given] * args.runs).__getitem__)
            if wanted not in reply:
                sys.exit(f"{name}: the hook replied {reply!r}")


if __name__ == "__main__":
    main()
