"""Uses an installed `annals` in an empty home: import, search, verify, and the pages with all that they load."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

PROMPT, REPLY = "Mend the zeppelin", "The zeppelin flies again"
PATIENCE_SECONDS = 120
ASSET = re.compile(r'(?:href|src)="(/assets/[^"#]+)')
MODULE = re.compile(r'(?:from|import)\s*\(?"(\./[^"]+)"')
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def require(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"It is not so that {what}")


def write_history(home: Path) -> None:
    usage = {"input_tokens": 12, "output_tokens": 5}
    messages = {
        "user": {"content": PROMPT},
        "assistant": {"id": "m", "model": "claude-sonnet-4-5", "content": [{"type": "text", "text": REPLY}], "usage": usage},
    }
    common = {"sessionId": "s", "cwd": "/shop", "timestamp": "2026-03-01T10:00:00Z"}
    rows = [{**common, "type": role, "uuid": role, "message": message} for role, message in messages.items()]
    file = home / ".claude/projects/shop/s.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def check_pages(address: str, session: str) -> int:
    """Opens the pages with the printed token, and returns the number of assets that the pages load."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    browser.addheaders = [("Authorization", f"Bearer {address.partition('token=')[2]}")]

    def get(path: str, media_type: str) -> str:
        with browser.open(urllib.parse.urljoin(address, path), timeout=PATIENCE_SECONDS) as response:
            body: str = response.read().decode()
            require(body and response.headers.get_content_type() == media_type, f"{path} is {media_type}")
            return body

    waiting, seen = [], set()
    pages = {address: PROMPT, f"/sessions/{session}": REPLY, "/search?q=flies": "<mark>flies", "/usage?since=2026-03": "claude-sonnet-4-5"}
    for path, words in pages.items():
        page = get(path, "text/html")
        require(words in page, f"{path} shows {words!r}")
        waiting += ASSET.findall(page)
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            body = get(path, MEDIA_TYPES[Path(path).suffix])
            waiting += [urllib.parse.urljoin(path, module) for module in MODULE.findall(body)]
    require({Path(path).suffix for path in seen} == MEDIA_TYPES.keys(), "the pages load styles, scripts and an icon")
    return len(seen)


def check(annals: Path, home: Path) -> None:
    variables = {"HOME": str(home), "PATH": "/usr/bin:/bin", "ANNALS_AUTO_IMPORT": "0"}
    variables |= {name: os.environ[name] for name in ["ANNALS_PG_BIN"] if name in os.environ}

    def run(*words: str) -> str:
        command = [annals, *words]
        return subprocess.run(command, env=variables, cwd=home, text=True, stdout=subprocess.PIPE, check=True).stdout

    write_history(home)
    try:
        run("import")
        (session,) = json.loads(run("list", "--json"))
        require(REPLY in run("search", "flies"), "search finds the reply")
        run("verify")
        command = [annals, "serve", "--port", "0", "--no-open"]
        with subprocess.Popen(command, env=variables, cwd=home, text=True, stdout=subprocess.PIPE) as server:
            try:
                assets = check_pages(server.stdout.readline().strip(), session["id"])
            finally:
                server.terminate()
    finally:
        run("db", "stop")
    print(f"{annals}: import, search, verify, the pages and their {assets} assets work")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(sys.argv[1]).resolve(), Path(scratch))
