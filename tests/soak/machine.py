"""A scratch home on a small disk of its own, and the ways in which it can be made to fail."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

DISK_BYTES = 3 << 30
HANGS_AFTER_SECONDS = 600
# The roles that the service fills, each with its field in `service status`.
SERVICE = {"serve": "pid", "supervisor": "supervisor_pid"}


class Machine:
    def __init__(self, annals: Path, root: Path, database: tuple[str, ...] = ("db",)) -> None:
        self.annals, self.root, self.data, self.database = annals, root, root / ".annals", database
        self.data.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},mode=700", "none", self.data], check=True)
        self.variables = {"HOME": str(root), "PATH": "/usr/bin:/bin", "TZ": "UTC", "ANNALS_AUTO_IMPORT": "0"}
        self.variables |= {name: os.environ[name] for name in ["ANNALS_PG_BIN"] if name in os.environ}
        self.running: dict[str, subprocess.Popen[str]] = {}
        self.complaints = root / "stderr.log"
        self.lock = threading.Lock()

    def start(self, role: str, *words: str, folder: Path | None = None) -> subprocess.Popen[str]:
        with self.complaints.open("a") as stderr, self.lock:
            self.running[role] = subprocess.Popen(
                [self.annals, *words], env=self.variables, cwd=folder or self.root, text=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr,
            )
            return self.running[role]

    def attempt(self, role: str, *words: str, folder: Path | None = None) -> tuple[bool, str]:
        """Whether the command succeeded, and what it printed."""
        process = self.start(role, *words, folder=folder)
        printed, _ = process.communicate(timeout=HANGS_AFTER_SECONDS)
        return process.returncode == 0, printed

    def run(self, *words: str) -> str:
        has_succeeded, printed = self.attempt("check", *words)
        assert has_succeeded, f"annals {' '.join(words)}: {printed[-2000:]}{self.complaints.read_text()[-2000:]}"
        return printed

    def json(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))

    def alive(self, role: str) -> int | None:
        """The id of the process that has the role."""
        if role in SERVICE:
            return self.json("service", "status")[SERVICE[role]]
        process = self.running.get(role)
        return process.pid if process and process.poll() is None else None

    def kill(self, role: str) -> bool:
        if pid := self.alive(role):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pid is not None

    def kill_database(self, backend: int | None) -> bool:
        """Kills the postmaster, or else one of its children."""
        with suppress(OSError, ValueError, StopIteration, ZeroDivisionError):
            postmaster = int(next(self.data.glob("**/postmaster.pid")).read_text().split("\n")[0])
            if not os.readlink(f"/proc/{postmaster}/cwd").startswith(str(self.data)):
                return False
            children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
            os.kill(postmaster if backend is None else int(children[backend % len(children)]), signal.SIGKILL)
            return True
        return False

    @contextmanager
    def full_disk(self) -> Iterator[None]:
        def resize(size: int) -> bool:
            return not subprocess.run(["mount", "-o", f"remount,size={size}", self.data], capture_output=True, check=False).returncode

        while True:
            disk = os.statvfs(self.data)
            if resize((disk.f_blocks - disk.f_bfree) * disk.f_frsize):
                break
        try:
            yield
        finally:
            assert resize(DISK_BYTES)

    def megabytes(self, role: str) -> float | None:
        pid = self.alive(role)
        with suppress(OSError, IndexError):
            return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024 if pid else None
        return None

    def close(self) -> None:
        for process in list(self.running.values()):
            process.kill()
            process.wait()
        self.attempt("check", "service", "stop")
        self.attempt("check", *self.database, "stop")
        subprocess.run(["umount", "--lazy", self.data], check=True)
