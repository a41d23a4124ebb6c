#!/usr/bin/env python3
"""Check the diagnostics report against known answers, and time it.

    diagnostics.py corpus CORPUS --annals BIN [--runs 21]
    diagnostics.py captures FOLDER --annals BIN

CORPUS is a folder written by make_corpus.py. Times are of whole commands, with their output read.
FOLDER has a folder for each agent, with the `home` that the agent wrote while it talked to a mock
model, and a `truth.json` of what the mock served.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Run = Callable[..., tuple[float, Any]]

OUTCOMES = {"ok": "ok", "unknown": "unknown", "error": "failed", "nonzero_exit": "failed", "denied": "refused", "rejected": "refused"}
# What an agent's history holds of each failed request, by scenario, as (errors, retries). The
# truth has every request that failed; most agents write down only the last, and only if it is fatal.
ERRORS_IN_HISTORY: dict[str, dict[str, tuple[int, int]]] = {
    "aider": {"api-error": (1, 0), "retry": (1, 1)},
    "claude-code": {"api-fatal": (1, 0), "api-retry": (2, 2)},
    "codex": {"api-fatal": (1, 0)},
    "copilot": {"api-error": (1, 0), "permissions-cancel": (1, 0)},
    "gemini": {},
    "opencode": {"api-error": (1, 0), "permissions-cancel": (1, 0)},
}


@contextmanager
def scratch(annals: str, history: Path | None = None) -> Iterator[Run]:
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "TZ": "UTC", "ANNALS_AUTO_IMPORT": "0"}
        if history:
            shutil.copytree(history, home, dirs_exist_ok=True)
            subprocess.run(["chmod", "-R", "u+w", home], check=True)

        def run(*words: str) -> tuple[float, Any]:
            start = time.perf_counter()
            output = subprocess.check_output([annals, *words, "--json"], env=env, cwd=home)
            return (time.perf_counter() - start) * 1000, json.loads(output)

        try:
            yield run
        finally:
            subprocess.run([annals, "db", "stop"], env=env, capture_output=True, check=False)


def outcome(call: dict[str, Any]) -> str:
    """Some truths have `failed` for whatever did not succeed, with the reason in a note."""
    if call.get("result") != "failed":
        return OUTCOMES[call.get("outcome") or call["result"]]
    note = call.get("note", "")
    return "interrupted" if "interrupted" in note else "refused" if note else "failed"


def answers(agent: str, truth: dict[str, Any]) -> Counter[str]:
    expected: Counter[str] = Counter()
    for session in truth["sessions"]:
        if session.get("has_history_file") is False:
            continue
        expected["sessions"] += 1
        expected.update(outcome(call) for call in session["tool_calls"])
        served = len(session.get("api_errors") or session.get("http_errors") or [])
        for scenario in session["scenarios"]:
            errors, retries = ERRORS_IN_HISTORY[agent].get(scenario, (0, 0))
            expected.update(api_errors=min(errors, served), retries=min(retries, served))
    return +expected


def check_captures(annals: str, folder: Path) -> None:
    faults = 0
    for agent in ERRORS_IN_HISTORY:
        truth = json.loads((folder / agent / "truth.json").read_text())
        with scratch(annals, folder / agent / "home") as run:
            run("import")
            totals = run("diagnostics", "--agent", agent)[1]["totals"]
        got = Counter({name: totals["tool_calls"][name] for name in ("ok", "failed", "refused", "interrupted", "unknown")})
        got.update(sessions=totals["sessions"]["total"], api_errors=totals["api_errors"], retries=totals["retries"])
        expected = answers(agent, truth)
        faults += got != expected
        print(f"{agent}: {dict(+got)}", "" if got == expected else f"but expected {dict(expected)}")
    if faults:
        sys.exit("the report differs from the truth")


def time_corpus(annals: str, corpus: Path, runs: int) -> None:
    truth = json.loads((corpus / "truth.json").read_text())
    with scratch(annals) as run:
        run("import", str(corpus / "home"))
        report = run("diagnostics")[1]
        counts = [report["totals"][name]["total"] for name in ("sessions", "tool_calls")]
        if counts != [truth["sessions"], truth["tool_calls"]]:
            sys.exit(f"{counts} sessions and tool calls reported, {truth['sessions']} and {truth['tool_calls']} written")
        days = [day["date"] for day in report["days"]]
        later_half = ["--since", days[len(days) // 2], "--until", days[-1]]
        for words in ([], later_half, ["--agent", "codex"], ["show"]):
            times = [run("diagnostics", *words)[0] for _ in range(runs)]
            print(f"{' '.join(['diagnostics', *words])}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["corpus", "captures"])
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--runs", type=int, default=21)
    args = parser.parse_args()
    if args.what == "corpus":
        time_corpus(args.annals, args.folder, args.runs)
    elif args.folder.is_dir():
        check_captures(args.annals, args.folder)
    else:
        print(f"Skipped: {args.folder} is not here.")


if __name__ == "__main__":
    main()
