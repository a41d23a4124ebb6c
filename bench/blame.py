#!/usr/bin/env python3
"""Time `annals blame` of a 2,000-line file on a store that holds a whole corpus.

    blame.py CORPUS BINARY

CORPUS is a folder written by make_corpus.py. Beside it, 40 sessions make 200 edits to one file of
a real repository, with a person's edit and a commit after each session. The answer is checked.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

SESSIONS, EDITS, BLOCK, RUNS = 40, 5, 5, 11
TARGET_MS = 200

# A function's text, and the session that wrote it.
Function = tuple[str, str | None]


def function(number: int) -> str:
    body = (f"    let value_{line} = compute({number}, {line});\n" for line in range(BLOCK - 2))
    return f"fn step_{number}() {{\n{''.join(body)}}}\n"


def text_of(functions: list[Function]) -> str:
    return "".join(text for text, _ in functions)


def edit_rows(call: str, file: Path, before: str, old: str, new: str) -> list[dict[str, Any]]:
    arguments = {"file_path": str(file), "old_string": old, "new_string": new}
    use = {"type": "tool_use", "id": call, "name": "Edit", "input": arguments}
    usage = {"input_tokens": 1, "output_tokens": 1}
    result = {"type": "tool_result", "tool_use_id": call, "content": "Updated"}
    details = {"oldString": old, "newString": new, "originalFile": before}
    return [
        {"type": "assistant", "message": {"id": call, "model": "claude-sonnet-4-5", "content": [use], "usage": usage}},
        {"type": "user", "message": {"content": [result]}, "toolUseResult": details},
    ]


def write_history(file: Path, transcripts: Path, env: dict[str, str]) -> list[str | None]:
    """Returns the session that wrote each line."""
    rng, now = random.Random(1), datetime(2026, 6, 1, tzinfo=UTC)
    functions: list[Function] = [(function(n), None) for n in range(2000 // BLOCK - SESSIONS * (EDITS + 1))]

    def git(*words: str) -> None:
        dates = {"GIT_AUTHOR_DATE": now.isoformat(), "GIT_COMMITTER_DATE": now.isoformat()}
        identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        subprocess.run(["git", *identity, *words], cwd=file.parent, env=env | dates, check=True, capture_output=True)

    git("init")
    for number in range(SESSIONS):
        session = f"blame-{number}"
        rows: list[dict[str, Any]] = [{"type": "user", "message": {"content": f"Task {number}"}}]
        for edit in range(EDITS):
            before, at, added = text_of(functions), rng.randrange(len(functions)), function(len(functions))
            rows += edit_rows(f"{session}-{edit}", file, before, functions[at][0], added + functions[at][0])
            functions.insert(at, (added, session))
        with (transcripts / f"{session}.jsonl").open("w") as out:
            for index, row in enumerate(rows):
                now += timedelta(minutes=1)
                envelope = {"sessionId": session, "uuid": f"{session}-row{index}", "cwd": str(file.parent)}
                print(json.dumps(row | envelope | {"timestamp": now.isoformat()}), file=out)
        functions.insert(rng.randrange(len(functions)), (function(len(functions)), None))
        file.write_text(text_of(functions))
        git("add", ".")
        git("commit", "-m", f"Task {number}")
    return [author for _, author in functions for _ in range(BLOCK)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("binary", type=os.path.abspath)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}
        file, transcripts = home / "shop/steps.rs", home / "transcripts"
        file.parent.mkdir()
        transcripts.mkdir()
        expected = write_history(file, transcripts, env)
        history = [args.corpus / "home/.claude/projects", args.corpus / "home/.codex/sessions", transcripts]
        try:
            subprocess.run([args.binary, "import", *filter(Path.exists, history)], env=env, check=True)
            times = []
            for _ in range(RUNS):
                start = time.perf_counter()
                output = subprocess.check_output([args.binary, "blame", "--json", file], env=env)
                times.append((time.perf_counter() - start) * 1000)
        finally:
            subprocess.run([args.binary, "db", "stop"], env=env, stdout=subprocess.DEVNULL, check=False)

    wrong = sum(line["source_id"] != author for line, author in zip(json.loads(output), expected, strict=True))
    median = statistics.median(times)
    print(f"{len(expected)} lines, {wrong} wrong: median {median:.0f} ms, slowest of {RUNS} {max(times):.0f} ms")
    sys.exit(wrong > 0 or median > TARGET_MS)


if __name__ == "__main__":
    main()
