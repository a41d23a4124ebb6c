#!/usr/bin/env python3
"""Time `annals review` of 50 commits on a store that holds a whole corpus.

    review.py CORPUS BINARY

CORPUS is a folder written by make_corpus.py. Beside it, 50 sessions each make five edits to a branch of
a real repository with 40 files of 1,000 lines, run tests and commit. A person adds to each commit. The
answer is checked.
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

from blame import BLOCK, edit_rows, function

COMMITS, EDITS, FILES, FUNCTIONS, RUNS = 50, 5, 40, 200, 11
TARGET_MS = 1000


def command_rows(call: str, command: str, output: str) -> list[dict[str, Any]]:
    use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": call, "content": output}
    return [
        {"type": "assistant", "message": {"id": call, "model": "claude-sonnet-4-5", "content": [use]}},
        {"type": "user", "message": {"content": [result]}},
    ]


def write_history(shop: Path, transcripts: Path, env: dict[str, str]) -> None:
    rng, now, numbers = random.Random(1), datetime(2026, 6, 1, tzinfo=UTC), iter(range(10**6))
    files = {shop / f"part_{n}.rs": [function(next(numbers)) for _ in range(FUNCTIONS)] for n in range(FILES)}

    def git(*words: str) -> str:
        dates = {"GIT_AUTHOR_DATE": now.isoformat(), "GIT_COMMITTER_DATE": now.isoformat()}
        identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=shop, env=env | dates, text=True)

    def add_function(call: str) -> list[dict[str, Any]]:
        file, at, added = rng.choice(list(files)), rng.randrange(FUNCTIONS), function(next(numbers))
        rows = edit_rows(call, file, "".join(files[file]), files[file][at], added + files[file][at])
        files[file].insert(at, added)
        file.write_text("".join(files[file]))
        return rows

    for file, functions in files.items():
        file.write_text("".join(functions))
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-m", "Begin")
    git("switch", "-qc", "feature")
    for number in range(COMMITS):
        session, began = f"review-{number}", now
        rows: list[dict[str, Any]] = [{"type": "user", "message": {"content": f"Task {number}"}}]
        for edit in range(EDITS):
            rows += add_function(f"{session}-{edit}")
        rows += command_rows(f"{session}-test", "cargo test", "test result: ok. 3 passed; 0 failed")
        add_function("unrecorded")
        now += timedelta(minutes=len(rows) + 2)
        rows += command_rows(f"{session}-commit", "git commit -a", git("commit", "-am", f"Task {number}"))
        with (transcripts / f"{session}.jsonl").open("w") as out:
            for index, row in enumerate(rows):
                at = began + timedelta(minutes=index + 1)
                envelope = {"sessionId": session, "uuid": f"{session}-row{index}", "cwd": str(shop)}
                print(json.dumps(row | envelope | {"timestamp": at.isoformat()}), file=out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("binary", type=os.path.abspath)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "ANNALS_AUTO_IMPORT": "0"}
        shop, transcripts = home / "shop", home / "transcripts"
        shop.mkdir()
        transcripts.mkdir()
        write_history(shop, transcripts, env)
        history = [args.corpus / "home/.claude/projects", args.corpus / "home/.codex/sessions", transcripts]
        try:
            subprocess.run([args.binary, "import", *filter(Path.exists, history)], env=env, check=True)
            times = []
            for _ in range(RUNS):
                start = time.perf_counter()
                output = subprocess.check_output([args.binary, "review", "--json"], cwd=shop, env=env)
                times.append((time.perf_counter() - start) * 1000)
        finally:
            subprocess.run([args.binary, "db", "stop"], env=env, stdout=subprocess.DEVNULL, check=False)

    review, median = json.loads(output), statistics.median(times)
    found = (len(review["commits"]), len(review["sessions"]), review["lines"], review["tests"]["status"])
    lines = {"agent": COMMITS * EDITS * BLOCK, "other": COMMITS * BLOCK, "unknown": 0}
    is_right = found == (COMMITS, COMMITS, lines, "passed")
    verdict = "right" if is_right else f"wrong ({found})"
    print(f"{COMMITS} commits, {verdict}: median {median:.0f} ms, slowest of {RUNS} {max(times):.0f} ms")
    sys.exit(not is_right or median > TARGET_MS)


if __name__ == "__main__":
    main()
