"""Updates ./earlier to the release in ./dist, from a server on loopback: first in every way that must fail."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from check import PATIENCE_SECONDS, REPLY, require, write_history

ARCHIVE = "annals-x86_64-unknown-linux-gnu.tar.gz"
MANIFEST = json.loads(Path("dist/update.json").read_text())
CONTENT, LATEST = Path("dist", ARCHIVE).read_bytes(), MANIFEST["version"]
KILLS = 12

served, asked, cut_at = {}, [], {}
sent = threading.Event()


class Publisher(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        asked.append(name := self.path.removeprefix("/latest/download/"))
        self.send_response(200)
        self.send_header("Content-Length", str(len(served[name])))
        self.end_headers()
        self.wfile.write(served[name][: cut_at.get(name)])
        if name == ARCHIVE:
            sent.set()

    def log_message(self, *_):
        pass


def publish(key="minisign.key", archive=CONTENT, **changes):
    Path("update.json").write_text(json.dumps(MANIFEST | changes))
    subprocess.run(["minisign", "-S", "-s", key, "-m", "update.json"], check=True)
    served.update({name: Path(name).read_bytes() for name in ["update.json", "update.json.minisig"]} | {ARCHIVE: archive})
    for record in [asked, cut_at, sent]:
        record.clear()


def start(*words):
    variables = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    return subprocess.Popen([program, *words], env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def run(*words, status=0):
    with start(*words) as process:
        printed, said = process.communicate(timeout=PATIENCE_SECONDS)
    require(process.returncode == status, f"`{' '.join(words)}` exits with {status}:\n{said}")
    return said if status else printed


def is_refused(reason, downloads):
    said = run("update", status=1)
    require(reason in said, f"the error says `{reason}`:\n{said}")
    require((ARCHIVE in asked) == downloads, "an archive is asked for only after its manifest is accepted")
    require(run("--version") == "annals 0.0.1\n" and REPLY in run("search", "flies"), "the old program works")
    require(os.listdir(program.parent) == ["annals"], "nothing is left beside it")
    print(said.strip().splitlines()[-1])


def bad_updates_change_nothing():
    subprocess.run(["minisign", "-G", "-W", "-p", "other.pub", "-s", "other.key"], check=True, stdout=subprocess.DEVNULL)
    publish(key="other.key")
    is_refused("not signed", downloads=False)
    publish()
    served["update.json"] += b" "
    is_refused("not signed", downloads=False)
    publish(version="0.0.0")
    is_refused("older", downloads=False)
    publish(archive=CONTENT[:-9] + bytes([CONTENT[-9] ^ 1]) + CONTENT[-8:])
    is_refused("not the file that was signed", downloads=True)
    publish(archive=CONTENT + b"more")
    is_refused("larger", downloads=True)
    publish(archive=CONTENT[:1000])
    is_refused("cut short", downloads=True)
    publish()
    cut_at[ARCHIVE] = len(CONTENT) // 2
    is_refused("could not be downloaded", downloads=True)
    publish(version="99.0.0")
    is_refused("does not run here as that version", downloads=True)
    publish()
    program.parent.chmod(0o555)
    is_refused("cannot be written", downloads=False)
    program.parent.chmod(0o755)
    run("settings", "set", "privacy.offlineMode", "true")
    publish()
    is_refused("offlineMode", downloads=False)
    require(not asked, "nothing is asked in offline mode")
    run("settings", "set", "privacy.offlineMode", "false")


def a_killed_update_leaves_a_whole_program():
    unfinished, old = program.with_name(".annals-update"), hashlib.sha256(program.read_bytes()).digest()
    midway = 0
    for number in range(KILLS):
        publish()
        with start("update") as process:
            require(sent.wait(PATIENCE_SECONDS), "the archive is asked for")
            while process.poll() is None and unfinished.exists() and unfinished.stat().st_size < len(CONTENT) * number // 4:
                time.sleep(0.001)
            process.kill()
        if hashlib.sha256(program.read_bytes()).digest() == old:
            midway += unfinished.exists()
        else:
            require(run("--version") == f"annals {LATEST}\n", "the program is the old one or the new")
            program.unlink()
            shutil.copy("earlier", program)
    require(midway, "a kill came midway")
    require(REPLY in run("search", "flies"), "the old program works")
    print(f"{KILLS} kills, {midway} of them midway, left a whole program")


def a_good_update_applies_and_restarts_the_service():
    publish()
    require(json.loads(run("update", "--check", "--json"))["latest"] == LATEST and ARCHIVE not in asked, "--check only looks")
    Path("seal").write_text(run("seal"))
    asked.clear()
    before = json.loads(run("service", "start", "--json"))
    require(not asked, "the service does not look for updates")
    require("The service restarts" in run("update"), "the update applies")
    require(run("--version") == f"annals {LATEST}\n" and os.listdir(program.parent) == ["annals"], "only the new program is there")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (after := json.loads(start("service", "status", "--json").communicate()[0]))["pid"] == before["pid"] or not after["running"]:
        require(time.monotonic() < deadline, "the service restarts")
        time.sleep(0.2)
    require(after["url"] == before["url"] and Path(f"/proc/{after['pid']}/exe").samefile(program), "the new program serves at the old address")
    require(REPLY in run("search", "flies"), "the old store opens")
    run("verify", "--seal", "seal")
    require("is the latest release" in run("update"), "a second update does nothing")
    print(f"Updated from 0.0.1 to {LATEST}: the service restarted, and the old store and seal verify")


threading.Thread(target=http.server.ThreadingHTTPServer(("127.0.0.1", 8047), Publisher).serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as scratch:
    home = Path(scratch)
    program = home / ".local/bin/annals"
    program.parent.mkdir(parents=True)
    shutil.copy("earlier", program)
    write_history(home)
    try:
        run("import")
        bad_updates_change_nothing()
        a_killed_update_leaves_a_whole_program()
        a_good_update_applies_and_restarts_the_service()
    finally:
        run("service", "stop")
        run("db", "stop")
