#!/usr/bin/env python3
"""Builds a release in target/dist: wheels, archives, an installer, a formula, npm packages and a manifest."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
OUT, TOOLS = ROOT / "target/dist", ROOT / "target/release-tools"
DIST = "0.34.0"
GLIBC = "2.17"
# dist makes installers only for GitHub. It is given this name, which no account can have, and the addresses are then replaced.
STAND_IN = "https://github.com/-/-"
# For each target: the pattern of its wheel, and npm's names for its system and processor.
TARGETS = {
    "x86_64-unknown-linux-gnu": ("*linux*_x86_64.whl", "linux", "x64"),
    "aarch64-unknown-linux-gnu": ("*linux*_aarch64.whl", "linux", "arm64"),
    "x86_64-apple-darwin": ("*macosx*_x86_64.whl", "darwin", "x64"),
    "aarch64-apple-darwin": ("*macosx*_arm64.whl", "darwin", "arm64"),
}
SYSTEM = "apple-darwin" if sys.platform == "darwin" else "unknown-linux-gnu"
HOST = f"{platform.machine().replace('arm64', 'aarch64')}-{SYSTEM}"
CARGO = tomllib.loads((ROOT / "Cargo.toml").read_text())
ABOUT = {"description": CARGO["package"]["description"]} | {
    key: CARGO["workspace"]["package"][key] for key in ["version", "license"]
}
# dist would leave these in a folder that nothing reads.
FORMULA_EXTRAS = """
    man1.install Dir["man/*"]
    bash_completion.install "completions/annals.bash" => "annals"
    zsh_completion.install "completions/_annals"
    fish_completion.install "completions/annals.fish"
"""


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> None:
    if subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), check=False).returncode:
        sys.exit(f"error: {Path(command[0]).name} failed")


def build_wheels(targets: list[str], releases: str, keys: str) -> None:
    """Compiles, which nothing else here does: every other package takes its program from a wheel."""
    python = TOOLS / "python"
    if not (python / "bin/pip").exists():
        run(sys.executable, "-m", "venv", python)
    run(python / "bin/pip", "install", "--quiet", "--requirement", HERE / "requirements.txt")
    variables = {
        "PATH": f"{python}/bin{os.pathsep}{os.environ['PATH']}",
        "ANNALS_UPDATE_URL": releases and f"{releases}/latest/download",
        "ANNALS_UPDATE_KEYS": keys,
    }
    for target in targets:
        old_glibc = ["--zig", "--compatibility", f"manylinux_{GLIBC.replace('.', '_')}"] if "linux" in target else []
        run("maturin", "build", "--release", "--locked", "--target", target, "--out", OUT, *old_glibc, cwd=HERE, env=variables)


def take_programs(folder: Path) -> dict[str, Path]:
    folder.mkdir()
    programs = {}
    for target, (pattern, _, _) in TARGETS.items():
        for file in OUT.glob(pattern):
            programs[target] = folder / target
            with zipfile.ZipFile(file) as wheel:
                (name,) = (name for name in wheel.namelist() if name.endswith(".data/scripts/annals"))
                programs[target].write_bytes(wheel.read(name))
            programs[target].chmod(0o755)
    if HOST not in programs:
        sys.exit(f"error: the manual is written by the program for {HOST}. Build that target too")
    return programs


def build_archives(work: Path, programs: dict[str, Path], releases: str) -> None:
    run("cargo", "install", "--quiet", "--locked", "--debug", "--root", TOOLS, f"cargo-dist@{DIST}")
    run(programs[HOST], "man", work / "man")
    (work / "completions").mkdir()
    for shell, name in {"bash": "annals.bash", "zsh": "_annals", "fish": "annals.fish"}.items():
        (work / "completions" / name).write_bytes(subprocess.check_output([programs[HOST], "completions", shell]))
    for name in ["README.md", "CHANGELOG.md", "LICENSE"]:
        shutil.copy(ROOT / name, work)
    tag = f"v{ABOUT['version']}"
    downloads = f"{releases}/download/{tag}" if releases else OUT.as_uri()
    settings = Template((HERE / "dist-workspace.toml").read_text())
    words = {"targets": json.dumps(list(programs)), "repository": STAND_IN, "homepage": releases or OUT.as_uri(), "glibc": GLIBC, "dist": DIST}
    (work / "dist-workspace.toml").write_text(settings.substitute(ABOUT | words))
    run(TOOLS / "bin/dist", "build", "--artifacts=all", f"--tag={tag}", cwd=work)
    for pattern in ["*.tar.gz", "*.sha256", "sha256.sum", "*.sh", "*.rb"]:
        for file in work.glob(f"target/distrib/{pattern}"):
            shutil.copy(file, OUT)
    for file in [OUT / "annals-installer.sh", OUT / "annals.rb"]:
        file.write_text(file.read_text().replace(f"{STAND_IN}/releases/download/{tag}", downloads))
    start, end = (OUT / "annals.rb").read_text().split("\n    install_binary_aliases!\n")
    (OUT / "annals.rb").write_text(start + FORMULA_EXTRAS + end)


def build_npm_packages(work: Path, programs: dict[str, Path]) -> None:
    """dist's own npm package downloads the program in an install script, which mirrors and pnpm refuse."""

    def pack(name: str, files: dict[str, Path], fields: dict[str, object]) -> None:
        (work / name / "bin").mkdir(parents=True)
        for place, file in (files | {"LICENSE": ROOT / "LICENSE"}).items():
            shutil.copy(file, work / name / place)
        (work / name / "package.json").write_text(json.dumps({"name": name} | ABOUT | fields, indent=2))
        run("npm", "pack", "--silent", "--pack-destination", OUT, cwd=work / name)

    platforms = {}
    for target, program in programs.items():
        _, system, processor = TARGETS[target]
        platforms[name := f"annals-{system}-{processor}"] = ABOUT["version"]
        pack(name, {"bin/annals": program}, {"os": [system], "cpu": [processor]})
    files = {"annals": HERE / "npm-launcher", "README.md": ROOT / "README.md"}
    pack("annals", files, {"bin": {"annals": "annals"}, "os": ["darwin", "linux"], "optionalDependencies": platforms})


def write_manifest(targets: list[str]) -> None:
    archives = {}
    for target in targets:
        file = f"annals-{target}.tar.gz"
        content = (OUT / file).read_bytes()
        archives[target] = {"file": file, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    (OUT / "update.json").write_text(json.dumps({"version": ABOUT["version"], "archives": archives}, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[HOST], metavar="TARGET", help=f"of {', '.join(TARGETS)}; by default, this machine's")
    parser.add_argument("--releases", default="", metavar="URL", help="where they are published, laid out as on GitHub")
    parser.add_argument("--keys", default="", help="the public minisign keys that may sign updates, separated by spaces")
    parser.add_argument("--only", choices=["wheels", "packages"], help="`packages` uses the wheels in target/dist, from any machine")
    given = parser.parse_args()
    if unknown := set(given.targets) - TARGETS.keys():
        parser.error(f"there is no target {', '.join(unknown)}")
    if not all(re.fullmatch(r"RW[\w+/]{54}", key) for key in given.keys.split()):
        parser.error("a key is the second line of minisign.pub, which begins with RW")
    releases = given.releases.rstrip("/")
    if given.only != "packages":
        shutil.rmtree(OUT, ignore_errors=True)
        build_wheels(given.targets, releases, given.keys)
    if given.only != "wheels":
        # Outside the checkout, or dist would find its Cargo workspace.
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            programs = take_programs(work / "programs")
            build_archives(work, programs, releases)
            build_npm_packages(work / "npm", programs)
            write_manifest(list(programs))


if __name__ == "__main__":
    main()
