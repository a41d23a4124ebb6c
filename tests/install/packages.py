"""Installs each package of the release in ./dist into an empty home, and uses it."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from check import REPLY, check, require, write_history

DIST = Path("dist").resolve()
X86, ARM = (DIST / f"annals-{processor}-unknown-linux-gnu.tar.gz" for processor in ["x86_64", "aarch64"])
(WHEEL,) = DIST.glob("*x86_64.whl")
VERSION = json.loads((DIST / "update.json").read_text())["version"]
LAUNCHER, PLATFORM = DIST / f"annals-{VERSION}.tgz", DIST / f"annals-linux-x64-{VERSION}.tgz"
# Each way to install, where it puts the command, and what `annals update` then says.
WAYS = {
    "archive": (f"tar -xzf {X86}", "annals-x86_64-unknown-linux-gnu/annals", "could not be downloaded"),
    "installer": (f"ANNALS_DOWNLOAD_URL={DIST.as_uri()} sh {DIST}/annals-installer.sh", ".local/bin/annals", "could not be downloaded"),
    "uv": (f"uv tool install --offline {WHEEL}", ".local/bin/annals", "uv tool upgrade"),
    "pip": (f"python3 -m venv v && v/bin/pip install --no-index {WHEEL}", "v/bin/annals", "pip install --upgrade"),
    "npm": (f"npm install --global --offline --prefix .local {LAUNCHER} {PLATFORM}", ".local/bin/annals", "npm install -g"),
}


def shell(home, line, status=0):
    variables = {"HOME": str(home), "PATH": os.environ["PATH"]}
    ended = subprocess.run(line, shell=True, cwd=home, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    require(ended.returncode == status, f"`{line}` exits with {status}:\n{ended.stdout}")
    return ended.stdout


def installs(home, way):
    line, command, refusal = WAYS[way]
    write_history(home)
    started = time.monotonic()
    shell(home, line)
    require("zeppelin" in shell(home, f"./{command} list"), "the first list has the session")
    print(f"{way}: {time.monotonic() - started:.1f} s from installing to the first list")
    check(home / command, home)
    require(refusal in shell(home, f"./{command} update", 1), f"update says `{refusal}`")


def runs_once_without_installing(home):
    for line in [f"uvx --offline --from {WHEEL} annals", f"npm exec --yes --offline --package {LAUNCHER} --package {PLATFORM} -- annals"]:
        require(f"annals {VERSION}" in shell(home, f"{line} --version"), f"`{line}` runs")
        require("may be emptied" in shell(home, f"{line} setup --yes", 1), "setup refuses a copy in a cache")


def archives_are_whole_and_run_on_old_systems(home):
    shell(DIST, "sha256sum --check sha256.sum && ruby -c annals.rb")
    for archive in [X86, ARM]:
        shell(home, f"tar -xzf {archive} --strip-components=1")
        for file in ["man/annals.1", "man/annals-update.1", "completions/annals.bash", "completions/_annals", "LICENSE"]:
            require((home / file).stat().st_size, f"{archive.name} has {file}")
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        for name in ["annals.rb", "annals-installer.sh"]:
            require(digest in (DIST / name).read_text(), f"{name} checks {archive.name}")
            addresses = set(re.findall(r"\w+://[^\s\"]*/download/v[\d.]+", (DIST / name).read_text()))
            require(addresses == {f"http://127.0.0.1:8047/download/v{VERSION}"}, f"{name} downloads only from the releases")
        newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", shell(home, "readelf --version-info annals"))))
        require(newest <= 28, f"{archive.name} needs no glibc newer than 2.28")
        print(f"{archive.name}: {archive.stat().st_size / 1e6:.1f} MB, needs glibc 2.{newest}")


def the_arm_program_imports_and_searches(home):
    shell(home, f"tar -xzf {ARM} --strip-components=1")
    write_history(home)
    annals = "qemu-aarch64-static -L /usr/aarch64-linux-gnu annals"
    # The watcher is this program too, and would be started without qemu.
    shell(home, f"{annals} settings set database.idleMinutes 0")
    try:
        shell(home, f"{annals} import")
        require(REPLY in shell(home, f"{annals} search flies"), "search finds the reply")
    finally:
        shell(home, f"{annals} db stop")
    print(f"{ARM.name}: import and search work under qemu")


def in_empty_home(test, *arguments):
    with tempfile.TemporaryDirectory() as home:
        test(Path(home), *arguments)


require(os.getuid() != 0 and not shutil.which("cargo"), "this is an ordinary user without Rust")
for way in WAYS:
    in_empty_home(installs, way)
for test in [runs_once_without_installing, archives_are_whole_and_run_on_old_systems, the_arm_program_imports_and_searches]:
    in_empty_home(test)
