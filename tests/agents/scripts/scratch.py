"""Annals in a scratch home, with an environment that holds nothing of the real one."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Home:
    def __init__(self, annals: Path, root: Path, data: Path) -> None:
        self.annals, self.root, self.project = annals.resolve(), root, root / "shop"
        self.project.mkdir()
        self.variables = {
            "HOME": str(root),
            "ANNALS_HOME": str(data),
            "ANNALS_AUTO_IMPORT": "0",
            "PATH": f"{root}/bin:/usr/bin:/bin",
        }
        self.settings = data / "settings.jsonc"
        self.configure({})

    def configure(self, settings: dict[str, Any]) -> None:
        self.write(self.settings, json.dumps({"privacy.offlineMode": True, "database.idleMinutes": 5, **settings}))

    def write(self, path: str | Path, text: str) -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def start(self, *words: str, quietly: bool = False) -> subprocess.Popen[bytes]:
        command, stderr = [str(self.annals), *words], subprocess.DEVNULL if quietly else None
        return subprocess.Popen(
            command, env=self.variables, cwd=self.project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr
        )

    def run(self, *words: str, given: str = "") -> str:
        command = [str(self.annals), *words]
        done = subprocess.run(command, env=self.variables, cwd=self.project, input=given.encode(), capture_output=True, check=False)
        if done.returncode:
            raise AssertionError(f"annals {' '.join(words)}: {done.stderr.decode()}")
        return done.stdout.decode()

    def json(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))


@contextmanager
def scratch_home(annals: Path, within: Path | None = None) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(dir=within) as root, tempfile.TemporaryDirectory() as data:
        home = Home(annals, Path(root).resolve(), Path(data))
        if "ANNALS_PG_BIN" in os.environ:
            home.variables["ANNALS_PG_BIN"] = os.environ["ANNALS_PG_BIN"]
        try:
            yield home
        finally:
            home.run("db", "stop")


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}:\n   found {found!r}\n  wanted {wanted!r}")
